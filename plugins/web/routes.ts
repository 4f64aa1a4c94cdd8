// A request for a path that is not the app's goes to the plugin that has the route, if one has.
import { once } from 'node:events'
import { STATUS_CODES, type IncomingMessage, type ServerResponse } from 'node:http'
import type { Duplex } from 'node:stream'
import type { RouteRequest, WebHost } from '../../sdk/index.ts'

export async function pluginRoute(host: WebHost, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const gone = new AbortController()
  const { signal } = gone
  response.on('close', () => gone.abort())
  const { method = 'GET', url = '/' } = request
  const headers = listOf(request.headersDistinct)
  try {
    for await (const { head, data } of host.route({ method, url, headers, signal, body: () => request })) {
      for (const { name, value } of head?.headers ?? []) response.appendHeader(name, value)
      if (head) response.writeHead(head.status).flushHeaders()
      if (data && !response.write(data)) await once(response, 'drain', { signal })
    }
    response.end()
  } catch {
    if (response.headersSent) response.destroy()
    else response.writeHead(502).end()
  }
}

/** Passes bytes both ways, once the plugin has accepted the handshake. */
export async function pluginSocket(
  host: WebHost,
  request: IncomingMessage,
  socket: Duplex,
  protocols: string[],
): Promise<void> {
  const gone = new AbortController()
  const { signal } = gone
  socket.on('close', () => gone.abort())
  const { method = 'GET', url = '/', headersDistinct } = request
  const headers = listOf({
    ...headersDistinct,
    'sec-websocket-protocol': protocols.length > 0 ? [protocols.join(', ')] : [],
  })
  const body = (): AsyncIterable<Uint8Array> => socket.iterator({ destroyOnReturn: false })
  try {
    for await (const { head, data } of host.route({ method, url, headers, signal, body, isUpgrade: true })) {
      if (head && head.status !== 101) return refuseSocket(socket, head.status)
      if (head) socket.write(headText(head.status, head.headers), 'latin1')
      if (data && !socket.write(data)) await once(socket, 'drain', { signal })
    }
    socket.end(() => socket.destroy())
  } catch {
    socket.destroy()
  }
}

export function refuseSocket(socket: Duplex, status: number): void {
  socket.end(headText(status, [{ name: 'connection', value: 'close' }]), () => socket.destroy())
}

function headText(status: number, headers: RouteRequest['headers']): string {
  const lines = headers.map(({ name, value }) => `${name}: ${value}\r\n`)
  return `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ''}\r\n${lines.join('')}\r\n`
}

function listOf(headers: NodeJS.Dict<string[]>): RouteRequest['headers'] {
  return Object.entries(headers).flatMap(([name, values = []]) => values.map((value) => ({ name, value })))
}
