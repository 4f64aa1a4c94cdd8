// DSH's remote calls: JSON posted to CHANNEL/ENDPOINT.
import type { Context } from '../../../kernel/index.ts'
import type { HostedRoute, RouteRequest } from '../../../sdk/contracts/web-server.ts'

export type Handler = (endpoint: string, payload: unknown, signal: AbortSignal) => unknown

const maxBodyBytes = 16 * 2 ** 20

async function answer(channel: string, handler: Handler, request: RouteRequest): Promise<[number, unknown]> {
  const endpoint = request.url.split('?')[0]!.slice(channel.length + 1)
  if (request.method !== 'POST' || !endpoint) return [404, `Post to ${channel}/ENDPOINT.`]
  const type = request.headers.find(({ name }) => name.toLowerCase() === 'content-type')?.value
  if (!/^application\/json\b/i.test(type ?? '')) return [415, 'Send application/json.']
  const chunks: Uint8Array[] = []
  let bytes = 0
  for await (const chunk of request.body()) {
    if ((bytes += chunk.length) > maxBodyBytes) return [413, `Send at most ${maxBodyBytes} bytes.`]
    chunks.push(chunk)
  }
  const parsed = await Promise.try(JSON.parse, Buffer.concat(chunks).toString()).catch(() => undefined)
  const { rpcId, method, payload } = Object(parsed)
  if (typeof rpcId !== 'string' || method !== endpoint) return [400, `Send { rpcId, method: "${endpoint}", payload }.`]
  return [200, { type: 'server-response', rpcId, result: await handler(endpoint, payload, request.signal) }]
}

export function answeringCalls({ logger }: Context, channel: string, handler: Handler): HostedRoute['respond'] {
  return async function* (request) {
    const [status, body] = await answer(channel, handler, request).catch((error: unknown) => {
      logger.error(`The channel ${channel} failed:`, error)
      return [500, 'The plugin failed.'] as const
    })
    yield { head: { status, headers: [{ name: 'content-type', value: 'application/json' }] } }
    yield { data: Buffer.from(JSON.stringify(body)) }
  }
}
