import { Type, type Static } from '@sinclair/typebox'
import { Agent } from './agents.ts'
import { Callback, method, Nothing } from './define.ts'
import type { Api } from './define.ts'

/** The task starts once `begin` has returned, and `end` comes after its last event. */
export const Reporter = Type.Object({ begin: Callback([Agent], Nothing), end: Callback([], Nothing) })
export type Reporter = Static<typeof Reporter>

/** The process that `cordon run` started. The supervisor strips terminal escapes from whatever is written. */
export const commandLine = {
  report: method('register', 'terminal', [Reporter]),
  /** Writes to standard error. */
  progress: method('notify', 'terminal', [Type.String()]),
}

declare module '../../kernel/index.ts' {
  interface Context {
    commandLine: Api<typeof commandLine>
  }
}
