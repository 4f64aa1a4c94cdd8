// A model that says what another one said, in the same order, whatever it is asked.
import type { Chunk, ContentBlock, Context, ModelRequest } from '../../sdk/index.ts'

export const inject = ['llm']

export function apply(ctx: Context, config?: { replies?: ContentBlock[][] }): void {
  const replies = config?.replies
  if (!Array.isArray(replies) || !replies.every(Array.isArray)) {
    throw new TypeError('replies must be a list of replies, each a list of content blocks. Use --model replay:FILE.')
  }
  /** Counted here and not in the history, which compaction shortens. Each session starts from the first reply. */
  const positions = new Map<string | undefined, number>()

  ctx.llm.registerAdapter(['replay'], {
    async *stream({ sessionId, purpose }: ModelRequest) {
      if (purpose) return yield failure(`A replay holds no answer to a request for "${purpose}". Use a real model.`)
      const position = positions.get(sessionId) ?? 0
      const reply = replies[position]
      if (!reply)
        return yield failure(`The replay has no more than ${replies.length} replies. Record a longer session.`)
      positions.set(sessionId, position + 1)
      yield* reply.flatMap(chunksOf)
      yield { type: 'finish', reason: { kind: 'stop' } }
    },
  })
}

function chunksOf(block: ContentBlock, index: number): Chunk[] {
  const chunks: Chunk[] = [{ type: 'block-start', index, blockType: block.type }]
  if (block.type === 'tool-call') {
    chunks.push({ type: 'tool-call-delta', index, id: block.id, name: block.name, argumentsDelta: block.arguments })
  } else if ('text' in block) chunks.push({ type: `${block.type}-delta`, index, text: block.text })
  return [...chunks, { type: 'block-end', index, block }]
}

function failure(message: string): Chunk {
  return { type: 'finish', reason: { kind: 'error', failure: { code: 'REPLAY_EXHAUSTED', message } } }
}
