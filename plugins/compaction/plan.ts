// What to shorten and what to keep. A cut never falls between a call and its result, and an assistant message is kept
// whole, reasoning included, or not at all.
import { bytesPerToken, messageTokens, textOf, type HistoryEdit, type Message } from '../../sdk/index.ts'

/** Of an old tool result only this much stays. */
export const prunedTokens = 100

export function isResult(message: Message): boolean {
  return message.content.some((block) => block.type === 'tool-result')
}

export function isFromUser(message: Message): boolean {
  return message.role === 'user' && message.source.kind === 'user'
}

/** The start and the end of a text, in about this many tokens. */
export function clip(text: string, tokens: number): string {
  const characters = Math.floor((tokens * bytesPerToken * text.length) / Math.max(1, Buffer.byteLength(text)))
  const note = `\n[... ${text.length - characters} characters left out to save space ...]\n`
  if (text.length <= characters + 2 * note.length) return text
  const half = Math.floor(characters / 2)
  return (text.slice(0, half) + note + text.slice(text.length - half)).toWellFormed()
}

/** The message with its tool output shortened, or the same message when that would save nothing. */
export function prune(message: Message, tokens: number): Message {
  if (!isResult(message) || messageTokens([message]) <= tokens) return message
  const content = message.content.map((block) => {
    if (block.type !== 'tool-result') return block
    const images = block.content.some(({ type }) => type === 'image') ? '\n[image left out to save space]' : ''
    return { ...block, content: [{ type: 'text' as const, text: clip(textOf(block.content), tokens) + images }] }
  })
  const pruned = { ...message, id: crypto.randomUUID(), content }
  return messageTokens([pruned]) < messageTokens([message]) ? pruned : message
}

/** One edit for each message from `start` on that differs between the lists. */
export function changes(before: Message[], after: Message[], start: number = 0): HistoryEdit[] {
  return after.flatMap((message, index) =>
    index < start || message === before[index] ? [] : [{ start: index, end: index + 1, messages: [message] }],
  )
}

/** The earliest cut that leaves at most this many tokens after it. */
function cutLeaving(messages: Message[], tokens: number): number {
  let cut = messages.length
  for (let index = cut - 1; index >= 0; index--) {
    tokens -= messageTokens([messages[index]!])
    if (tokens < 0) break
    if (!isResult(messages[index]!)) cut = index
  }
  return cut
}

export interface Plan {
  /** The history with old tool output pruned, and the newest shortened if it alone is too long. */
  messages: Message[]
  /** What lies before this index is old enough to summarise. */
  cut: number
}

/** `target` is the size, in tokens, that the whole history should come down to. */
export function plan(history: Message[], target: number): Plan {
  const messages = [...history]
  let cut = cutLeaving(messages, target / 2)
  const lastReply = messages.findLastIndex((message) => message.role === 'assistant')
  const lastRequest = messages.findLastIndex(isFromUser)
  if (lastRequest > lastReply) {
    // The model has yet to answer it, so no summary can stand in for it.
    cut = Math.min(cut, lastRequest)
  } else if (lastReply >= 0 && cut > lastReply) {
    const results = messages.slice(lastReply).filter(isResult).length
    const room = target * 0.75 - messageTokens(messages.slice(lastReply).filter((message) => !isResult(message)))
    if (room >= results * prunedTokens) {
      cut = lastReply
      for (let index = cut; index < messages.length; index++) messages[index] = prune(messages[index]!, room / results)
    }
  }
  for (let index = 0; index < cut; index++) messages[index] = prune(messages[index]!, prunedTokens)
  return { messages, cut }
}
