// The web app's server: it lets the user in, serves the client, and passes the client's calls to the supervisor.
import { once } from 'node:events'
import { createServer, STATUS_CODES } from 'node:http'
import type { AddressInfo } from 'node:net'
import { WebSocketServer } from 'ws'
import type { Context } from '../../sdk/index.ts'
import { Door } from './door.ts'
import { Pages } from './pages.ts'
import { maxMessageBytes, socketPath, socketProtocol } from './protocol.ts'
import { relay } from './relay.ts'
import { pluginRoute } from './routes.ts'

export const name = 'web'
export const inject = ['webApp', 'webHost']

export async function apply(ctx: Context): Promise<void> {
  const { host, port, token, trustedHosts, assets } = await ctx.webHost.setup()
  const door = new Door(token, trustedHosts)
  const pages = new Pages(assets)
  const sockets = new WebSocketServer({
    noServer: true,
    maxPayload: maxMessageBytes,
    handleProtocols: () => socketProtocol,
  })

  const server = createServer((request, response) => {
    const refusal = door.refusalOf(request, 'page')
    if (refusal) return pages.refuse(response, refusal)
    if (door.hasToken(request)) response.setHeader('set-cookie', door.cookie(request))
    if (!pages.serve(request, response)) void pluginRoute(ctx.webHost, request, response)
  })
  server.on('upgrade', (request, socket, head) => {
    socket.on('error', () => {})
    const status = door.refusalOf(request, 'socket')?.status ?? (request.url === socketPath ? undefined : 404)
    if (status) socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\n\r\n`)
    else sockets.handleUpgrade(request, socket, head, (tab) => relay(tab, ctx.webApp))
  })
  ctx.effect(() => () => {
    for (const tab of sockets.clients) tab.terminate()
    server.close().closeAllConnections()
  })

  await once(server.listen(port, host), 'listening').catch(({ code }: NodeJS.ErrnoException) => {
    const remedy = code === 'EADDRINUSE' ? 'Choose another with --port, or 0 for any.' : 'Check --host and --port.'
    throw new Error(`Cannot listen on port ${port} of ${host} (${code}). ${remedy}`)
  })
  await ctx.webHost.listening({ host, port: (server.address() as AddressInfo).port })
}
