import type { Chunk, ModelRequest } from '../../sdk/contracts/llm.ts'
import type { Usage } from '../../sdk/contracts/messages.ts'
import type { TaskUsage } from './summary.ts'

const charactersPerToken = 4

/** Counts what a task's requests use, against a budget of input and output tokens together. */
export class Meter {
  readonly usage: TaskUsage = { requests: 0, unreportedRequests: 0, inputTokens: 0, cachedTokens: 0, outputTokens: 0 }
  readonly #budget: number
  /** Stands in for counts that a server did not give, which would otherwise make the budget endless. */
  #estimated = 0

  constructor(budget: number = Infinity) {
    this.#budget = budget
  }

  get isSpent(): boolean {
    return this.usage.inputTokens + this.usage.outputTokens + this.#estimated >= this.#budget
  }

  async *count(request: ModelRequest, chunks: AsyncIterable<Chunk>): AsyncGenerator<Chunk> {
    let reported: Usage | undefined
    let characters = 0
    this.usage.requests++
    try {
      for await (const chunk of chunks) {
        if (chunk.type === 'usage') reported = chunk.usage
        else if (chunk.type === 'tool-call-delta') characters += chunk.argumentsDelta.length
        else if ('text' in chunk) characters += chunk.text.length
        yield chunk
      }
    } finally {
      if (reported) this.#add(reported)
      else this.#estimate(request, characters)
    }
  }

  #add({ inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 }: Usage): void {
    this.usage.inputTokens += inputTokens + cacheReadTokens + cacheWriteTokens
    this.usage.cachedTokens += cacheReadTokens
    this.usage.outputTokens += outputTokens
  }

  #estimate({ system, tools, messages }: ModelRequest, replyCharacters: number): void {
    this.usage.unreportedRequests++
    // A request that failed before any reply is not charged for.
    if (this.#budget === Infinity || replyCharacters === 0) return
    this.#estimated += (JSON.stringify([system, tools, messages]).length + replyCharacters) / charactersPerToken
  }
}
