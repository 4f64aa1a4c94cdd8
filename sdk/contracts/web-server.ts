// Plugins add HTTP routes here whether or not anything listens. The web app owns the socket, authenticates, and hands
// over the requests that are not for its own routes.
import { Type, type Static } from '@sinclair/typebox'
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Duplex } from 'node:stream'
import { Bytes, method, OneOf, Signal, StreamCallback, type Api, type Off } from './define.ts'

const headerLimits = { maxItems: 200 }
const HeaderName = Type.String({ pattern: "^[!#$%&'*+.^_`|~0-9A-Za-z-]{1,200}$" })
const HeaderValue = Type.String({ pattern: '^[\\t\\x20-\\x7e\\x80-\\xff]*$', maxLength: 16 * 1024 })
const Headers = Type.Array(Type.Object({ name: HeaderName, value: HeaderValue }), headerLimits)

/**
 * `url` is the path with its query. The signal aborts when the client has gone. With `isUpgrade`, the two bodies are the
 * two directions of a WebSocket.
 */
export const RouteRequest = Type.Object({
  method: Type.String({ maxLength: 20 }),
  url: Type.String({ pattern: '^/' }),
  headers: Headers,
  body: StreamCallback([], Bytes),
  signal: Signal,
  isUpgrade: Type.Optional(Type.Boolean()),
})
export type RouteRequest = Static<typeof RouteRequest>

/** The first part is the head, and the rest are the body. */
export const ResponsePart = Type.Object({
  head: Type.Optional(Type.Object({ status: Type.Integer({ minimum: 101, maximum: 599 }), headers: Headers })),
  data: Type.Optional(Bytes),
})
export type ResponsePart = Static<typeof ResponsePart>

const place = {
  kind: OneOf('exact', 'prefix', 'upgrade'),
  path: Type.String({ pattern: '^/[^?#\\s]*$', maxLength: 500 }),
}

export const HostedRoute = Type.Object({ ...place, respond: StreamCallback([RouteRequest], ResponsePart) })
export type HostedRoute = Static<typeof HostedRoute>

export const RouteSummary = Type.Object({ ...place, owner: Type.String() })
export type RouteSummary = Static<typeof RouteSummary>

export const ServerAddress = Type.Object({
  host: Type.String(),
  port: Type.Integer({ minimum: 0, maximum: 65535 }),
  /** Names beside the loopback ones by which a browser may reach the server. */
  trustedHosts: Type.Optional(Type.Array(Type.String())),
})
export type ServerAddress = Static<typeof ServerAddress>

export const webServer = {
  register: method('register', 'routes:own', [HostedRoute]),
  /** The port is 0 while nothing listens. */
  address: method('sync', 'routes:own', [], ServerAddress),
  /** These two are always refused: the page, and every path without a route, belong to the web app. */
  tapIndex: method('sync', 'routes:own', []),
  registerFallback: method('sync', 'routes:own', []),
  /** Says where the web app listens. */
  announce: method('register', 'routes:serve', [ServerAddress]),
  routes: method('sync', 'routes:serve', [], Type.Array(RouteSummary)),
  /** Answers 404 where no plugin has a route. Credentials are taken out of the request, and the response is confined. */
  dispatch: method('stream', 'routes:serve', [RouteRequest], ResponsePart, { patient: true }),
}

/** DSH's channels for remote calls are routes, and differ only inside a cell. */
export const connection = { register: webServer.register }

export const webRuntime = { address: webServer.address }

/** A route as its author writes it. The two objects have the commonly used members of Node's. */
export interface WebRoute {
  kind: 'exact' | 'prefix'
  path: string
  handler(request: IncomingMessage, response: ServerResponse): unknown
}

/** A WebSocket at one path. The handler answers the handshake itself, as `handleUpgrade` of the ws package does. */
export interface WebUpgradeRoute {
  path: string
  handler(request: IncomingMessage, socket: Duplex, head: Buffer): unknown
}

export interface WebServer
  extends Omit<Api<typeof webServer>, 'register'>, Readonly<Omit<ServerAddress, 'trustedHosts'>> {
  register(route: WebRoute): Off
  registerUpgrade(route: WebUpgradeRoute): Off
}

declare module '../../kernel/index.ts' {
  interface Context {
    webServer: WebServer
  }
}
