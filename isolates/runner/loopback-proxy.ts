// The way out of a sandbox that has no network device. It runs inside the sandbox and enforces nothing: the supervisor
// decides each tunnel.
import { once } from 'node:events'
import { createServer, request, type IncomingMessage, type ServerResponse } from 'node:http'
import { connect, type AddressInfo } from 'node:net'
import type { Duplex } from 'node:stream'

/** `left` aborts when the program stops waiting, so that a question about its connection can be withdrawn. */
export type Tunnel = (host: string, port: number, left: AbortSignal) => Promise<Duplex>

export interface LoopbackProxy {
  /** Makes curl, git, npm, pip and Node use the proxy. */
  env: Record<string, string>
  close(): Promise<void>
}

export interface LoopbackProxyOptions {
  /**
   * A loopback port on which something in the sandbox listens, such as a development server, is reached directly, and
   * only other ports are tunnelled. NO_PROXY could not tell the two apart. On by default.
   */
  localFirst?: boolean
}

const hopByHop = /^(connection|keep-alive|proxy-.*|te|trailer|upgrade)$/i

export async function startLoopbackProxy(
  tunnel: Tunnel,
  { localFirst = true }: LoopbackProxyOptions = {},
): Promise<LoopbackProxy> {
  const streams = new Set<Duplex>()
  const track = (stream: Duplex): Duplex => {
    streams.add(stream)
    return stream.on('error', () => stream.destroy()).on('close', () => streams.delete(stream))
  }
  const open: Open = async (url, left) => {
    const host = url.hostname.replace(/^\[|\]$/g, '')
    const port = Number(url.port || 80)
    const local = localFirst ? await connectLocally(host, port) : undefined
    return track(local ?? (await tunnel(host, port, left)))
  }

  // An upload may take as long as it needs.
  const server = createServer({ requestTimeout: 0 })
  server.on('connection', track)
  server.on('connect', (incoming, client, head) => void relayTunnel(incoming, client, head, open))
  server.on('request', (incoming, response) => void relayRequest(incoming, response, open))
  await once(server.listen(0, '127.0.0.1'), 'listening')

  const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  return {
    env: {
      HTTP_PROXY: address,
      HTTPS_PROXY: address,
      http_proxy: address,
      https_proxy: address,
      NO_PROXY: '',
      no_proxy: '',
      NODE_USE_ENV_PROXY: '1',
    },
    async close() {
      const closed = new Promise((resolve) => server.close(resolve))
      for (const stream of streams) stream.destroy()
      await closed
    },
  }
}

async function connectLocally(host: string, port: number): Promise<Duplex | undefined> {
  if (!/^(localhost|::1|0\.0\.0\.0|127(\.\d+){3})$/.test(host)) return undefined
  // A small image may have no /etc/hosts.
  for (const address of host === 'localhost' ? ['127.0.0.1', '::1'] : [host]) {
    const socket = connect({ host: address, port, allowHalfOpen: true, noDelay: true })
    if (await once(socket, 'connect').catch(() => false)) return socket
  }
  return undefined
}

type Open = (url: URL, left: AbortSignal) => Promise<Duplex>

async function relayTunnel(incoming: IncomingMessage, client: Duplex, head: Buffer, open: Open): Promise<void> {
  const fail = (status: number, message: string): void => {
    const headers = `Content-Type: text/plain; charset=utf-8\r\nContent-Length: ${Buffer.byteLength(message) + 1}`
    client
      .resume()
      .end(`HTTP/1.1 ${status} ${reasonPhrase(message)}\r\n${headers}\r\nConnection: close\r\n\r\n${message}\n`)
  }
  const url = /^[^/@?#]+:\d+$/.test(incoming.url ?? '') ? URL.parse(`http://${incoming.url}`) : null
  if (!url) return fail(400, 'CONNECT takes host:port')
  const left = new AbortController()
  // A client that has sent its data and closed its own half still waits for the answer.
  client.once('close', () => left.abort()).once('end', () => head.length === 0 && left.abort())
  let remote: Duplex
  try {
    remote = await open(url, left.signal)
  } catch (error) {
    return fail(...refusal(error))
  }
  if (client.destroyed || remote.destroyed) {
    remote.destroy()
    return fail(502, 'The connection closed at once')
  }
  client.write('HTTP/1.1 200 Connection Established\r\n\r\n')
  if (head.length > 0) remote.write(head)
  forward(client, remote)
  forward(remote, client)
}

/** An orderly end is passed on after the data before it; a break is passed on at once. */
function forward(from: Duplex, to: Duplex): void {
  from.pipe(to)
  from.on('close', () =>
    from.readableEnded && !to.writableFinished ? to.once('finish', () => to.destroy()) : to.destroy(),
  )
}

async function relayRequest(incoming: IncomingMessage, response: ServerResponse, open: Open): Promise<void> {
  const fail = (status: number, message: string): void => {
    if (response.headersSent) return void response.destroy()
    response
      .writeHead(status, reasonPhrase(message), { 'content-type': 'text/plain; charset=utf-8' })
      .end(`${message}\n`)
  }
  const url = URL.parse(incoming.url ?? '')
  if (url?.protocol !== 'http:') return fail(400, 'This is a proxy: send an absolute http URL, or CONNECT')
  const left = new AbortController()
  response.once('close', () => left.abort())
  let remote: Duplex
  try {
    remote = await open(url, left.signal)
  } catch (error) {
    return fail(...refusal(error))
  }
  if (response.destroyed) return void remote.destroy()
  response.on('close', () => remote.destroy())

  const outgoing = request({
    createConnection: () => remote,
    method: incoming.method,
    path: url.pathname + url.search,
    headers: ['Host', url.host, 'Connection', 'close', ...endToEnd(incoming, /^host$/i)],
  })
  outgoing.on('error', (error) => fail(502, `The request to ${url.host} failed: ${error.message}`))
  outgoing.on('response', (answer) => {
    // Node's client accepts such a status, and its server would throw on it.
    if (answer.statusCode! < 100) return fail(502, `${url.host} sent an invalid status`)
    const headers = endToEnd(answer, /^transfer-encoding$/i)
    response.writeHead(answer.statusCode!, reasonPhrase(answer.statusMessage ?? ''), headers).flushHeaders()
    answer.on('error', () => response.destroy()).pipe(response)
  })
  incoming.pipe(outgoing)
}

function endToEnd({ rawHeaders }: IncomingMessage, alsoDropped: RegExp): string[] {
  return rawHeaders.filter((_, index) => {
    const name = rawHeaders[index - (index % 2)]!
    return !hopByHop.test(name) && !alsoDropped.test(name)
  })
}

function refusal(error: unknown): [status: number, message: string] {
  const { code, message = String(error) } = Object(error) as NodeJS.ErrnoException
  return [code === 'EGRESS_FAILED' ? 502 : 403, message]
}

/** Many clients show only the status line of a failed CONNECT, so the message goes there too. */
function reasonPhrase(message: string): string {
  return message.replace(/[^ -~]/g, ' ').slice(0, 1000)
}
