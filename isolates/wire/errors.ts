// An error crosses as its name, message and code. Its stack stays behind: it would tell of the other side's files.
import { startOf } from '../../sdk/cut-text.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { fixedLimits } from '../../sdk/limits.ts'

export interface ErrorData {
  name: string
  message: string
  code?: string
  /** Of a failure that the user can act on. */
  exitCode?: number
}

const maxMessage = fixedLimits.errorMessageCharacters

export function errorData(error: unknown): ErrorData {
  const { name, message, code, exitCode } = Object(error)
  return {
    name: typeof name === 'string' ? name.slice(0, 100) : 'Error',
    message: startOf(
      typeof message === 'string' ? message : typeof error === 'object' ? 'no message' : String(error),
      maxMessage,
    ),
    code: typeof code === 'string' ? code.slice(0, 100) : undefined,
    exitCode: name === 'UserError' && [1, 2, 3, 4].includes(exitCode) ? exitCode : undefined,
  }
}

export function toError(data: unknown): Error {
  const { name, message, code, exitCode } = errorData(data)
  return Object.assign(new Error(message), { name }, code !== undefined && { code }, exitCode && { exitCode })
}

export function wireError(
  code: 'BAD_ARGUMENTS' | 'BAD_RESULT' | 'BAD_HANDLE' | 'NO_SUCH_METHOD' | 'DEADLINE' | 'UNAVAILABLE' | 'TOO_LARGE',
  message: string,
): HarnessError {
  return new HarnessError(message, code)
}
