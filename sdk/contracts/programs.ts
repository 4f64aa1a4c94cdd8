import { Type, type Static } from '@sinclair/typebox'
import { Agent } from './agents.ts'
import { Callback, Json, JsonObject, method, Name, Signal, type Api } from './define.ts'
import { Message, ToolSchema } from './messages.ts'

/** `code` is the body of an async TypeScript function. The rest names the tool call that runs it. */
export const Program = Type.Object({
  code: Type.String(),
  callId: Name,
  rootCallId: Name,
  agent: Agent,
  signal: Signal,
})
export type Program = Static<typeof Program>

export const ProgramOutcome = Type.Object({
  logs: Type.Array(Type.String()),
  result: Type.Optional(Json),
  error: Type.Optional(Type.String()),
  /** What its calls had for the model beside their values, such as images. */
  contexts: Type.Array(Message),
  concludesTurn: Type.Boolean(),
})
export type ProgramOutcome = Static<typeof ProgramOutcome>

export const TypedTool = Type.Object({ ...ToolSchema.properties, outputSchema: Type.Optional(JsonObject) })
export type TypedTool = Static<typeof TypedTool>

export const programs = {
  /** Shows the session's model `run_code` alone. `text` gives the prompt section for the tools that it can call. */
  present: method('register', 'code:run', [Callback([Type.Array(TypedTool)], Type.String())]),
  run: method('async', 'code:run', [Program], ProgramOutcome, { patient: true }),
}

declare module '../../kernel/index.ts' {
  interface Context {
    programs: Api<typeof programs>
  }
}
