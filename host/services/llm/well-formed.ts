// Invariant: whatever an adapter or a listener produces, what leaves here holds no known secret, closes its text and
// reasoning, and ends with exactly one `finish`. Tool calls are completed only by a reply that ended well, so one whose
// arguments may have been cut off never runs; each has a name and an id that is new to the session.
import { randomBytes } from 'node:crypto'
import type { Awaitable } from '../../../sdk/contracts/define.ts'
import type { Chunk, FinishReason } from '../../../sdk/contracts/llm.ts'
import type { ContentBlock, Failure, ToolCallBlock } from '../../../sdk/contracts/messages.ts'
import type { RedactingStream, Redactor } from '../../secrets/index.ts'
import { oneLine } from '../../terminal-text.ts'

type Finish = Extract<Chunk, { type: 'finish' }>
type Delta = Extract<Chunk, { type: `${string}-delta` }>

const maxNameLength = 200

export interface StreamRules {
  redactor: Redactor
  /** The ids of the session's tool calls. New ones are added. */
  callIds: Set<string>
  signal?: AbortSignal
}

export async function* wellFormed(
  open: () => Awaitable<AsyncIterable<Chunk>>,
  rules: StreamRules,
): AsyncGenerator<Chunk> {
  const reply = new Reply(rules)
  let finish = failed({ code: 'TRANSPORT', message: "The model's reply ended before it was complete." })
  try {
    rules.signal?.throwIfAborted()
    for await (const chunk of await open()) {
      if (rules.signal?.aborted) break
      if (chunk.type === 'finish') {
        finish = chunk
        break
      }
      for (const safe of reply.accept(chunk)) yield safe
    }
  } catch (error) {
    finish = failed(failureOf(error, 'LLM_FAILED'))
  }
  yield* reply.end(finish)
}

export function failed(failure: Failure): Finish {
  return { type: 'finish', reason: { kind: 'error', failure } }
}

export function failureOf(error: unknown, fallbackCode: string): Failure {
  const { message, code } = Object(error) as Record<string, unknown>
  return {
    message: typeof message === 'string' ? message : String(error),
    code: typeof code === 'string' ? code : fallbackCode,
  }
}

interface OpenBlock {
  latest: Delta
  text: string
  redacting: RedactingStream
}

class Reply {
  readonly #rules: StreamRules
  readonly #open = new Map<number, OpenBlock>()
  readonly #calls = new Map<number, ToolCallBlock>()
  readonly #ids = new Map<number, string>()
  #hasContent = false

  constructor(rules: StreamRules) {
    this.#rules = rules
  }

  accept(chunk: Exclude<Chunk, Finish>): Chunk[] {
    if (chunk.type === 'block-end') return this.#close(chunk.index, chunk.block)
    if (chunk.type === 'block-start' || chunk.type === 'usage') return [this.#rules.redactor.value(chunk)]

    let block = this.#open.get(chunk.index)
    if (!block)
      this.#open.set(chunk.index, (block = { latest: chunk, text: '', redacting: this.#rules.redactor.stream() }))
    const piece = chunk.type === 'tool-call-delta' ? chunk.argumentsDelta : chunk.text
    block.latest =
      chunk.type === 'tool-call-delta' ? { ...block.latest, ...chunk, name: chunk.name || nameOf(block) } : chunk
    block.text += piece
    const safe = block.redacting.write(piece)
    return safe || chunk.type === 'tool-call-delta' ? [this.#delta(chunk, safe)] : []
  }

  *end(finish: Finish): Generator<Chunk> {
    const { redactor, signal } = this.#rules
    for (const [index, block] of this.#open) yield* this.#close(index, assembled(block))

    let reason: FinishReason = finish.reason
    if (signal?.aborted)
      reason = { kind: 'aborted', failure: { code: 'ABORTED', message: 'The request was cancelled.' } }
    if (reason.kind === 'stop' || reason.kind === 'tool-calls') {
      for (const [index, block] of this.#calls) yield { type: 'block-end', index, block }
      if (this.#calls.size > 0) reason = { kind: 'tool-calls' }
      else if (this.#hasContent) reason = { kind: 'stop' }
      else reason = failed({ code: 'EMPTY_RESPONSE', message: 'The model answered with nothing.' }).reason
    }
    if (reason.kind === 'error' || reason.kind === 'aborted') {
      const failure = redactor.value(reason.failure ?? { code: 'LLM_FAILED', message: 'The model request failed.' })
      const code = failure.code === 'CONTEXT_WINDOW_EXCEEDED' ? 'CONTEXT_OVERFLOW' : failure.code
      yield {
        type: 'finish',
        reason: { kind: reason.kind, failure: { ...failure, code, message: oneLine(failure.message) } },
      }
    } else yield redactor.value({ ...finish, reason })
  }

  #close(index: number, raw: ContentBlock): Chunk[] {
    const open = this.#open.get(index)
    this.#open.delete(index)
    const held = open?.redacting.end()
    const chunks = open && held ? [this.#delta(open.latest, held)] : []

    const block = this.#rules.redactor.value(raw)
    if (block.type === 'tool-call') {
      const name = block.name.slice(0, maxNameLength) || 'unnamed'
      const id = this.#idFor(index, block.id)
      this.#ids.delete(index)
      // An adapter that closes one index twice made two calls.
      while (this.#calls.has(index)) index += this.#calls.size
      this.#calls.set(index, {
        type: 'tool-call',
        id,
        name,
        arguments: block.arguments.trim() ? block.arguments : '{}',
      })
    } else if (block.type === 'image' || (block.type !== 'tool-result' && block.text)) {
      this.#hasContent = true
      chunks.push({ type: 'block-end', index, block })
    }
    return chunks
  }

  #delta(chunk: Delta, text: string): Chunk {
    if (chunk.type !== 'tool-call-delta') return { type: chunk.type, index: chunk.index, text }
    const { type, index, id, name } = this.#rules.redactor.value(chunk)
    return { type, index, id: this.#idFor(index, id), ...(name && { name }), argumentsDelta: text }
  }

  #idFor(index: number, offered: string): string {
    const { callIds } = this.#rules
    let id = this.#ids.get(index)
    if (id !== undefined) return id
    const usable = offered !== '' && offered.length <= maxNameLength && !callIds.has(offered)
    id = usable ? offered : `call_${randomBytes(12).toString('hex')}`
    callIds.add(id)
    this.#ids.set(index, id)
    return id
  }
}

function nameOf({ latest }: OpenBlock): string {
  return (latest.type === 'tool-call-delta' && latest.name) || ''
}

function assembled(block: OpenBlock): ContentBlock {
  const { latest, text } = block
  if (latest.type === 'tool-call-delta')
    return { type: 'tool-call', id: latest.id, name: nameOf(block), arguments: text }
  return { type: latest.type === 'text-delta' ? 'text' : 'reasoning', text }
}
