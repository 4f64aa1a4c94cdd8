import { Type, type Static } from '@sinclair/typebox'
import { CreateAgent } from './agents.ts'
import { Count, method } from './define.ts'
import type { Api } from './define.ts'

export const Invocation = Type.Object({ task: Type.String(), agent: CreateAgent, json: Type.Boolean() })
export type Invocation = Static<typeof Invocation>

/** The process that `cordon run` started. The supervisor strips terminal escapes from whatever is written. */
export const commandLine = {
  /** Resolves once every plugin has started, so that no task runs ahead of a guard. */
  invocation: method('async', 'terminal', [], Invocation),
  print: method('notify', 'terminal', [Type.String()]),
  progress: method('notify', 'terminal', [Type.String()]),
  exit: method('notify', 'terminal', [Count, Type.Optional(Type.String())]),
}

declare module '../../kernel/index.ts' {
  interface Context {
    commandLine: Api<typeof commandLine>
  }
}
