// Invariant: this file opens no socket of its own. Each hop gets one from `open`, which sees all that the hop will send.
import { request as httpRequest, type IncomingMessage } from 'node:http'
import { isIP } from 'node:net'
import { unescape } from 'node:querystring'
import { pipeline, Transform, type Duplex, type Readable } from 'node:stream'
import { connect as tlsConnect } from 'node:tls'
import { createBrotliDecompress, createUnzip } from 'node:zlib'
import { canonicalHost, defaultLimits, type Limits } from '../../policies/index.ts'
import { fixedLimits } from '../../sdk/limits.ts'
import { EgressFailed } from './errors.ts'

export interface FetchRequest {
  url: string
  method?: string
  headers?: [string, string][] | Record<string, string>
  body?: Uint8Array | string
  redirect?: 'follow' | 'manual' | 'error'
}

export interface FetchResponse {
  url: string
  redirected: boolean
  status: number
  statusText: string
  headers: [string, string][]
  /** Decompressed. Read it to its end or destroy it; it fails once it passes `fetchResponseBytes`. */
  body: Readable
}

interface Broker {
  open(host: string, port: number, sent: (string | Buffer)[]): Promise<Duplex>
  limits?: Limits
  signal?: AbortSignal
}

interface Hop {
  /** As it was written: parsing lowers a host's case, which would hide a secret there. */
  written: string
  url: URL
  method: string
  headers: Map<string, string>
  body?: Buffer
}

const maxRedirects = fixedLimits.fetchRedirects
// These describe the connection. A caller's own Host could reach another site behind an allowed address.
const reservedHeader =
  /^(host|connection|content-length|transfer-encoding|upgrade|te|trailer|expect|keep-alive|proxy-.*)$/
// Any header may be a credential (X-Api-Key, for one), so only these follow a redirect to another origin.
const harmlessHeader = /^(accept(-.*)?|content-(type|language|encoding)|user-agent|range|cache-control)$/

export async function brokeredFetch(request: FetchRequest, broker: Broker): Promise<FetchResponse> {
  const { fetchRequestBytes, fetchResponseBytes } = broker.limits ?? defaultLimits
  let hop = firstHop(request, fetchRequestBytes)
  for (let redirects = 0; ; redirects++) {
    const response = await send(hop, broker)
    const { statusCode: status = 0, statusMessage: statusText = '', headersDistinct } = response
    const location = [301, 302, 303, 307, 308].includes(status) ? response.headers.location : undefined
    if (location === undefined || request.redirect === 'manual') {
      const headers = Object.entries(headersDistinct).flatMap(([name, values = []]) =>
        values.map((value): [string, string] => [name, value]),
      )
      const body = boundedBody(response, hop.method, fetchResponseBytes)
      return { url: hop.url.href, redirected: redirects > 0, status, statusText, headers, body }
    }
    response.destroy()
    if (request.redirect === 'error') throw new TypeError(`${hop.url.host} redirected, and redirect is "error"`)
    if (redirects === maxRedirects) throw new TypeError(`${hop.url.host} redirected more than ${maxRedirects} times`)
    hop = nextHop(hop, status, location)
  }
}

function firstHop({ url, method = 'GET', headers, body }: FetchRequest, maxBytes: number): Hop {
  if (!/^[a-z-]+$/i.test(method) || /^(connect|trace|track)$/i.test(method)) {
    throw new TypeError('fetch does not support this method')
  }
  if (body !== undefined && Buffer.byteLength(body) > maxBytes) {
    throw new RangeError(`The request body is larger than the limit fetchRequestBytes (${maxBytes})`)
  }
  const given = [...new Headers(headers)].filter(([name]) => !reservedHeader.test(name))
  return {
    written: url,
    url: httpUrl(url),
    method,
    headers: new Map([['accept', '*/*'], ['accept-encoding', 'gzip, br'], ['user-agent', 'cordon'], ...given]),
    body: body === undefined ? undefined : Buffer.from(body),
  }
}

function nextHop(hop: Hop, status: number, location: string): Hop {
  const url = httpUrl(location, hop.url)
  const method = hop.method.toUpperCase()
  const becomesGet = status === 303 ? method !== 'HEAD' : status < 303 && method === 'POST'
  const kept = ([name]: [string, string]): boolean =>
    (url.origin === hop.url.origin || harmlessHeader.test(name)) && !(becomesGet && name.startsWith('content-'))
  const headers = new Map([...hop.headers].filter(kept))
  return { ...hop, written: location, url, headers, ...(becomesGet && { method: 'GET', body: undefined }) }
}

function httpUrl(text: string, base?: URL): URL {
  const url = URL.parse(text, base?.href)
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') throw new TypeError('fetch takes an http or https URL')
  if (url.username || url.password) throw new TypeError('fetch takes credentials in a header, not in the URL')
  url.hash = ''
  return url
}

async function send({ written, url, method, headers, body }: Hop, { open, signal }: Broker): Promise<IncomingMessage> {
  const isSecure = url.protocol === 'https:'
  const host = canonicalHost(url.hostname) ?? url.hostname
  const port = Number(url.port || (isSecure ? 443 : 80))
  const raw = await open(host, port, [
    written,
    url.href,
    unescape(url.href),
    method,
    ...[...headers].flat(),
    body ?? '',
  ])
  return new Promise<IncomingMessage>((resolve, reject) => {
    const socket = isSecure ? tlsConnect({ socket: raw, host, servername: isIP(host) ? undefined : host }) : raw
    socket.on('error', reject)
    const length = body && { 'content-length': body.length }
    const outgoing = httpRequest({
      createConnection: () => socket,
      method,
      path: url.pathname + url.search,
      headers: { ...Object.fromEntries(headers), ...length, host: url.host },
      signal,
    })
    outgoing.on('response', resolve).on('error', reject)
    outgoing.on('close', () => reject(new Error('it closed without a response'))).end(body)
  }).catch((cause: unknown) => {
    raw.destroy()
    signal?.throwIfAborted()
    throw new EgressFailed(host, port, cause)
  })
}

function boundedBody(response: IncomingMessage, method: string, maxBytes: number): Readable {
  let bytes = 0
  const counter = new Transform({
    transform(chunk: Buffer, _encoding, done) {
      if ((bytes += chunk.length) <= maxBytes) return done(null, chunk)
      done(new RangeError(`The response is larger than the limit fetchResponseBytes (${maxBytes})`))
    },
  })
  const { statusCode = 0, headers } = response
  const isEmpty = /^head$/i.test(method) || [204, 304].includes(statusCode) || headers['content-length'] === '0'
  const encoding = isEmpty ? '' : (headers['content-encoding']?.toLowerCase() ?? '')
  const decoders =
    encoding === 'br' ? [createBrotliDecompress()] : /^(x-)?gzip$|^deflate$/.test(encoding) ? [createUnzip()] : []
  // Counted after decompression. A failure reaches the reader, since the pipeline destroys `counter` with it.
  pipeline([response, ...decoders, counter], () => {})
  return counter.on('error', () => {})
}
