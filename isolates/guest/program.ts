// The entry point of a cell that runs one `run_code` program and is thrown away. Each step pays for its start, so it
// has no kernel, and of the contracts only the wire's own.
import { control } from '../wire/control-signatures.ts'
import type { Control } from '../wire/control.ts'
import { errorData } from '../wire/errors.ts'
import { Peer, served } from '../wire/peer.ts'
import { link } from './isolate-link.ts'
import { modelLinesOf, runModelCode, throwWithLines } from './model-code.ts'

class ToolCallError extends Error {
  override name = 'ToolCallError'
  toolName = ''
  code?: string
}

async function run(source: string, call: (name: string, args: unknown) => unknown): Promise<unknown> {
  function toolNamed(toolName: string): (args?: unknown) => Promise<unknown> {
    return async (args = {}) => {
      // Made now, while the program's line is on the stack.
      const error = new ToolCallError()
      try {
        return await call(toolName, args)
      } catch (cause) {
        const { message, code } = errorData(cause)
        throw Object.assign(error, { toolName, message, code })
      }
    }
  }
  // Any name is passed on, since the supervisor knows which tools there are now, and suggests the nearest.
  const isToolName = (key: string | symbol): key is string =>
    typeof key === 'string' && !['then', 'toJSON'].includes(key)
  const tools = new Proxy({}, { get: (_target, key) => (isToolName(key) ? toolNamed(key) : undefined) })
  try {
    const result = await runModelCode(source, { tools, ToolCallError })
    return JSON.parse(JSON.stringify({ result }, asJson)).result
  } catch (error) {
    return throwWithLines(error)
  }
}

/** JSON would show these as `{}`, or refuse them. */
function asJson(_key: string, value: unknown): unknown {
  if (value instanceof Map || value instanceof Set) return [...value]
  return typeof value === 'bigint' || value instanceof Error ? String(value) : value
}

export const receive = link(({ send, defer, library }) => {
  const cell = { run, ping: async (text: string) => text }
  const crash = (error: unknown): void => host.crash(errorData(error).message + modelLinesOf(error))
  const peer = new Peer({
    ...{ defer, report: crash, send: (text) => send(0, text) },
    serve: (_target, method) => served({ ...control.program, ping: control.cell.ping }, cell, method),
  })
  const host = peer.remote<Control['cellHost']>('cellHost', control.cellHost)
  Object.assign(globalThis, { __cordon: { library } })
  return { host, crash, receive: (deliveries) => deliveries.forEach(([, text]) => peer.receive(text)) }
})
