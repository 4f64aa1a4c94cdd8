import { Type, type Static } from '@sinclair/typebox'
import { Count, event, Handle, Json, method, Name, Nothing, OneOf, Signal } from './define.ts'
import type { Api, Listeners, ObjectApi } from './define.ts'
import { Failure, Message, StepPosition, Usage } from './messages.ts'

export const SessionHeader = Type.Object({
  version: Count,
  id: Name,
  createdAt: Count,
  cwd: Type.String(),
  agentPreset: Type.String(),
  sandbox: Type.String(),
  parentSession: Type.Optional(Type.String()),
  seedLength: Type.Optional(Count),
  origin: Type.Optional(Type.String()),
  delegationDepth: Type.Optional(Count),
  /** The plugin that started the session, and its name for it. Only the log has this. */
  named: Type.Optional(Type.Object({ by: Type.String(), name: Name })),
})
export type SessionHeader = Static<typeof SessionHeader>

/** `source` names the plugin that added the event; the supervisor stamps it. */
export const SessionEvent = Type.Object({
  seq: Count,
  time: Count,
  type: Name,
  data: Json,
  source: Type.Optional(Type.String()),
  ignorable: Type.Optional(Type.Boolean()),
})
export type SessionEvent = Static<typeof SessionEvent>

export const TurnEnd = Type.Object({
  turn: Count,
  reason: Type.Object({
    kind: OneOf('completed', 'aborted', 'rejected', 'error', 'max-tokens', 'max-steps', 'interrupted'),
    failure: Type.Optional(Failure),
  }),
})
export type TurnEnd = Static<typeof TurnEnd>

export const AssistantMessage = Type.Object({
  ...StepPosition.properties,
  message: Message,
  usage: Type.Optional(Usage),
  interrupted: Type.Optional(Type.Boolean()),
})
export type AssistantMessage = Static<typeof AssistantMessage>

/** What the agent loop writes. Requests, chunks, tool calls and results are written by the supervisor as they pass. */
export const LoopEvent = Type.Union([
  Type.Object({ type: Type.Literal('turn/start'), data: Type.Object({ turn: Count }) }),
  Type.Object({ type: Type.Literal('turn/end'), data: TurnEnd }),
  Type.Object({ type: OneOf('step/start', 'step/end'), data: StepPosition }),
  Type.Object({ type: Type.Literal('user/message'), data: Message }),
  Type.Object({ type: Type.Literal('assistant/message'), data: AssistantMessage }),
])
export type LoopEvent = Static<typeof LoopEvent>

/** Puts `messages` in place of the history's messages from `start` up to, but not including, `end`. */
export const HistoryEdit = Type.Object({ start: Count, end: Count, messages: Type.Array(Message) })
export type HistoryEdit = Static<typeof HistoryEdit>

/** `revision` is the one that `readHistory` gave; `reason` is for people who read the log. */
export const Replacement = Type.Object({ revision: Count, reason: Name, edits: Type.Array(HistoryEdit) })
export type Replacement = Static<typeof Replacement>

export const HistoryPage = Type.Object({ revision: Count, length: Count, messages: Type.Array(Message) })

export const sessionObject = {
  state: Type.Object({ id: Name, header: SessionHeader }),
  methods: {
    seq: method('property', 'agents:list', [], Count),
    events: method('property', 'conversation:read', [], Type.Array(SessionEvent)),
    deriveMessages: method('sync', 'conversation:read', [], Type.Array(Message)),
    /** The events from this `seq` on, about a megabyte at a time. */
    eventsFrom: method('sync', 'conversation:read', [Count], Type.Array(SessionEvent)),
    /** The messages from this index on, about a megabyte at a time. `length` counts them all. */
    readHistory: method('async', 'conversation:read', [Count], HistoryPage),
    /** The latest message of each prompt context that the history holds. */
    readContexts: method('async', 'conversation:read', [], Type.Array(Message)),
    /** Changes what the model sees from now on. The log keeps the originals. */
    replaceHistory: method('async', 'rewrite', [Replacement]),
    /** Adds an event of the plugin's own, which readers may ignore and the model never sees. */
    append: method('sync', 'session:annotate', [Name, Json], SessionEvent),
    record: method('notify', 'agents:loop', [Type.Array(LoopEvent)]),
  },
}
export interface Session extends ObjectApi<typeof sessionObject> {}
export const Session = Handle<Session>('Session')

export const sessions = {
  get: method('sync', 'agents:list', [Type.String()], Type.Optional(Session)),
  list: method('sync', 'agents:list', [], Type.Array(Session)),
  flush: method('async', 'session:annotate', [Session], Nothing),
}

/** `tokens` is the size of a whole request; `fixedTokens` is the part of it that the system prompt and tools take. */
export const ContextSize = Type.Object({ tokens: Count, fixedTokens: Count })
export type ContextSize = Static<typeof ContextSize>

export const sessionEvents = {
  /** Comes before each request of a step, which waits for the listeners. One that throws fails the request. */
  'session/context': event('serial', { listen: 'rewrite', patient: true }, [
    Type.Object({
      session: Session,
      route: Type.Object({ provider: Name, model: Type.String(), maxTokens: Type.Optional(Count) }),
      signal: Signal,
      ...ContextSize.properties,
    }),
  ]),
  'session/created': event('emit', { listen: 'agents:list' }, [Session]),
  'session/disposed': event('emit', { listen: 'agents:list' }, [Session]),
  'session/event': event('emit', { listen: 'conversation:read' }, [Session, SessionEvent]),
}

declare module '../../kernel/index.ts' {
  interface Context {
    sessions: Api<typeof sessions>
  }
  interface Events extends Listeners<typeof sessionEvents> {}
}
