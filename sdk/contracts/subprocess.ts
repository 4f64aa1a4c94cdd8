import { Type, type Static } from '@sinclair/typebox'
import type { Readable, Writable } from 'node:stream'
import { Bytes, Count, method, Name, OneOf, Signal } from './define.ts'
import type { Api } from './define.ts'

/** A caller's wish to be confined further. It never widens the sandbox, and is refused where it cannot be kept. */
export const SandboxPolicy = Type.Object({
  mode: OneOf('read-only', 'workspace-write', 'danger-full-access'),
  workspaceRoot: Type.Optional(Type.String()),
})
export type SandboxPolicy = Static<typeof SandboxPolicy>

/** Variables to add to the sandbox's own. */
export const Environment = Type.Record(Type.String(), Type.String())
export const Milliseconds = Type.Number({ minimum: 0, maximum: 2 ** 31 - 1 })

/** Keep the start and the end of a stream, `maxBytes` in all. With `spill`, a longer stream also goes to a file. */
export const Collect = Type.Object({ maxBytes: Count, spill: Type.Optional(Type.Object({ maxBytes: Count })) })
export type Collect = Static<typeof Collect>

export const CollectedOutput = Type.Object({
  text: Type.String(),
  truncated: Type.Boolean(),
  spillPath: Type.Optional(Type.String()),
})
export type CollectedOutput = Static<typeof CollectedOutput>

const OutputMode = Type.Union([OneOf('pipe', 'inherit'), Collect])
const StdinData = Type.Object({ data: Type.String() })

export const SpawnSpec = Type.Object({
  argv: Type.Array(Type.String(), { minItems: 1 }),
  /** Relative to the workspace, which is the default. */
  cwd: Type.Optional(Type.String()),
  env: Type.Optional(Environment),
  /** A sandbox has no terminal to inherit, so `inherit` discards. */
  stdio: Type.Object({
    stdin: Type.Union([OneOf('ignore', 'pipe'), StdinData]),
    stdout: OutputMode,
    stderr: OutputMode,
  }),
  /** The time between SIGTERM and SIGKILL. */
  graceMs: Type.Optional(Milliseconds),
  signal: Type.Optional(Signal),
  sandboxPolicy: Type.Optional(SandboxPolicy),
})
export type SpawnSpec = Static<typeof SpawnSpec>

export const RunSpec = Type.Object({
  ...SpawnSpec.properties,
  stdio: Type.Object({ stdin: Type.Union([OneOf('ignore'), StdinData]), stdout: Collect, stderr: Collect }),
  timeoutMs: Type.Optional(Milliseconds),
})
export type RunSpec = Static<typeof RunSpec>

export const ProcessOutcome = Type.Object({
  exitCode: Type.Union([Type.Integer(), Type.Null()]),
  signal: Type.Union([Type.String(), Type.Null()]),
})
export type ProcessOutcome = Static<typeof ProcessOutcome>

export const RunResult = Type.Object({
  ...ProcessOutcome.properties,
  timedOut: Type.Boolean(),
  aborted: Type.Boolean(),
  stdout: CollectedOutput,
  stderr: CollectedOutput,
})
export type RunResult = Static<typeof RunResult>

const OutputName = OneOf('stdout', 'stderr')
export type OutputName = Static<typeof OutputName>

/** `started` comes first and `exited` last. A piped stream gives `bytes`, a collected one its new `text`. */
export const ProcessEvent = Type.Union([
  Type.Object({ type: Type.Literal('started'), id: Name, pid: Count }),
  Type.Object({ type: Type.Literal('bytes'), stream: OutputName, data: Bytes }),
  Type.Object({ type: Type.Literal('text'), stream: OutputName, ...CollectedOutput.properties }),
  Type.Object({ type: Type.Literal('exited'), ...ProcessOutcome.properties }),
])
export type ProcessEvent = Static<typeof ProcessEvent>

const patient = { patient: true }
const signal = Type.Optional(Signal)

export const subprocess = {
  resolveExecutable: method('async', 'shell', [Type.String(), Type.Optional(Environment), signal], Type.String()),
  /** Runs a program to its end. After a timeout or an abort it answers once every descendant is gone. */
  run: method('async', 'shell', [RunSpec], RunResult, patient),
  /** Starts a program and reports on it. Leaving the stream early terminates the program. */
  launch: method('stream', 'shell', [SpawnSpec], ProcessEvent, patient),
  /** Writes to a launched program's piped input. Without data, closes it. */
  write: method('async', 'shell', [Name, Type.Optional(Bytes), signal], undefined, patient),
  terminate: method('async', 'shell', [Name, signal], undefined, patient),
}

export interface OutputReader {
  /** Pass 0, then the last `nextOffset`. `lossy` says that some text in between was not kept. */
  readFrom(offset: number): { text: string; nextOffset: number; lossy: boolean; spillPath?: string }
}

export interface SubprocessHandle {
  /** -1 until the program has started. */
  readonly pid: number
  readonly stdin: Writable | undefined
  readonly stdout: Readable | undefined
  readonly stderr: Readable | undefined
  readonly collected: Partial<Record<OutputName, OutputReader>>
  /** Rejects if the program could not be started. */
  readonly done: Promise<ProcessOutcome>
  terminate(): void
  /** False if the signal aborted first. */
  waitForExit(signal?: AbortSignal): Promise<boolean>
}

export type SubprocessProvider = Api<typeof subprocess>

export interface Subprocess extends SubprocessProvider {
  spawn(spec: SpawnSpec): SubprocessHandle
}

declare module '../../kernel/index.ts' {
  interface Context {
    subprocess: Subprocess
  }
}
