// Plugins' HTTP routes. A response is served from the web app's origin, so it must neither see nor use the app's login.
import { Service, type Context } from '../../kernel/index.ts'
import type { Off } from '../../sdk/contracts/define.ts'
import type { HostedRoute, ResponsePart, RouteRequest } from '../../sdk/contracts/web-server.ts'
import type { RouteSummary, ServerAddress } from '../../sdk/contracts/web-server.ts'
import { HarnessError } from '../../sdk/errors.ts'
import type { Core } from '../core.ts'
import { callerOf, scopeOf } from './caller.ts'

type Head = NonNullable<ResponsePart['head']>

/** Both are lists of what may pass, since any other header could carry a credential or change the origin's state. */
const requestHeaders =
  /^(accept(-language)?|cache-control|content-(length|type)|host|if-[a-z-]+|last-event-id|origin|range|sec-fetch-[a-z]+|user-agent|x-(?!cordon-|forwarded-|auth).+)$/i
const responseHeaders =
  /^(accept-ranges|allow|cache-control|content-(disposition|encoding|language|range|type)|etag|last-modified|retry-after|vary|x-(?!content-type-options|frame-options|accel-|sendfile).+)$/i

/** The web app has taken its token out of the protocols. */
const handshakeHeaders = /^sec-websocket-(accept|extensions|key|protocol|version)$/i
const upgrading: Head['headers'] = [
  { name: 'connection', value: 'Upgrade' },
  { name: 'upgrade', value: 'websocket' },
]

const confinement: Head['headers'] = [
  { name: 'content-security-policy', value: "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'" },
  { name: 'x-content-type-options', value: 'nosniff' },
  { name: 'referrer-policy', value: 'no-referrer' },
]

export class WebServer extends Service {
  private readonly registered = new Set<HostedRoute & { owner: string }>()
  private readonly addresses = new Set<ServerAddress>()
  private readonly audit: Core['audit']

  constructor(ctx: Context, { audit }: Pick<Core, 'audit'>) {
    super(ctx, 'webServer')
    this.audit = audit
    for (const name of ['connection', 'webRuntime']) ctx.reflect.provide(name, this)
  }

  register({ kind, path: given, respond }: HostedRoute): Off {
    const path = kind === 'prefix' ? given.replace(/\/+$/, '') : given
    if (path === '' || path === '/') throw new Error('The route / belongs to the web app. Choose a longer path.')
    const taken = this.routes().find((other) => other.kind === kind && other.path === path)
    if (taken) throw new Error(`The route ${path} is already registered by ${taken.owner}. Choose another path.`)
    return this.hold(
      this.registered,
      { kind, path, respond, owner: callerOf(this.ctx).principal.name },
      `route ${path}`,
    )
  }

  tapIndex(): never {
    throw this.forbid('tapIndex', "no plugin may change the web app's page")
  }

  registerFallback(): never {
    throw this.forbid('registerFallback', 'paths without a route belong to the web app')
  }

  address(): ServerAddress {
    return [...this.addresses].at(-1) ?? { host: '127.0.0.1', port: 0 }
  }

  announce(address: ServerAddress): Off {
    return this.hold(this.addresses, address, 'webServer.announce()')
  }

  routes(): RouteSummary[] {
    return Array.from(this.registered, ({ kind, path, owner }) => ({ kind, path, owner }))
  }

  async *dispatch(request: RouteRequest): AsyncGenerator<ResponsePart> {
    const route = this.match(request)
    if (!route) return yield { head: { status: 404, headers: confinement } }
    const headers = request.headers.filter(({ name }) => requestHeaders.test(name))
    if (request.isUpgrade) return yield* upgraded(route, { ...request, headers: [...headers, ...handshakeOf(request)] })
    let hasHead = false
    for await (const { head, data } of route.respond({ ...request, headers })) {
      if (!hasHead) yield { head: confined(head) }
      hasHead = true
      if (data) yield { data }
    }
    if (!hasHead) yield { head: confined(undefined) }
  }

  /** For the supervisor only. An exact route, or else the longest prefix. */
  match({ url, isUpgrade = false }: RouteRequest): HostedRoute | undefined {
    const path = url.split('?')[0]!
    const rank = (route: HostedRoute): number => (route.kind === 'exact' ? path.length + 1 : route.path.length)
    return [...this.registered]
      .filter((route) => (route.kind === 'upgrade') === isUpgrade)
      .filter((route) => route.path === path || (route.kind === 'prefix' && path.startsWith(`${route.path}/`)))
      .sort((a, b) => rank(b) - rank(a))[0]
  }

  private forbid(method: string, rule: string): HarnessError {
    const { principal } = callerOf(this.ctx)
    const capability = { kind: 'method', service: 'webServer', method, permission: 'routes:own' }
    this.audit.record({ type: 'denial', principal, sessionId: scopeOf(this.ctx)?.id, capability, rule })
    const message = `${principal.name} may not call webServer.${method}: ${rule}. No grant allows it.`
    return new HarnessError(message, 'PERMISSION_DENIED')
  }

  private hold<Item>(items: Set<Item>, item: Item, label: string): Off {
    return this.ctx.effect(() => {
      items.add(item)
      return () => void items.delete(item)
    }, label)
  }
}

function handshakeOf({ headers }: Pick<Head, 'headers'>): Head['headers'] {
  return [...upgrading, ...headers.filter(({ name }) => handshakeHeaders.test(name))]
}

/** A plugin's bytes reach the client only after a handshake, when they can no longer be taken for a response. */
async function* upgraded(route: HostedRoute, request: RouteRequest): AsyncGenerator<ResponsePart> {
  let isOpen = false
  for await (const { head, data } of route.respond(request)) {
    if (!isOpen && head?.status !== 101) return yield { head: confined(head) }
    if (!isOpen) yield { head: { status: 101, headers: handshakeOf(head!) } }
    isOpen = true
    if (data) yield { data }
  }
  if (!isOpen) yield { head: confined(undefined) }
}

function confined({ status, headers }: Head = { status: 502, headers: [] }): Head {
  // A redirect to another site would let a plugin with no network send data through the user's browser.
  const isLocalRedirect = ({ name, value }: Head['headers'][number]): boolean =>
    name.toLowerCase() === 'location' && /^\/(?!\/)[^\\\s]*$/.test(value)
  const kept = headers.filter((header) => responseHeaders.test(header.name) || isLocalRedirect(header))
  return { status: status < 200 ? 502 : status, headers: [...kept, ...confinement] }
}
