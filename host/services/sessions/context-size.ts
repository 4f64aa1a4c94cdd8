import type { StepRequest } from '../../../sdk/contracts/llm.ts'
import type { AssistantMessage, ContextSize } from '../../../sdk/contracts/sessions.ts'
import { messageTokens, textTokens } from '../../../sdk/tokens.ts'
import type { LiveSession } from './live-session.ts'

/** What the provider counted for the last reply, with an estimate for what came after; 0 if the history has changed. */
function reportedTokens(session: LiveSession): number {
  const event = session.last('assistant/message')
  if (!event || event.seq < (session.last('history/replace')?.seq ?? -1)) return 0
  const { message, usage } = event.data as AssistantMessage
  if (!usage) return 0
  const messages = session.deriveMessages()
  const since = messageTokens(messages.slice(messages.lastIndexOf(message) + 1))
  return usage.inputTokens + (usage.cacheReadTokens ?? 0) + usage.outputTokens + since
}

/** The larger of the report and the estimate, since a server that truncates reports only what it kept. */
export function contextSize(
  session: LiveSession,
  { system, tools }: Pick<StepRequest, 'system' | 'tools'>,
): ContextSize {
  const fixedTokens = textTokens(system ?? '') + textTokens(JSON.stringify(tools ?? []))
  return { fixedTokens, tokens: Math.max(reportedTokens(session), fixedTokens + session.history.tokens) }
}
