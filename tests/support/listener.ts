import { once } from 'node:events'
import { createServer, type RequestListener, type Server } from 'node:http'
import type { AddressInfo } from 'node:net'
import { onTestFinished } from 'vitest'

/** An HTTP server on loopback, for as long as the test runs. By default it answers "canary-listener". */
export async function listener(
  answer: RequestListener = (_, response) => response.end('canary-listener'),
  server: Server = createServer(),
) {
  const seen = { connections: 0 }
  server.on('request', answer).on('connection', () => seen.connections++)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close().closeAllConnections())
  const { port } = server.address() as AddressInfo
  return Object.assign(seen, { port, address: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}` })
}
