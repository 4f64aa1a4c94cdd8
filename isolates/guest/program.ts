// One `run_code` program, in a cell that is thrown away afterwards.
import { errorData } from '../wire/errors.ts'
import { runModelCode, throwWithLines } from './model-code.ts'

class ToolCallError extends Error {
  override name = 'ToolCallError'
  toolName = ''
  code?: string
}

export async function runProgram(source: string, call: (name: string, args: unknown) => unknown): Promise<unknown> {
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
