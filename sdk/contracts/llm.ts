import { Type, type Static } from '@sinclair/typebox'
import {
  Callback,
  Count,
  event,
  History,
  Json,
  JsonObject,
  method,
  Name,
  OneOf,
  Signal,
  StreamCallback,
} from './define.ts'
import type { Api, Listeners } from './define.ts'
import { ContentBlock, Failure, Message, StepPosition, ToolCallBlock, ToolSchema, Usage } from './messages.ts'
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
  tools: Type.Optional(History(ToolSchema)),
  signal: Type.Optional(Signal),
}

export const ModelRequest = Type.Object({
  ...requestFields,
  messages: History(Message),
  sessionId: Type.Optional(Type.String()),
  purpose: Type.Optional(Type.String()),
  /** Set by the supervisor for the listeners of `llm/stream`, when the agent loop makes the request. */
  isStep: Type.Optional(Type.Boolean()),
  /** Set by the supervisor, from the adapter's own `resolveModel`. */
  dialect: Type.Optional(JsonObject),
})
export type ModelRequest = Static<typeof ModelRequest>

/**
 * A request whose messages are the session's history. Its prompt and tools are by default those of the latest
 * `systemPrompt.prepareStep`, so that none of the three has to cross to the agent loop.
 */
export const StepRequest = Type.Object({ ...requestFields, ...StepPosition.properties, session: Session })
export type StepRequest = Static<typeof StepRequest>

const modelFields = {
  provider: Name,
  id: Type.String(),
  name: Type.String(),
  description: Type.Optional(Type.String()),
  inputModalities: Type.Optional(Type.Array(Type.String())),
}

export const ModelInfo = Type.Object(modelFields)
export type ModelInfo = Static<typeof ModelInfo>

export const ResolvedModel = Type.Object({
  ...modelFields,
  context: Type.Optional(Type.Object({ contextWindow: Count })),
  defaultMaxTokens: Type.Optional(Type.Integer({ minimum: 1 })),
  reasoning: Type.Optional(Type.Object({ efforts: Type.Array(Json), defaultEffort: Type.Optional(Type.String()) })),
  /** The adapter's settings that shape a request's body. They are logged, and come back with each request. */
  dialect: Type.Optional(JsonObject),
})
export type ResolvedModel = Static<typeof ResolvedModel>

export const RetryPolicy = Type.Object({
  /** `always` retries every failure, without end. */
  mode: Type.Optional(OneOf('normal', 'always')),
  maxRetries: Type.Optional(Count),
  retryableCodes: Type.Optional(Type.Array(Type.String())),
  initialDelayMs: Type.Optional(Type.Number({ minimum: 0 })),
  maxDelayMs: Type.Optional(Type.Number({ minimum: 0 })),
  jitterRatio: Type.Optional(Type.Number({ minimum: 0, maximum: 1 })),
})
export type RetryPolicy = Static<typeof RetryPolicy>

export const ProviderInfo = Type.Object({ id: Name, name: Name, retryPolicy: Type.Optional(RetryPolicy) })
export type ProviderInfo = Static<typeof ProviderInfo>

/** What `route` needs to know. Only a built-in's provider is ever chosen without being named. */
export const ProviderStatus = Type.Object({
  /** Why it cannot be used now, with the remedy. */
  problem: Type.Optional(Type.String()),
  /** The user has done nothing to set it up, so another provider may be chosen in its place. */
  unused: Type.Optional(Type.Boolean()),
  defaultModel: Type.Optional(Type.String()),
  /** How the names of its models start. Without this, any name may be one of them. */
  modelPrefixes: Type.Optional(Type.Array(Type.String())),
})
export type ProviderStatus = Static<typeof ProviderStatus>

/** An adapter may pass on a call with a missing id: the supervisor gives it one. */
const AdapterChunk = Type.Unsafe<Chunk>(
  Type.Union([
    Chunk,
    Type.Object({
      type: Type.Literal('block-end'),
      index: Count,
      block: Type.Object({ ...ToolCallBlock.properties, id: Type.String() }),
    }),
  ]),
)

export const Adapter = Type.Object({
  stream: StreamCallback([ModelRequest], AdapterChunk),
  listModels: Type.Optional(Callback([Name], Type.Array(ModelInfo))),
  /** Asked once for each model, for as long as the adapter is registered. */
  resolveModel: Type.Optional(Callback([Name, Type.String()], ResolvedModel)),
  providerStatus: Type.Optional(Callback([Name], ProviderStatus)),
  providers: Type.Optional(Type.Array(ProviderInfo)),
})
export type Adapter = Static<typeof Adapter>

/** Everything in a request but its messages. The data of a `request/header` event. */
export interface RequestHeader {
  route: Route
  dialect?: Record<string, unknown>
  system?: string
  tools?: readonly ToolSchema[]
}

/** The data of a `request/sent` event. What it leaves out is as in the latest `request/header`. */
export interface RequestSent extends Partial<StepPosition> {
  purpose?: string
  /** The plugin that made an auxiliary request. */
  caller?: string
  /** Where this request differs from the header; null stands for a part that it lacks. */
  header?: { [Part in keyof RequestHeader]?: RequestHeader[Part] | null }
  /** A pair is a range of the session's history as it was then; anything else is the message itself. */
  messages: ([start: number, end: number] | Message)[]
}

/** The data of an `assistant/chunk` event. */
export interface AssistantChunk extends StepPosition {
  chunk: Chunk
}

/** The data of an `llm/retry` event. `attempt` counts the requests that have failed in this step. */
export interface LlmRetry {
  attempt: number
  delayMs: number
  failure: Failure
}

/** Both streams always end with one `finish` chunk; a failure is a finish, not a throw. */
export const llm = {
  stream: method('stream', 'llm:stream', [ModelRequest], Chunk, { patient: true }),
  streamStep: method('stream', 'agents:loop', [StepRequest], Chunk, { patient: true }),
  /** The route for `[provider/]model` as a user writes it, or for the default model. */
  route: method('async', 'llm:stream', [Type.Optional(Type.String())], Route),
  /** Without `llm:stream`, a third party sees only its own. */
  listProviders: method('sync', 'basic', [], Type.Array(ProviderInfo)),
  listModels: method('async', 'llm:stream', [Name], Type.Array(ModelInfo)),
  resolveModel: method('async', 'llm:stream', [Name, Type.String()], ResolvedModel),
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
