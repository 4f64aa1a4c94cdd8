import { Type, type Static } from '@sinclair/typebox'
import { Agent } from './agents.ts'
import { Callback, Count, method, Name, OneOf, Signal, type Api } from './define.ts'
import { ResultBlock } from './messages.ts'

export const CommandDescriptor = Type.Object({
  name: Type.String({ pattern: '^[a-z][a-z0-9_-]{0,63}$' }),
  description: Type.String({ maxLength: 2000 }),
  input: Type.Optional(Type.Object({ hint: Type.String({ maxLength: 2000 }), images: Type.Optional(Type.Boolean()) })),
})
export type CommandDescriptor = Static<typeof CommandDescriptor>

/** `rawInput` is all that follows the command's name, the separating space included. */
export const CommandInvocation = Type.Object({
  commandId: Name,
  agent: Agent,
  rawInput: Type.String(),
  attachments: Type.Array(ResultBlock),
  signal: Signal,
})
export type CommandInvocation = Static<typeof CommandInvocation>

/** `text` is for the user. The model never sees it. */
export const CommandResult = Type.Object({
  kind: OneOf('success', 'error'),
  text: Type.Optional(Type.String({ maxLength: 1024 * 1024 })),
  sourceEventSeq: Type.Optional(Count),
})
export type CommandResult = Static<typeof CommandResult>

export const CommandDefinition = Type.Object({
  ...CommandDescriptor.properties,
  /** False keeps what the user typed after the name out of the log. */
  recordInput: Type.Optional(Type.Boolean()),
  /** It gives way to any other command of its name, as one from a project's file must. */
  fallback: Type.Optional(Type.Boolean()),
  /** A Markdown file defines it. A third party's command then takes its place only with `services:reserved`. */
  fromFile: Type.Optional(Type.Boolean()),
  handler: Callback([CommandInvocation], CommandResult, { patient: true }),
})
export type CommandDefinition = Static<typeof CommandDefinition>

export const commands = {
  register: method('register', 'tools:own', [CommandDefinition]),
  list: method('sync', 'agents:drive', [Agent], Type.Array(CommandDescriptor)),
  /** Gives undefined when the line is not a registered command. A handler that throws gives an `error` result. */
  run: method('async', 'agents:drive', [Agent, Type.String(), Type.Optional(Signal)], Type.Optional(CommandResult)),
}

declare module '../../kernel/index.ts' {
  interface Context {
    commands: Api<typeof commands>
  }
}
