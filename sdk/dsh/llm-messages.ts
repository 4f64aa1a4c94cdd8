import type { Chunk, FinishReason } from '../contracts/llm.ts'
import type { ContentBlock, Message, ResultBlock, Usage } from '../contracts/messages.ts'
import { deepFreeze } from './values.ts'

type Parts = Pick<Message, 'content' | 'source'>

export const CONTEXT_SUMMARY_MAX_CHARS = 120

export function boundContextSummary(summary: string): string {
  return summary.length > CONTEXT_SUMMARY_MAX_CHARS ? `${summary.slice(0, CONTEXT_SUMMARY_MAX_CHARS - 1)}…` : summary
}

export function freezeMessage(message: Message): Message {
  return deepFreeze(structuredClone(message))
}

export function createMessage(parts: Omit<Message, 'id'>): Message {
  return freezeMessage({ ...parts, id: crypto.randomUUID() })
}

export function createUserMessage(parts: Parts): Message {
  return createMessage({ ...parts, role: 'user' })
}

export function createAssistantMessage({ content, source }: Parts): Message {
  return createMessage({ role: 'assistant', content, source: { ...source, kind: 'model' } })
}

export function createToolResultMessage(result: { callId: string; content: ResultBlock[]; isError: boolean }): Message {
  const { callId, content, isError } = result
  const source = { kind: 'tool' as const, callId }
  return createUserMessage({ source, content: [{ type: 'tool-result', toolCallId: callId, content, isError }] })
}

export function contentHasImage(content: readonly ContentBlock[]): boolean {
  return content.some((block) =>
    block.type === 'tool-result' ? contentHasImage(block.content) : block.type === 'image',
  )
}

/** Gathers the chunks of one reply. */
export class BlockAssembler {
  usage: Usage | undefined
  finish: FinishReason = { kind: 'stop' }
  replayState: unknown
  readonly #blocks = new Map<number, ContentBlock>()

  push(chunk: Chunk): void {
    if (chunk.type === 'usage') this.usage = chunk.usage
    else if (chunk.type === 'finish') Object.assign(this, { finish: chunk.reason, replayState: chunk.replayState })
    else if (chunk.type === 'block-end') this.#blocks.set(chunk.index, chunk.block)
    else if (chunk.type !== 'block-start') this.#blocks.set(chunk.index, extend(this.#blocks.get(chunk.index), chunk))
  }

  /** A reply that ran out of tokens keeps no tool call, since its arguments may be cut short. */
  blocks(): ContentBlock[] {
    return [...this.#blocks.values()].filter(({ type }) => type !== 'tool-call' || this.finish.kind !== 'max-tokens')
  }

  message(source: Message['source'] = { kind: 'plugin' }): Message {
    return createMessage({ role: 'assistant', content: this.blocks(), source })
  }
}

function extend(block: ContentBlock | undefined, delta: Extract<Chunk, { type: `${string}-delta` }>): ContentBlock {
  if (delta.type !== 'tool-call-delta') {
    const text = (block && 'text' in block ? block.text : '') + delta.text
    return { type: delta.type === 'text-delta' ? 'text' : 'reasoning', text }
  }
  const call = block?.type === 'tool-call' ? block : { id: '', name: '', arguments: '' }
  const [id, name] = [delta.id || call.id, delta.name || call.name]
  return { type: 'tool-call', id, name, arguments: call.arguments + delta.argumentsDelta }
}
