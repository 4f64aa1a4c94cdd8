// The messages that the model sees, folded from the log. They only grow at the end, except by a replacement, so an index
// means the same message for as long as `revision` stays the same.
import type { Message } from '../../../sdk/contracts/messages.ts'
import type { AssistantMessage, HistoryEdit, Replacement, SessionEvent } from '../../../sdk/contracts/sessions.ts'
import { messageTokens } from '../../../sdk/tokens.ts'

/** The message that an event adds to the history. */
export function messageOf({ type, data }: SessionEvent): Message | undefined {
  if (type === 'user/message') return data as Message
  if (type === 'assistant/message' || type === 'tool/result') return (data as AssistantMessage).message
  return undefined
}

function edited(messages: readonly Message[], edits: HistoryEdit[]): Message[] {
  const parts: Message[][] = []
  let position = 0
  for (const edit of edits) {
    parts.push(messages.slice(position, edit.start), edit.messages)
    position = edit.end
  }
  return [...parts, messages.slice(position)].flat()
}

/** Whether each call is followed at once by its one result, as every provider demands. */
function isPaired(messages: readonly Message[]): boolean {
  const waiting = new Set<string>()
  for (const { role, content } of messages) {
    if (waiting.size > 0 && !content.some((block) => block.type === 'tool-result')) return false
    for (const block of content) {
      if (block.type === 'tool-call' && role !== 'assistant') return false
      if (block.type === 'tool-call') waiting.add(block.id)
      if (block.type === 'tool-result' && (role !== 'user' || !waiting.delete(block.toolCallId))) return false
    }
  }
  return waiting.size === 0
}

export class History {
  revision = 0
  #messages: Message[] = []
  #snapshot: readonly Message[] | undefined
  #counted = { messages: 0, tokens: 0 }

  /** A list that later events leave alone. */
  get messages(): readonly Message[] {
    return (this.#snapshot ??= this.#messages.slice())
  }

  /** An estimate. Each message is counted once. */
  get tokens(): number {
    const tokens = this.#counted.tokens + messageTokens(this.#messages.slice(this.#counted.messages))
    this.#counted = { messages: this.#messages.length, tokens }
    return tokens
  }

  apply(event: SessionEvent): void {
    const message = messageOf(event)
    if (message) this.#messages.push(message)
    else if (event.type === 'history/replace') {
      this.#messages = edited(this.#messages, (event.data as Replacement).edits)
      this.#counted = { messages: 0, tokens: 0 }
      this.revision++
    } else return
    this.#snapshot = undefined
  }

  /** Throws unless the replacement fits the history as it is now. */
  check({ revision, edits }: Replacement): void {
    if (revision !== this.revision) throw new Error('The history was replaced since it was read. Read it again.')
    let position = 0
    for (const { start, end } of edits) {
      if (start < position || end < start || end > this.#messages.length) {
        throw new Error('Edits must lie inside the history, in order, without overlapping.')
      }
      position = end
    }
    if (!isPaired(edited(this.#messages, edits))) throw new Error('Every tool call must keep its one result beside it.')
  }
}

/** The messages that a run of events amounts to. */
export function historyOf(events: readonly SessionEvent[]): readonly Message[] {
  const history = new History()
  for (const event of events) history.apply(event)
  return history.messages
}
