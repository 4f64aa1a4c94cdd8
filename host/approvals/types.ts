import type { Capability, Principal } from '../../policies/index.ts'

export type Choice = 'once' | 'session' | 'always' | 'rejected'
export type Outcome = Choice | 'cancelled' | 'unavailable'

export interface ToolCall {
  callId: string
  name: string
  argumentsHash: string
  /** The arguments as text, for the prompt. */
  preview?: string
  /** A guard asked. No remembered approval of the tool then stands in for an answer. */
  byGuard?: boolean
}

export type ApprovalRequest = {
  principal: Principal
  /** A third party that puts a question of its own about the principal's work. The audit log names it. */
  askedBy?: Principal
  sessionId?: string
  reason?: string
  note?: string
  code?: string
  /** It is asked for ahead of its use, so "once" is kept until `Approvals.lentOnce` has ended it. */
  forNextCall?: boolean
  signal?: AbortSignal
} & ({ capability: Capability; toolCall?: undefined } | { toolCall: ToolCall; capability?: undefined })

/** What an answerer shows. `reason` and `toolCall` are untrusted text. */
export interface Question {
  principal: Principal
  /** The principal, unless a third party puts a question of its own. */
  askedBy?: Principal
  sessionId?: string
  capability: Capability
  toolCall?: ToolCall
  /** Who asks, for what. */
  summary: string
  reason?: string
  /** What an answer would bring about, in Cordon's words. */
  note?: string
  /** The whole source of the generated plugin that asks. It is untrusted text. */
  code?: string
  warning?: string
  /** Only answers that would take effect. */
  choices: readonly Choice[]
}

/** `signal` withdraws the question. An answerer that throws counts as nobody to ask. */
export interface Answerer {
  (question: Question, signal: AbortSignal): Promise<Choice>
  /** It can show each session's question at once, so one session need not wait for another's answer. */
  isPerSession?: boolean
}

export interface Refusal {
  principal: Principal
  sessionId?: string
  capability: Capability
  outcome: 'rejected' | 'unavailable'
  /** One line, with the step that would allow it. */
  message: string
  count: number
}

export function isApproved(outcome: Outcome): outcome is Exclude<Choice, 'rejected'> {
  return outcome === 'once' || outcome === 'session' || outcome === 'always'
}
