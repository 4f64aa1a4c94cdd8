export const exitCodes = { done: 0, failed: 1, usage: 2, limit: 3, noSandbox: 4 } as const

/** A failure that the user can act on. The message is one line with the cause and the remedy; no stack is shown. */
export class UserError extends Error {
  override readonly name = 'UserError'
  readonly exitCode: number

  constructor(message: string, exitCode: number = exitCodes.usage, options?: ErrorOptions) {
    super(message, options)
    this.exitCode = exitCode
  }
}
