// Asks the model for one step's reply, again for as long as a listener says to retry.
import type { Agent, Chunk, ContentBlock, Context, FinishReason } from '../../sdk/index.ts'
import type { Message, Route, StepPosition, Usage } from '../../sdk/index.ts'

export interface Reply {
  /** Absent when the request failed, or ended before the model had said anything. */
  message?: Message
  usage?: Usage
  finish: FinishReason
}

type Moment = StepPosition & { agent: Agent; signal: AbortSignal }

export async function requestReply(ctx: Context, moment: Moment): Promise<Reply> {
  const { agent, ...step } = moment
  const { maxSteps: _, ...chosen } = agent.options
  for (let attempt = 1; ; attempt++) {
    const route = await ctx.waterfall('agent/request', moment, () => chosen)
    const request = { ...route, ...step, session: agent.session }
    const reply = await collect(ctx.llm.streamStep(request), route)
    const { kind, failure } = reply.finish
    if (kind !== 'error' || !failure) return reply
    const problem = { ...moment, provider: route.provider, attempt, failure }
    if (!(await ctx.waterfall('agent/request-error', problem, () => undefined))) return reply
  }
}

/** The supervisor ends every block and the stream itself, so the deltas in between can be passed over. */
async function collect(chunks: AsyncIterable<Chunk>, { provider, model }: Route): Promise<Reply> {
  const blocks = new Map<number, ContentBlock>()
  let usage: Usage | undefined
  for await (const chunk of chunks) {
    if (chunk.type === 'block-end') blocks.set(chunk.index, chunk.block)
    else if (chunk.type === 'usage') usage = chunk.usage
    else if (chunk.type === 'finish') {
      const { reason: finish, replayState } = chunk
      if (finish.kind === 'error' || blocks.size === 0) return { finish }
      const content = [...blocks].sort(([a], [b]) => a - b).map(([, block]) => block)
      const source = { kind: 'model', provider, model, replayState } as const
      return { message: { id: crypto.randomUUID(), role: 'assistant', content, source }, usage, finish }
    }
  }
  throw new Error("The model's reply has no end")
}
