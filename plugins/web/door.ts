// Invariant: nothing is served, and nothing happens, for a request that has not passed `refusalOf`.
//
// There are two credentials. The token opens everything. A cookie made from it opens pages and plugins' routes but
// never the app's socket, because a browser also sends it to every other server on this host, whatever the port.
import { createHmac, hash, timingSafeEqual } from 'node:crypto'
import type { IncomingMessage } from 'node:http'

export interface Refusal {
  status: 400 | 401 | 403
  message: string
}

const loopbackNames = ['127.0.0.1', 'localhost', '[::1]']
const hostPattern = /^([\w.-]+|\[[\da-f:]+\])(?::\d{1,5})?$/i

export class Door {
  readonly #token: string
  readonly #pagePass: string
  readonly #hosts: Set<string>

  constructor(token: string, trustedHosts: string[]) {
    this.#token = token
    this.#pagePass = createHmac('sha256', token).update('pages').digest('base64url')
    // Any port will do, since a tunnel or a container may map it.
    this.#hosts = new Set([...loopbackNames, ...trustedHosts].flatMap((host) => hostNameOf(host) ?? []))
  }

  refusalOf(request: IncomingMessage, wanted: 'page' | 'socket'): Refusal | undefined {
    const { host = '', origin, 'sec-fetch-site': site = 'none', 'sec-fetch-dest': destination } = request.headers
    if (!/^\/(?![/\\])/.test(request.url ?? '')) return { status: 400, message: 'This is not a path.' }
    // A name that the user did not list may be one that a stranger has pointed at this machine.
    if (!this.#hosts.has(hostNameOf(host) ?? '')) {
      return { status: 403, message: 'Cordon does not answer to this name. Start it with --trusted-host NAME.' }
    }
    const isOwnOrigin = origin === undefined || origin === `http://${host}` || origin === `https://${host}`
    const opensApp = request.method === 'GET' && destination === 'document' && pathOf(request) === '/'
    if (!isOwnOrigin || !(site === 'none' || site === 'same-origin' || opensApp)) {
      return { status: 403, message: 'Cordon does not answer requests from other sites.' }
    }
    // The page would store a stale token from its URL in place of the good one.
    const offersToken = pathOf(request) === '/' && new URLSearchParams(request.url!.slice(1)).has('token')
    if (this.hasToken(request) || (wanted === 'page' && !offersToken && this.#hasCookie(request))) return undefined
    return { status: 401, message: 'Open the URL that "cordon web" printed. Its token lets you in.' }
  }

  hasToken(request: IncomingMessage): boolean {
    const { authorization = '', 'sec-websocket-protocol': protocols = '' } = request.headers
    // Only the app's own page takes it in its URL: a plugin's route would see it there.
    const inUrl = pathOf(request) === '/' ? new URLSearchParams(request.url!.slice(1)).getAll('token') : []
    const offered = [...inUrl, /^Bearer (.+)$/.exec(authorization)?.[1] ?? '', ...protocols.split(',')]
    return offered.some((each) => isSame(each.trim(), this.#token))
  }

  /** The protocols that a socket's request offers, for a plugin to see. */
  protocolsWithoutToken({ headers }: IncomingMessage): string[] {
    const offered = headers['sec-websocket-protocol']?.split(',') ?? []
    return offered.map((each) => each.trim()).filter((each) => !each.includes(this.#token))
  }

  cookie(request: IncomingMessage): string {
    return `${cookieName(request)}=${this.#pagePass}; Path=/; HttpOnly; SameSite=Lax`
  }

  #hasCookie(request: IncomingMessage): boolean {
    const cookies = request.headers.cookie?.split(';') ?? []
    return cookies.some((cookie) => isSame(cookie.trim(), `${cookieName(request)}=${this.#pagePass}`))
  }
}

export function pathOf({ url = '' }: IncomingMessage): string {
  return url.split('?')[0]!
}

function hostNameOf(host: string): string | undefined {
  return hostPattern.exec(host)?.[1]!.toLowerCase()
}

/** Two servers on one host must not overwrite each other's cookie. */
function cookieName({ headers }: IncomingMessage): string {
  return `cordon-${hash('sha256', headers.host ?? '').slice(0, 8)}`
}

function isSame(offered: string, secret: string): boolean {
  return timingSafeEqual(hash('sha256', offered, 'buffer'), hash('sha256', secret, 'buffer'))
}
