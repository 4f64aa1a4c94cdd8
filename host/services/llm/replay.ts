import type { ContentBlock } from '../../../sdk/contracts/messages.ts'
import type { AssistantMessage, SessionEvent } from '../../../sdk/contracts/sessions.ts'

/** What the model said in a session, reply by reply: the configuration of `cordon:llm-replay`. */
export function repliesOf(events: Iterable<Pick<SessionEvent, 'type' | 'data'>>): ContentBlock[][] {
  return [...events]
    .filter(({ type }) => type === 'assistant/message')
    .map(({ data }) => (data as AssistantMessage).message.content)
    .filter((content) => content.length > 0)
}
