import { Type, type Static } from '@sinclair/typebox'
import { Count, event, History, Json, method, Name, OneOf, Signal, StreamCallback } from './define.ts'
import type { Api, Listeners } from './define.ts'
import { ContentBlock, Failure, Message, StepPosition, ToolSchema, Usage } from './messages.ts'
import { Session } from './sessions.ts'

export const FinishReason = Type.Object({
  kind: OneOf('stop', 'tool-calls', 'max-tokens', 'aborted', 'error'),
  failure: Type.Optional(Failure),
})
export type FinishReason = Static<typeof FinishReason>

export const Chunk = Type.Union([
  Type.Object({ type: OneOf('text-delta', 'reasoning-delta'), index: Count, text: Type.String() }),
  Type.Object({ type: Type.Literal('block-start'), index: Count, blockType: Type.String() }),
  Type.Object({
    type: Type.Literal('tool-call-delta'),
    index: Count,
    id: Type.String(),
    name: Type.Optional(Type.String()),
    argumentsDelta: Type.String(),
  }),
  Type.Object({ type: Type.Literal('block-end'), index: Count, block: ContentBlock }),
  Type.Object({ type: Type.Literal('usage'), usage: Usage }),
  Type.Object({ type: Type.Literal('finish'), reason: FinishReason, replayState: Type.Optional(Json) }),
])
export type Chunk = Static<typeof Chunk>

/** Which model answers, and how. */
export const Route = Type.Object({
  provider: Name,
  model: Type.String({ minLength: 1 }),
  reasoningEffort: Type.Optional(Type.String()),
  temperature: Type.Optional(Type.Number()),
  maxTokens: Type.Optional(Type.Integer({ minimum: 1 })),
  stop: Type.Optional(Type.Array(Type.String())),
})
export type Route = Static<typeof Route>

const requestFields = {
  ...Route.properties,
  system: Type.Optional(Type.String()),
  tools: Type.Optional(Type.Array(ToolSchema)),
  signal: Type.Optional(Signal),
}

export const ModelRequest = Type.Object({
  ...requestFields,
  messages: History(Message),
  sessionId: Type.Optional(Type.String()),
  purpose: Type.Optional(Type.String()),
})
export type ModelRequest = Static<typeof ModelRequest>

/** A request whose messages are the session's history, which therefore never crosses to the agent loop. */
export const StepRequest = Type.Object({ ...requestFields, ...StepPosition.properties, session: Session })
export type StepRequest = Static<typeof StepRequest>

export const Adapter = Type.Object({ stream: StreamCallback([ModelRequest], Chunk) })
export type Adapter = Static<typeof Adapter>

/** Both streams always end with one `finish` chunk; a failure is a finish, not a throw. */
export const llm = {
  stream: method('stream', 'llm:stream', [ModelRequest], Chunk),
  streamStep: method('stream', 'agents:loop', [StepRequest], Chunk),
  /** The route for `[provider/]model` as a user writes it, or for the default model. */
  route: method('async', 'basic', [Type.Optional(Type.String())], Route),
  registerAdapter: method('register', 'llm:provide', [Type.Array(Name), Adapter]),
}

export const llmEvents = {
  'llm/stream': event('stream-waterfall', { listen: 'rewrite' }, [ModelRequest], Chunk),
}

declare module '../../kernel/index.ts' {
  interface Context {
    llm: Api<typeof llm>
  }
  interface Events extends Listeners<typeof llmEvents> {}
}
