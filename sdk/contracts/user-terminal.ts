// The user's own shell in a session's sandbox. Unlike the model's `terminals`, it carries the raw stream.
import { Type } from '@sinclair/typebox'
import { method, Name, Signal, type Api } from './define.ts'

const Cells = Type.Integer({ minimum: 1, maximum: 1000 })
export const terminalSize = { cols: Cells, rows: Cells }
export const Keys = Type.String({ maxLength: 1024 * 1024 })

export const userTerminal = {
  /** What the shell prints. The shell, and all that it started, ends when the signal aborts. */
  open: method('stream', 'app:operate', [Type.Object({ id: Name, ...terminalSize }), Signal], Type.String(), {
    patient: true,
  }),
  type: method('async', 'app:operate', [Type.Object({ id: Name, keys: Keys })]),
  resize: method('async', 'app:operate', [Type.Object({ id: Name, ...terminalSize })]),
}
export type UserTerminal = Api<typeof userTerminal>

declare module '../../kernel/index.ts' {
  interface Context {
    userTerminal: UserTerminal
  }
}
