// A session's log folded into spans on three lanes. A request is one span with its reply, and a call with its result.
import type { AssistantMessage, ContentBlock, Message, SessionEvent } from '../../../../sdk/index.ts'
import { asRecord, asText } from '../format.ts'

export const lanes = ['input', 'model', 'tool'] as const

export interface Span {
  lane: (typeof lanes)[number] | 'other'
  name: string
  /** What it said, for its row and for searching. */
  text: string
  event: SessionEvent
  /** The event that answered it. */
  result?: SessionEvent
  firstTokenAt?: number
  isError?: boolean
}

export class Trajectory {
  readonly spans: Span[] = []
  readonly #calls = new Map<string, Span>()
  #request: Span | undefined

  add(event: SessionEvent): void {
    const { type, data } = event
    const fields = asRecord(data)
    const request = this.#request
    if (type === 'step/start' || type === 'step/end') return
    if (type === 'assistant/chunk') {
      const { type: kind, reason } = asRecord(fields.chunk)
      if (!request) return
      request.firstTokenAt ??= event.time
      const { failure } = asRecord(reason)
      if (kind === 'finish')
        Object.assign(request, { result: event, isError: !!failure, text: asText(asRecord(failure).message) })
    } else if (type === 'assistant/message' && request) {
      Object.assign(request, { result: event, text: wordsOf((data as AssistantMessage).message.content) })
    } else if (type === 'request/sent') {
      const name =
        fields.step === undefined ? asText(fields.purpose ?? fields.caller) : `step ${fields.turn}.${fields.step}`
      const span = this.#open({ lane: 'model', name, text: '', event })
      if (fields.step !== undefined) this.#request = span
    } else if (type === 'user/message') {
      const { source, content } = data as Message
      this.#open({ lane: 'input', name: source.plugin ?? source.kind, text: wordsOf(content), event })
    } else if (type === 'tool/nested-result' && this.#calls.has(asText(fields.callId))) {
      Object.assign(this.#calls.get(asText(fields.callId))!, { result: event, isError: fields.isError })
    } else if (type === 'tool/call' || type === 'tool/nested-call') {
      const span = this.#open({ lane: 'tool', name: asText(fields.name), text: asText(fields.arguments), event })
      this.#calls.set(asText(fields.callId), span)
    } else if (type !== 'tool/result' || !this.#answer(event)) {
      this.#open({ lane: type === 'command/run' ? 'input' : 'other', name: type, text: JSON.stringify(data), event })
    }
  }

  #answer(result: SessionEvent): boolean {
    const [block] = (result.data as { message: Message }).message.content
    const span = block?.type === 'tool-result' && this.#calls.get(block.toolCallId)
    if (span) Object.assign(span, { result, isError: block.isError, text: `${span.text} → ${wordsOf(block.content)}` })
    return Boolean(span)
  }

  #open(span: Span): Span {
    this.spans.push(span)
    return span
  }
}

export function wordsOf(content: readonly ContentBlock[]): string {
  const words = content.map((block) => {
    if (block.type === 'tool-call') return `${block.name}(${block.arguments})`
    return block.type === 'tool-result' ? wordsOf(block.content) : block.type === 'image' ? '[image]' : block.text
  })
  return words.join('\n')
}
