// One tab's socket. A stream is read only as fast as the tab reads it, so a slow tab holds up only its own streams.
import type { WebSocket } from 'ws'
import type { WebApp } from '../../sdk/index.ts'
import { fits, maxDepth, type ServerMessage, type TabMessage } from './protocol.ts'

type Operation = (request: object, signal: AbortSignal) => Promise<unknown> | AsyncIterable<unknown>

const maxCalls = 200

export function relay(tab: WebSocket, app: WebApp): void {
  const operations = app as unknown as Record<string, Operation>
  const calls = new Map<number, AbortController>()
  const send = (message: ServerMessage): Promise<unknown> =>
    new Promise((resolve) => tab.send(JSON.stringify(message), resolve))

  async function run(id: number, method: string, request: object, signal: AbortSignal): Promise<ServerMessage> {
    if (calls.size > maxCalls) throw new Error(`A tab may have ${maxCalls} calls under way. Wait for some to end.`)
    if (!Object.hasOwn(operations, method) || typeof operations[method] !== 'function') {
      throw new Error('There is no such method. Reload the page.')
    }
    const outcome = operations[method](request, signal)
    if (!(Symbol.asyncIterator in outcome)) return { id, done: true, result: await outcome }
    for await (const item of outcome) {
      if (signal.aborted) break
      await send({ id, item })
    }
    return { id, done: true }
  }

  tab.on('message', (data) => {
    const message = parse(String(data))
    if (!message) return tab.close(1007, 'Malformed message')
    const { id, method, request = {} } = message
    if (method === undefined) return calls.get(id)?.abort()
    if (calls.has(id)) return tab.close(1007, 'Repeated id')
    const call = new AbortController()
    calls.set(id, call)
    void run(id, method, request, call.signal)
      .catch((error: Error): ServerMessage => ({ id, error: error.message }))
      .then(send)
      .finally(() => calls.delete(id))
  })
  tab.on('error', () => tab.terminate())
  tab.on('close', () => calls.forEach((call) => call.abort()))
}

function parse(text: string): TabMessage | undefined {
  try {
    const message = JSON.parse(text) as TabMessage
    return Number.isSafeInteger(message.id) && fits(message, maxDepth) ? message : undefined
  } catch {
    return undefined
  }
}
