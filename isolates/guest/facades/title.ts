import type { Message } from '../../../sdk/contracts/messages.ts'
import type { SessionEvent } from '../../../sdk/contracts/sessions.ts'

/** A session has no title of its own, so its first message stands for one. */
export function titleOf(events: readonly SessionEvent[]): object | undefined {
  const first = events.find(({ type, data }) => type === 'user/message' && Object(data).source?.kind === 'user')
  if (!first) return undefined
  const texts = (first.data as Message).content.flatMap((block) => (block.type === 'text' ? block.text : []))
  const title = texts.join(' ').replace(/\s+/g, ' ').slice(0, 80)
  return { title, messageSeqs: [first.seq], source: { kind: 'fallback' }, eventSeq: first.seq, updatedAt: first.time }
}
