import { Type, type Static } from '@sinclair/typebox'
import type { Context } from '../../kernel/index.ts'
import { Callback, Count, event, Handle, method, Name, Nothing, OneOf, Signal } from './define.ts'
import type { Api, Listeners, ObjectApi } from './define.ts'
import { Route } from './llm.ts'
import { Failure, Message, StepPosition } from './messages.ts'
import { Session } from './sessions.ts'

const Status = OneOf('idle', 'running')

export const AgentOptions = Type.Object({ ...Route.properties, maxSteps: Type.Optional(Count) })
export type AgentOptions = Static<typeof AgentOptions>

export const CancelCause = Type.Object({
  kind: OneOf('user', 'parent', 'hook', 'disposed'),
  reason: Type.Optional(Type.String()),
})
export type CancelCause = Static<typeof CancelCause>

export const agentObject = {
  state: Type.Object({ id: Name, options: AgentOptions, session: Session }),
  methods: {
    status: method('property', 'agents:list', [], Status),
    whenIdle: method('async', 'agents:list', []),
    /** Queues another turn. */
    followup: method('sync', 'agents:drive', [Message]),
    /** Adds input to the next step, starting a turn if none is open. */
    steer: method('sync', 'agents:drive', [Message]),
    /** Adds input to the next step without waking the agent. */
    inject: method('sync', 'agents:drive', [Message]),
    cancel: method('sync', 'agents:drive', [
      CancelCause,
      Type.Optional(Type.Object({ keepInbox: Type.Optional(Type.Boolean()) })),
    ]),
    dispose: method('async', 'agents:create', []),
  },
}
export interface Agent extends ObjectApi<typeof agentObject> {
  /** What is registered through this context applies to this agent alone. It changes scope, never authority. */
  readonly ctx: Context
}
export const Agent = Handle<Agent>('Agent')

export const CreateAgent = Type.Object({
  preset: Type.Optional(Type.String()),
  model: Type.Optional(Type.String()),
  maxSteps: Type.Optional(Count),
  maxTokens: Route.properties.maxTokens,
  /** What the caller will know the new session by, in place of its id. */
  name: Type.Optional(Name),
  /** The id of a stored session to go on with, or the name that the caller gave it. */
  resume: Type.Optional(Type.String()),
})
export type CreateAgent = Static<typeof CreateAgent>

export const Delivery = OneOf('followup', 'steer', 'inject')
export type Delivery = Static<typeof Delivery>

/** The loop's side of an agent. `run` works until the inbox holds nothing that wakes it, or the signal aborts. */
export const AgentFactory = Type.Object({
  deliver: Callback([Agent, Delivery, Message], Nothing, { mode: 'notify' }),
  clearInbox: Callback([Agent], Nothing, { mode: 'notify' }),
  run: Callback([Type.Object({ agent: Agent, lastTurn: Count, signal: Signal })], Nothing, { patient: true }),
})
export type AgentFactory = Static<typeof AgentFactory>

export const agents = {
  get: method('sync', 'agents:list', [Type.String()], Type.Optional(Agent)),
  list: method('sync', 'agents:list', [], Type.Array(Agent)),
  roots: method('sync', 'agents:list', [], Type.Array(Agent)),
  create: method('async', 'agents:create', [CreateAgent], Agent),
  setFactory: method('register', 'agents:loop', [AgentFactory]),
}

const inStep = { agent: Agent, ...StepPosition.properties, signal: Signal }
const fromLoop = { listen: 'conversation:read', dispatch: 'agents:loop' } as const

export const StepDecision = Type.Union([
  Type.Object({ kind: Type.Literal('enter'), messages: Type.Array(Message) }),
  Type.Object({ kind: Type.Literal('reject') }),
])
export type StepDecision = Static<typeof StepDecision>

export const agentEvents = {
  /** The agent waits until the listeners of this and of `agent/session-start` have returned, but not for their promises. */
  'agent/created': event('parallel', { listen: 'agents:list' }, [Type.Object({ agent: Agent })]),
  'agent/disposed': event('emit', { listen: 'agents:list' }, [Type.Object({ agent: Agent })]),
  'agent/status': event('emit', { listen: 'agents:list' }, [Type.Object({ agent: Agent, status: Status })]),
  'agent/session-start': event('parallel', { listen: 'agents:list' }, [
    Type.Object({ agent: Agent, source: OneOf('startup', 'resume', 'clear', 'compact') }),
  ]),
  'agent/error': event('emit', fromLoop, [Type.Object({ agent: Agent, ...StepPosition.properties, error: Failure })]),
  'agent/pre-step': event(
    'waterfall',
    { ...fromLoop, patient: true },
    [Type.Object({ ...inStep, messages: Type.Array(Message) })],
    StepDecision,
  ),
  'agent/request': event('waterfall', fromLoop, [Type.Object(inStep)], Route),
  /** `attempt` counts the requests that this step has made. */
  'agent/request-error': event(
    'waterfall',
    { ...fromLoop, patient: true },
    [Type.Object({ ...inStep, provider: Name, attempt: Count, failure: Failure })],
    Type.Optional(Type.Object({ kind: Type.Literal('retry') })),
  ),
  'agent/turn-stopping': event('serial', { ...fromLoop, listen: 'agents:list', patient: true }, [
    Type.Object({ agent: Agent, turn: Count, signal: Signal }),
  ]),
}

declare module '../../kernel/index.ts' {
  interface Context {
    agents: Api<typeof agents>
  }
  interface Events extends Listeners<typeof agentEvents> {}
}
