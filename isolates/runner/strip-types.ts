// Parses a model's code here, in its session's empty sandbox. Types become spaces, so every line keeps its number.
import { stripTypeScriptTypes } from 'node:module'

/** Gives the source of an async function with this body. Throws a SyntaxError that names the line. */
export function functionOf(body: string): string {
  try {
    return stripTypeScriptTypes(`(async function () { ${body}\n})`)
  } catch (cause) {
    const { message, stack = '' } = cause as Error
    const line = /^:(\d+)\n/.exec(stack)?.[1]
    throw new SyntaxError(`${message.split('\n')[0]}${line ? ` (line ${line})` : ''}`, { cause })
  }
}
