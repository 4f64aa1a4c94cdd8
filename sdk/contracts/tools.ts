import { Type, type Static } from '@sinclair/typebox'
import { Agent } from './agents.ts'
import { Callback, Count, event, Json, JsonObject, method, Name, OneOf, Signal } from './define.ts'
import type { Api, Awaitable, Listeners, Off } from './define.ts'
import { Message, ResultBlock, StepPosition, ToolCallBlock, ToolSchema } from './messages.ts'

const Content = Type.Array(ResultBlock)
const Contexts = Type.Optional(Type.Array(Message))

/** One call on its way through the pipeline. */
export const ToolExecution = Type.Object({
  callId: Name,
  rootCallId: Name,
  name: Type.String(),
  arguments: Json,
  agent: Type.Optional(Agent),
  signal: Signal,
})
export type ToolExecution = Static<typeof ToolExecution>

export const ToolResult = Type.Object({
  isError: Type.Boolean(),
  content: Content,
  value: Type.Optional(Json),
  error: Type.Optional(
    Type.Object({
      message: Type.String(),
      info: Type.Optional(Type.Object({ name: Type.String(), code: Type.String() })),
    }),
  ),
  meta: Type.Optional(Json),
  /** What `presentCall` and `presentResult` gave, for the call's card in the web app. */
  view: Type.Optional(JsonObject),
  additionalContexts: Contexts,
  concludesTurn: Type.Optional(Type.Boolean()),
})
export type ToolResult = Static<typeof ToolResult>

/** What a tool's body receives beside its arguments. */
export interface ToolRunContext extends ToolExecution {
  /** The same symbol wherever this plugin meets this call. */
  readonly token: symbol
  /** Adds a message after this step's results. Needs the `prompt:add` permission. */
  deferContext(message: Message): void
  concludeTurn(): void
}

/** A tool as its author writes it. Schemas are JSON Schema; `defineTool` offers a shorter notation. */
export interface ToolDefinition<Args = never, Output = unknown> extends ToolSchema {
  output: {
    schema: Record<string, unknown>
    render(args: Args, value: Output): ResultBlock[]
    presentationMeta?(args: Args, value: Output): unknown
  }
  execute(args: Args, exec: ToolRunContext): Awaitable<Output>
  timeoutMs?: number
  isConcurrencySafe?(args: Args): boolean
  finalizeContent?(exec: ToolExecution, result: ToolResult): ResultBlock[] | undefined
  presentCall?(args: Args): unknown
  presentResult?(args: Args, result: ToolResult): unknown
}

/** A tool as the supervisor holds it. `run` checks the arguments, executes, checks the value and renders it. */
export const HostedTool = Type.Object({
  name: Type.String({ pattern: '^[A-Za-z0-9_-]{1,64}$' }),
  description: Type.String(),
  parameters: JsonObject,
  outputSchema: Type.Optional(JsonObject),
  timeoutMs: Type.Optional(Type.Integer({ minimum: 1, maximum: 2 ** 31 - 1 })),
  run: Callback([ToolExecution], ToolResult, { patient: true }),
  render: Callback([Json, Json], Content),
  isConcurrencySafe: Type.Optional(Callback([Json], Type.Boolean())),
  finalizeContent: Type.Optional(Callback([ToolExecution, ToolResult], Type.Optional(Content))),
})
export type HostedTool = Static<typeof HostedTool>

export const NestedCall = Type.Object({
  ...ToolExecution.properties,
  rootCallId: Type.Optional(Name),
  signal: Type.Optional(Signal),
})
export type NestedCall = Static<typeof NestedCall>

export const StepCalls = Type.Object({
  agent: Agent,
  ...StepPosition.properties,
  calls: Type.Array(ToolCallBlock),
  signal: Signal,
})
export type StepCalls = Static<typeof StepCalls>

export const StepOutcome = Type.Object({ contexts: Type.Array(Message), concludesTurn: Type.Boolean(), failed: Count })
export type StepOutcome = Static<typeof StepOutcome>

export const Restriction = Type.Object({
  allow: Type.Optional(Type.Array(Name)),
  deny: Type.Optional(Type.Array(Name)),
})
export type Restriction = Static<typeof Restriction>

export const tools = {
  register: method('register', 'tools:own', [HostedTool]),
  /** A string denies the call, with that reason. A guard cannot grant. */
  guard: method('register', 'tools:guard', [Callback([ToolExecution], Type.Optional(Type.String()))]),
  restrict: method('register', 'tools:guard', [Restriction]),
  /** These two show others' tools only to a plugin that may read the conversation, or guard or call tools. */
  get: method('sync', 'tools:own', [Type.String(), Type.Optional(Agent)], Type.Optional(ToolSchema)),
  schemas: method('sync', 'tools:own', [Type.Optional(Agent)], Type.Array(ToolSchema)),
  execute: method('async', 'tools:call', [NestedCall], ToolResult),
  /** Logs and runs the calls of one step, and logs exactly one result for each. */
  runStep: method('async', 'agents:loop', [StepCalls], StepOutcome),
}

export const PreDecision = Type.Object({ kind: OneOf('allow', 'ask', 'deny'), reason: Type.Optional(Type.String()) })
export type PreDecision = Static<typeof PreDecision>

export const PostDecision = Type.Object({
  kind: OneOf('accept', 'block'),
  content: Type.Optional(Content),
  value: Type.Optional(Json),
  feedback: Type.Optional(Type.Union([Type.String(), Content])),
  additionalContexts: Contexts,
})
export type PostDecision = Static<typeof PostDecision>

const reading = { listen: 'conversation:read' } as const

export const toolEvents = {
  'tools/pre-execute': event('waterfall', { listen: 'tools:guard' }, [ToolExecution], PreDecision),
  'tools/execute': event('waterfall', reading, [ToolExecution], ToolResult),
  'tools/post-execute': event('waterfall', reading, [ToolExecution, ToolResult], PostDecision),
  'tools/result': event('emit', reading, [ToolExecution, ToolResult]),
  'tools/change': event('emit', { listen: 'tools:own' }, []),
}

export interface Tools extends Omit<Api<typeof tools>, 'register'> {
  register<Args, Output>(definition: ToolDefinition<Args, Output>): Off
}

declare module '../../kernel/index.ts' {
  interface Context {
    tools: Tools
  }
  interface Events extends Listeners<typeof toolEvents> {}
}
