import type { StandardSchemaV1 } from '@standard-schema/spec'

const messages = {
  INACTIVE_EFFECT: 'cannot create effect on inactive context',
  DRAIN_DEADLINE: 'did not stop before the drain deadline',
} as const

export class CordisError extends Error {
  static readonly Code = messages
  readonly code: keyof typeof messages

  constructor(code: keyof typeof messages, message: string = messages[code]) {
    super(message)
    this.code = code
  }
}

/** A plugin's config was refused by its `Config` schema. */
export class ValidationError extends TypeError {
  override name = 'ValidationError'
  readonly issues: readonly StandardSchemaV1.Issue[]

  constructor(issues: readonly StandardSchemaV1.Issue[]) {
    super(['invalid config:', ...issues.map(describeIssue)].join('\n'))
    this.issues = issues
  }
}

function describeIssue({ message, path }: StandardSchemaV1.Issue): string {
  const keys = path?.map((step) => String(typeof step === 'object' ? step.key : step))
  return keys?.length ? `  - ${message} (at ${keys.join('.')})` : `  - ${message}`
}
