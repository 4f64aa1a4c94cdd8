// The web app's server: it lets the user in, serves the client, and passes the client's calls to the supervisor.
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import type { Duplex } from 'node:stream'
import { WebSocketServer } from 'ws'
import type { Context } from '../../sdk/index.ts'
import { Door, pathOf } from './door.ts'
import { Pages } from './pages.ts'
import { maxMessageBytes, socketPath, socketProtocol } from './protocol.ts'
import { relay } from './relay.ts'
import { pluginRoute, pluginSocket, refuseSocket } from './routes.ts'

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
  const pluginSockets = new Set<Duplex>()

  const server = createServer((request, response) => {
    const refusal = door.refusalOf(request, 'page')
    if (refusal) return pages.refuse(response, refusal)
    if (door.hasToken(request)) response.setHeader('set-cookie', door.cookie(request))
    if (!pages.serve(request, response)) void pluginRoute(ctx.webHost, request, response)
  })
  server.on('upgrade', (request, socket, head) => {
    socket.on('error', () => {})
    const isApp = pathOf(request) === socketPath
    const refusal = door.refusalOf(request, isApp ? 'socket' : 'page')
    if (refusal) return refuseSocket(socket, refusal.status)
    if (request.url === socketPath) return sockets.handleUpgrade(request, socket, head, (tab) => relay(tab, ctx.webApp))
    if (isApp || request.headers.upgrade?.toLowerCase() !== 'websocket') return refuseSocket(socket, 404)
    pluginSockets.add(socket.on('close', () => pluginSockets.delete(socket)))
    socket.unshift(head)
    void pluginSocket(ctx.webHost, request, socket, door.protocolsWithoutToken(request))
  })
  ctx.effect(() => () => {
    for (const tab of sockets.clients) tab.terminate()
    for (const socket of pluginSockets) socket.destroy()
    server.close().closeAllConnections()
  })

  await once(server.listen(port, host), 'listening').catch(({ code }: NodeJS.ErrnoException) => {
    const remedy = code === 'EADDRINUSE' ? 'Choose another with --port, or 0 for any.' : 'Check --host and --port.'
    throw new Error(`Cannot listen on port ${port} of ${host} (${code}). ${remedy}`)
  })
  await ctx.webHost.listening({ host, port: (server.address() as AddressInfo).port })
}
