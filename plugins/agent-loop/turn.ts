// A turn is steps until the model stops calling tools and nothing new has arrived. A step is one reply and its calls.
import type { Agent, Context, Failure, LoopEvent, Message, StepPosition, TurnEnd } from '../../sdk/index.ts'
import type { Inbox } from './inbox.ts'
import { requestReply } from './reply.ts'

export interface Turn {
  ctx: Context
  agent: Agent
  inbox: Inbox
  turn: number
  signal: AbortSignal
}

type Ending = TurnEnd['reason']

export async function runTurn(setting: Turn): Promise<void> {
  const { ctx, agent, turn, signal } = setting
  const position = { turn, step: 0 }
  agent.session.record([{ type: 'turn/start', data: { turn } }])
  let reason = await runSteps(setting, position).catch((error: unknown): Ending => ({
    kind: 'error',
    failure: failureOf(error),
  }))
  if (signal.aborted) reason = { kind: 'aborted' }
  if (reason.failure) ctx.emit('agent/error', { agent, ...position, error: reason.failure })
  agent.session.record([{ type: 'turn/end', data: { turn, reason } }])
}

async function runSteps(setting: Turn, position: StepPosition): Promise<Ending> {
  const { ctx, agent, inbox, turn, signal } = setting
  const { maxSteps = Infinity } = agent.options
  while (!signal.aborted) {
    if (position.step >= maxSteps) return { kind: 'max-steps' }
    position.step++
    const ending = await runStep(setting, { ...position })
    if (ending && ending.kind !== 'completed') return ending
    if (!ending || inbox.hasStepInput) continue
    // A listener may still steer, and so keep the turn open.
    await ctx.serial('agent/turn-stopping', { agent, turn, signal })
    if (!inbox.hasStepInput) return ending
  }
  return { kind: 'aborted' }
}

/** Gives nothing when the model has tool results to look at. */
async function runStep({ ctx, agent, inbox, signal }: Turn, position: StepPosition): Promise<Ending | undefined> {
  const startsTurn = position.step === 1
  const claimed = inbox.claim({ startsTurn })
  const moment = { agent, ...position, signal }
  const [contexts, decision] = await Promise.all([
    ctx.systemPrompt.prepareStep({ agent, signal }),
    ctx.waterfall('agent/pre-step', { ...moment, messages: claimed }, () => ({ kind: 'enter', messages: claimed })),
  ])
  if (decision.kind === 'reject' || (startsTurn && decision.messages.length === 0)) return { kind: 'rejected' }
  const said = [...inbox.news(contexts), ...decision.messages]
  agent.session.record([{ type: 'step/start', data: position }, ...said.map(userMessage)])

  const { message, usage, finish } = await requestReply(ctx, moment)
  const interrupted = finish.kind === 'aborted' || undefined
  if (message) agent.session.record([{ type: 'assistant/message', data: { ...position, message, usage, interrupted } }])
  if (finish.kind === 'error') return { kind: 'error', failure: finish.failure }
  if (finish.kind === 'aborted' || finish.kind === 'max-tokens') return { kind: finish.kind }

  const calls = message?.content.filter((block) => block.type === 'tool-call') ?? []
  const outcome = calls.length > 0 ? await ctx.tools.runStep({ ...moment, calls }) : undefined
  agent.session.record([{ type: 'step/end', data: position }])
  for (const context of outcome?.contexts ?? []) inbox.add('inject', context)
  return outcome && !outcome.concludesTurn ? undefined : { kind: 'completed' }
}

function userMessage(data: Message): LoopEvent {
  return { type: 'user/message', data }
}

function failureOf(error: unknown): Failure {
  const { message = String(error), code = 'STEP_FAILED' } = Object(error)
  return { message: String(message), code: String(code) }
}
