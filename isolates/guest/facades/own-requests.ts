// A plugin that both makes and intercepts model requests tells its own by identity, and a copy would make it recurse.
import type { Chunk, ModelRequest } from '../../../sdk/contracts/llm.ts'

const underWay = new Set<{ made: ModelRequest; sent: ModelRequest }>()

function keyOf({ provider, model, system, purpose, messages }: ModelRequest): string {
  return JSON.stringify([provider, model, system, purpose, messages.map(({ id }) => id)])
}

export async function* remembering(
  made: ModelRequest,
  sent: ModelRequest,
  chunks: AsyncIterable<Chunk>,
): AsyncGenerator<Chunk> {
  const request = { made, sent }
  underWay.add(request)
  try {
    yield* chunks
  } finally {
    underWay.delete(request)
  }
}

/** The object that this cell passed to `llm.stream`, if `heard` is a copy of one. */
export function asMade(heard: ModelRequest): ModelRequest {
  if (underWay.size === 0) return heard
  const key = keyOf(heard)
  return [...underWay].findLast(({ sent }) => keyOf(sent) === key)?.made ?? heard
}
