import { latestContexts } from '../../sdk/contexts.ts'
import { createUserMessage, messageTokens } from '../../sdk/index.ts'
import type { Context, HistoryEdit, Message, Route, Session } from '../../sdk/index.ts'
import { changes, isFromUser, plan } from './plan.ts'
import { summarise } from './summarise.ts'

const preface =
  'The earlier part of this conversation was replaced by these notes, to fit the context window. ' +
  'They are a record, not a new request. Read files again before you rely on their contents.\n\n'

/** Less than this is not worth a request: its summary would be as long. */
const smallestSpan = 200
const largestSummary = 4000

export interface Job {
  session: Session
  route: Route
  signal: AbortSignal
  window: number
  /** What the system prompt and the tools take of the window. */
  fixedTokens: number
  /** Summarise even where pruning would be enough. */
  thorough?: boolean
}

/** Estimated tokens of the history before and after, and the messages that it now has. */
export interface Outcome {
  before: number
  after: number
  messages: Message[]
}

export async function readHistory(session: Session): Promise<{ revision: number; history: Message[] }> {
  const { revision, length, messages } = await session.readHistory(0)
  let history = messages
  while (history.length < length) {
    const page = await session.readHistory(history.length)
    if (page.revision !== revision) throw new Error('Another plugin replaced the history meanwhile. Try again.')
    history = history.concat(page.messages)
  }
  return { revision, history }
}

/** Brings the history down to half its size, or to half the room that it has if that is less. It never makes it longer. */
export async function compact(ctx: Context, job: Job): Promise<Outcome> {
  const { session, window } = job
  const { revision, history } = await readHistory(session)
  const before = messageTokens(history)
  const target = Math.min(before, window - job.fixedTokens) / 2
  const { messages: pruned, cut } = plan(history, target)
  let result = { reason: 'prune', messages: pruned, edits: changes(history, pruned) }

  const old = history.slice(0, cut)
  const request = history.findLast(isFromUser)
  // The task in hand stays in the user's own words.
  const task = old.filter((message) => message === request && messageTokens([message]) <= Math.max(target / 4, 100))
  const kept = [...latestContexts(history).filter((message) => old.includes(message)), ...task]
  const needed = job.thorough || messageTokens(pruned) > target
  if (needed && messageTokens(old) - messageTokens(kept) >= smallestSpan) {
    const tokens = Math.min(largestSummary, Math.max(target / 2, smallestSpan))
    const notes = await summarise(ctx, old, {
      route: job.route,
      sessionId: session.id,
      signal: job.signal,
      window,
      tokens,
    })
    const source = { kind: 'plugin', plugin: 'compaction', form: 'summary' } as const
    const head = [...kept, createUserMessage({ content: [{ type: 'text', text: preface + notes }], source })]
    const edits: HistoryEdit[] = [{ start: 0, end: cut, messages: head }, ...changes(history, pruned, cut)]
    const messages = [...head, ...pruned.slice(cut)]
    if (messageTokens(messages) < messageTokens(pruned)) result = { reason: 'summary', messages, edits }
  }

  job.signal.throwIfAborted()
  if (result.edits.length > 0) await session.replaceHistory({ revision, reason: result.reason, edits: result.edits })
  return { before, after: messageTokens(result.messages), messages: result.messages }
}
