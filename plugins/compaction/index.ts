// Keeps the conversation inside the model's window: before a request that comes near it, after one that the server
// refused, and on /compact. An ordinary step costs one small event; the history is read only to compact it.
import { LlmError, messageTokens } from '../../sdk/index.ts'
import type { Context, ContextSize, Route, Session } from '../../sdk/index.ts'
import { compact, readHistory, type Outcome } from './compact.ts'

export const name = 'compaction'
export const inject = ['llm', 'sessions', 'commands']

/** The share of the window at which compaction starts unasked. */
const threshold = 0.8
/** Each attempt at least aims to halve the history. */
const attemptsPerStep = 4
/** For /compact with a model whose window is unknown. A request that overflows is halved. */
const assumedWindow = 32_000

interface Known extends ContextSize {
  route: Route
  window?: number
  /** After a fruitless attempt, the size to wait for before another. */
  patience?: number
}

function doesNotFit({ route, window, fixedTokens }: Known, messages: Outcome['messages']): LlmError {
  const last = messageTokens(messages.slice(-1))
  const parts = [
    { what: 'the system prompt and the tools', tokens: fixedTokens, remedy: 'a preset with fewer tools' },
    { what: 'the last message', tokens: last, remedy: 'a shorter message' },
    { what: 'the rest of the conversation', tokens: messageTokens(messages) - last, remedy: 'a new session' },
  ].sort((a, b) => b.tokens - a.tokens)
  const sizes = parts.flatMap(({ what, tokens }) => (tokens > 0 ? `${tokens} for ${what}` : [])).join(', ')
  const limit = `the context window of ${route.model}${window ? ` (${window} tokens)` : ''}`
  const remedy = `Use ${parts[0]!.remedy}, or a model with a larger window.`
  const message = `The request does not fit ${limit}, and compaction cannot make it. Estimated tokens: ${sizes}. ${remedy}`
  return new LlmError(message, 'COMPACTION_FAILED')
}

export function apply(ctx: Context): void {
  const sessions = new WeakMap<Session, Known>()
  const attempts = new WeakMap<Session, { step: string; count: number }>()

  async function windowOf({ provider, model }: Route): Promise<number | undefined> {
    return (await ctx.llm.resolveModel(provider, model)).context?.contextWindow
  }

  ctx.on('session/context', async ({ session, route, tokens, fixedTokens, signal }) => {
    const earlier = sessions.get(session)
    const sameModel = earlier?.route.provider === route.provider && earlier.route.model === route.model
    const known: Known = { ...(sameModel ? earlier : { window: await windowOf(route) }), route, tokens, fixedTokens }
    sessions.set(session, known)
    const { window, patience = 0 } = known
    if (!window || tokens <= Math.max(window * threshold, Math.min(patience, window))) return
    if (fixedTokens >= window) throw doesNotFit(known, [])

    const outcome = await compact(ctx, { session, route, signal, window, fixedTokens }).catch((error: unknown) => {
      if (tokens > window || signal.aborted) throw error
      ctx.logger.warn(`Going on without compaction for now. ${(error as Error).message}`)
    })
    const progressed = outcome && outcome.after < outcome.before
    if (progressed) known.tokens = fixedTokens + outcome.after
    // Sending it anyway would let a server that truncates drop part of it unseen.
    if (outcome && fixedTokens + outcome.after > window) throw doesNotFit(known, outcome.messages)
    known.patience = known.tokens > window * threshold ? known.tokens + window * 0.05 : 0
  })

  ctx.on('agent/request-error', async ({ agent: { session }, turn, step, failure, signal }, next) => {
    const decision = await next()
    const known = sessions.get(session)
    if (decision || failure.code !== 'CONTEXT_OVERFLOW' || !known) return decision
    const last = attempts.get(session)
    const attempt = { step: `${turn}.${step}`, count: last?.step === `${turn}.${step}` ? last.count + 1 : 1 }
    attempts.set(session, attempt)
    known.window = failure.contextWindow || known.window
    const hopeless = attempt.count > attemptsPerStep || known.fixedTokens >= (known.window ?? Infinity)
    if (hopeless) throw doesNotFit(known, (await readHistory(session)).history)

    // Whatever the model's window is said to be, it is smaller than what was just refused.
    const window = Math.min(known.window ?? Infinity, known.tokens)
    const outcome = await compact(ctx, { session, route: known.route, signal, window, fixedTokens: known.fixedTokens })
    if (outcome.after >= outcome.before) throw doesNotFit(known, outcome.messages)
    return { kind: 'retry' as const }
  })

  ctx.commands.register({
    name: 'compact',
    description: 'Replace the older part of the conversation with a summary',
    async handler({ agent, signal }) {
      if (agent.status !== 'idle') return { kind: 'error', text: 'The agent is working. Run /compact when it is idle.' }
      const { session } = agent
      const { route = agent.options, fixedTokens = 0 } = sessions.get(session) ?? {}
      const window = (await windowOf(route)) ?? assumedWindow
      const { before, after } = await compact(ctx, { session, route, signal, window, fixedTokens, thorough: true })
      if (after >= before) return { kind: 'success', text: 'There is nothing to compact yet.' }
      return { kind: 'success', text: `Compacted the conversation from about ${before} to about ${after} tokens.` }
    },
  })
}
