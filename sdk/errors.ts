// Every plugin bundles its own copy of these classes, so across plugins recognise them by `name` and `code`.

/** An error with a stable code that callers can branch on. */
export class HarnessError extends Error {
  readonly code: string

  constructor(message: string, code: string, options?: ErrorOptions) {
    super(message, options)
    this.name = new.target.name
    this.code = code
  }
}

export class ToolArgsError extends HarnessError {
  readonly violations: string[]

  constructor(violations: string[]) {
    super(`invalid arguments: ${violations.join('; ')}`, 'INVALID_ARGS')
    this.name = 'ToolArgsError'
    this.violations = violations
  }
}

export interface LlmErrorOptions extends ErrorOptions {
  status?: number
  providerRetryAfterMs?: number
  requestId?: string
}

export class LlmError extends HarnessError {
  /** The same facts as plain data, in the form that a `finish` chunk carries. */
  readonly failure: Readonly<{ message: string; code: string } & Omit<LlmErrorOptions, 'cause'>>

  constructor(message: string, code: string, options: LlmErrorOptions = {}) {
    super(message, code, options)
    const { status, providerRetryAfterMs, requestId } = options
    this.name = 'LlmError'
    this.failure = Object.freeze({
      message,
      code,
      ...(status !== undefined && { status }),
      ...(providerRetryAfterMs !== undefined && { providerRetryAfterMs }),
      ...(requestId !== undefined && { requestId }),
    })
  }
}
