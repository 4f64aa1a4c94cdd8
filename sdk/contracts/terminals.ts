import { Type, type Static } from '@sinclair/typebox'
import { Count, method, Name, OneOf, Signal } from './define.ts'
import type { Api } from './define.ts'
import { Milliseconds, ProcessOutcome } from './subprocess.ts'

const Text = Type.String()

export const TerminalStatus = Type.Union([
  Type.Object({ kind: Type.Literal('running') }),
  Type.Object({ kind: Type.Literal('exited'), ...ProcessOutcome.properties }),
])
export type TerminalStatus = Static<typeof TerminalStatus>

export const TerminalInfo = Type.Object({
  sessionId: Name,
  name: Type.Optional(Text),
  type: Text,
  pid: Count,
  status: TerminalStatus,
})
export type TerminalInfo = Static<typeof TerminalInfo>

export const TerminalInput = Type.Object({
  text: Text,
  /** Press Enter after the text. */
  submit: Type.Boolean(),
  /** The longest wait for the program to be ready again. It runs on afterwards. */
  timeoutMs: Type.Optional(Milliseconds),
})
export type TerminalInput = Static<typeof TerminalInput>

/** `viewport` is the whole screen of a full-screen program, and otherwise the lines since the input. */
export const TerminalReply = Type.Object({
  viewport: Text,
  waitReason: OneOf('stdin_read', 'inferred_idle', 'timeout', 'session_exit'),
  sessionStatus: TerminalStatus,
  truncated: Type.Boolean(),
})
export type TerminalReply = Static<typeof TerminalReply>

/** `offset` counts back from the newest line. */
export const TerminalRange = Type.Object({ offset: Type.Optional(Count), count: Type.Optional(Count) })
export type TerminalRange = Static<typeof TerminalRange>

/** `lineBegin` and `lineEnd` count back from the newest line too, and `lineEnd` is the next page's offset. */
export const TerminalPage = Type.Object({
  text: Text,
  totalLines: Count,
  lineBegin: Count,
  lineEnd: Count,
  truncated: Type.Boolean(),
})
export type TerminalPage = Static<typeof TerminalPage>

export const TerminalSignal = OneOf('SIGINT', 'SIGTERM', 'SIGKILL', 'SIGTSTP', 'SIGHUP')
export type TerminalSignal = Static<typeof TerminalSignal>

const signal = Type.Optional(Signal)
const patient = { patient: true }

export const terminals = {
  /** `motd` is what the terminal showed as it started. */
  spawn: method(
    'async',
    'shell',
    [Type.Object({ type: Text, name: Type.Optional(Text), cwd: Type.Optional(Text) }), signal],
    Type.Object({ ...TerminalInfo.properties, motd: Text }),
    patient,
  ),
  /** Types, and waits for the program. An abort interrupts the program, as Ctrl-C does. */
  send: method('async', 'shell', [Text, TerminalInput, signal], TerminalReply, patient),
  read: method('async', 'shell', [Text, TerminalRange, signal], TerminalPage),
  /** Signals the process group in the foreground. */
  signal: method('async', 'shell', [Text, TerminalSignal, signal], Type.Object({ targetPgid: Count })),
  /** Answers once everything that the terminal started has gone. */
  kill: method('async', 'shell', [Text, signal]),
  list: method('async', 'shell', [signal], Type.Array(TerminalInfo)),
}

export type Terminals = Api<typeof terminals>

declare module '../../kernel/index.ts' {
  interface Context {
    terminals: Terminals
  }
}
