// How a task ended. schemas/run-output.schema.json says the same for other languages.
import type { Capability, Guarantee, Principal } from '../../policies/index.ts'
import { exitCodes, UserError } from '../errors.ts'

export type TaskResult =
  'completed' | 'failed' | 'cancelled' | 'timeout' | 'max-steps' | 'token-budget' | 'output-limit'

export interface Ending {
  result: TaskResult
  /** What `cordon run` exits with. */
  exitCode: number
  /** The cause, unless the task was completed. */
  message?: string
}

export interface TaskUsage {
  /** Every request to a model: subagents', compaction's and plugins' too. */
  requests: number
  /** Those for which the server gave no counts, and which the figures below therefore leave out. */
  unreportedRequests: number
  /** Includes `cachedTokens`. */
  inputTokens: number
  cachedTokens: number
  outputTokens: number
}

export interface Denial {
  principal: Pick<Principal, 'kind' | 'name'>
  capability: Capability
  /** Who asked, for what, the rule, and the step that would allow it. */
  message: string
}

export interface ChangedFile {
  /** Relative to the workspace. */
  path: string
  change: 'added' | 'modified' | 'deleted'
}

export interface TaskSummary extends Ending {
  sessionId: string
  /** The model's last reply, or a slash command's text. */
  answer: string
  usage: TaskUsage
  denials: Denial[]
  /** Null unless `listChanges` was set and the workspace is small enough to compare. */
  changedFiles: ChangedFile[] | null
  /** `gaps` are the guarantees that this backend does not give, and that the policy accepted. */
  sandbox: { backend: string; gaps: Guarantee[] }
  auditHead: string
}

/** The user's to put right, in a flag, a variable or a file. */
const configurationFaults: unknown[] = ['LLM_NOT_CONFIGURED', 'AUTH']

/** `cause` is an error, or a failure from a session's log. */
export function failedWith(cause: unknown): Required<Ending> {
  const { code, message = String(cause) } = Object(cause) as { code?: string; message?: string }
  const otherwise = configurationFaults.includes(code) ? exitCodes.usage : exitCodes.failed
  return { result: 'failed', exitCode: cause instanceof UserError ? cause.exitCode : otherwise, message }
}

export function cutShort(result: TaskResult, message: string): Ending {
  return { result, exitCode: exitCodes.limit, message }
}

/** The reason of `AbortSignal.timeout` is a limit; any other is somebody's decision. */
export function abortedBy(reason: unknown): Ending {
  if (Object(reason).name === 'TimeoutError') return cutShort('timeout', 'The time ran out.')
  return { result: 'cancelled', exitCode: exitCodes.failed, message: 'The task was cancelled.' }
}
