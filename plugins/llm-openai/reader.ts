import type { Chunk, FinishReason, Usage } from '../../sdk/index.ts'

/** One API's way to read a reply. Both throw a `ServerFault` for an error that arrives inside the stream. */
export interface Reader {
  read(event: unknown): void
  /** Undefined until the server has said that the reply is complete. */
  readonly reason: FinishReason | undefined
  readonly usage: Usage | undefined
  readonly replayState: unknown
}

export class ServerFault extends Error {
  readonly body: unknown

  constructor(body: unknown) {
    super('the server reported an error')
    this.body = body
  }
}

export interface Call {
  index: number
  id: string
  name: string
  arguments: string
}

/** Turns pieces of a reply into chunks. Neighbouring pieces of one block are joined until the chunks are taken. */
export class Blocks {
  readonly calls: Call[] = []
  #pending: Chunk[] = []
  #prose: { index: number; type: 'text' | 'reasoning'; text: string }[] = []
  #count = 0

  write(type: 'text' | 'reasoning', text: unknown): void {
    if (typeof text !== 'string' || text === '') return
    let block = this.#prose.find((open) => open.type === type)
    if (!block) this.#prose.push((block = { index: this.#start(type), type, text: '' }))
    block.text += text
    const last = this.#pending.at(-1)
    if (last && 'text' in last && last.index === block.index) last.text += text
    else this.#pending.push({ type: `${type}-delta`, index: block.index, text })
  }

  has(type: 'text' | 'reasoning'): boolean {
    return this.#prose.some((block) => block.type === type)
  }

  startCall(): Call {
    const call = { index: this.#start('tool-call'), id: '', name: '', arguments: '' }
    this.calls.push(call)
    return call
  }

  writeCall(call: Call, argumentsDelta: string): void {
    call.arguments += argumentsDelta
    const { index, id, name } = call
    const last = this.#pending.at(-1)
    if (last?.type === 'tool-call-delta' && last.index === index) {
      Object.assign(last, { id, name, argumentsDelta: last.argumentsDelta + argumentsDelta })
    } else this.#pending.push({ type: 'tool-call-delta', index, id, name, argumentsDelta })
  }

  take(): Chunk[] {
    return this.#pending.splice(0)
  }

  close(): Chunk[] {
    return [
      ...this.take(),
      ...this.#prose.map(({ index, ...block }): Chunk => ({ type: 'block-end', index, block })),
      ...this.calls.map(({ index, ...call }): Chunk => ({
        type: 'block-end',
        index,
        block: { type: 'tool-call', ...call },
      })),
    ]
  }

  #start(blockType: string): number {
    this.#pending.push({ type: 'block-start', index: this.#count, blockType })
    return this.#count++
  }
}

/** Missing counts are unknown, not zero. Servers count cached tokens as part of the prompt. */
export function usageFrom(
  counts: Record<'prompt' | 'output' | 'read' | 'written' | 'reasoning', unknown>,
): Usage | undefined {
  const count = (value: unknown): number | undefined =>
    Number.isSafeInteger(value) && (value as number) >= 0 ? (value as number) : undefined
  const [prompt, outputTokens] = [count(counts.prompt), count(counts.output)]
  if (prompt === undefined || outputTokens === undefined) return undefined
  const [cacheReadTokens, cacheWriteTokens] = [count(counts.read), count(counts.written)]
  const inputTokens = Math.max(0, prompt - (cacheReadTokens ?? 0) - (cacheWriteTokens ?? 0))
  return { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, reasoningTokens: count(counts.reasoning) }
}
