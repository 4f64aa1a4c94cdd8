// The `fetch` that the client is given. Node's own takes tens of milliseconds to start, and gives up on a server that
// is silent for five minutes, as a local one is over a long prompt.
import type { Agent, IncomingMessage } from 'node:http'

type Http = typeof import('node:http')

const connectTimeoutMs = 10_000
/** A router may have forgotten a connection that was unused for longer. */
const keepAliveMs = 30_000
const bodies = new WeakMap<Response, IncomingMessage>()
const agents = new Map<string, Agent>()

/** Sends the key and the body, and none of the headers in which the client describes this machine. */
export async function send(address: string | URL | Request, init: RequestInit = {}): Promise<Response> {
  const url = new URL(String(address))
  const { Agent, request } = process.getBuiltinModule(url.protocol === 'https:' ? 'node:https' : 'node:http') as Http
  const isLocal = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname)
  const pool = `${url.protocol}${isLocal}`
  const agent =
    agents.get(pool) ??
    new Agent({ keepAlive: true, timeout: keepAliveMs, proxyEnv: isLocal ? undefined : process.env })
  agents.set(pool, agent)

  const authorization = (init.headers as Headers).get('authorization')
  const headers = {
    'content-type': 'application/json',
    accept: 'text/event-stream',
    'user-agent': 'cordon',
    ...(authorization && { authorization }),
  }
  const answer = await new Promise<IncomingMessage>((resolve, reject) => {
    const outgoing = request(url, { method: 'POST', agent, headers }, resolve)
    // Not the `signal` option: when a reply has just ended, that raises an error on a socket that nobody listens to.
    init.signal?.addEventListener('abort', () => outgoing.destroy())
    outgoing.on('error', reject).once('socket', (socket) => {
      if (!socket.connecting) return
      const timer = setTimeout(() => outgoing.destroy(new Error('CONNECT_TIMEOUT')), connectTimeoutMs).unref()
      socket.once('connect', () => clearTimeout(timer))
    })
    outgoing.end(init.body)
  })
  const fields = Object.entries(answer.headers).map(([name, value]): [string, string] => [name, String(value)])
  const status = answer.statusCode!
  // The client reads only a failure's body. Any other is read as it is, without the cost of a web stream.
  const response = new Response(status < 300 ? null : ReadableStream.from(answer), { status, headers: fields })
  bodies.set(response, answer)
  return response
}

export function replyOf(response: Response): IncomingMessage {
  return bodies.get(response)!
}
