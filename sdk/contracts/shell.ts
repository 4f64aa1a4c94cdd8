import { Type, type Static } from '@sinclair/typebox'
import { Count, method, Signal } from './define.ts'
import type { Api } from './define.ts'
import { Environment, Milliseconds, ProcessEvent, RunResult, SandboxPolicy, subprocess } from './subprocess.ts'
import type { ProcessOutcome } from './subprocess.ts'

export const ShellRequest = Type.Object({
  command: Type.String(),
  workdir: Type.Optional(Type.String()),
  /** Applies to `run` only. */
  timeoutMs: Type.Optional(Milliseconds),
  stdoutMaxBytes: Type.Optional(Count),
  signal: Type.Optional(Signal),
  stdin: Type.Optional(Type.String()),
  env: Type.Optional(Environment),
  dshEnv: Type.Optional(Environment),
  sandboxPolicy: Type.Optional(SandboxPolicy),
})
export type ShellRequest = Static<typeof ShellRequest>
export type ShellSpec = ShellRequest & Required<Pick<ShellRequest, 'workdir' | 'timeoutMs' | 'stdoutMaxBytes'>>

export const ShellResult = Type.Object({ ...RunResult.properties, timeoutMs: Milliseconds })
export type ShellResult = Static<typeof ShellResult>

export const shell = {
  run: method('async', 'shell', [ShellRequest], ShellResult, { patient: true }),
  launch: method('stream', 'shell', [ShellRequest], ProcessEvent, { patient: true }),
  terminate: subprocess.terminate,
}

export interface ShellProcess extends ProcessOutcome {
  status: 'running' | 'completed' | 'killed'
  /** Never rejects. A command that could not be started ends as `killed`, with the reason as its output. */
  readonly done: Promise<void>
  /** What was printed since the last call. */
  readOutput(): { delta: string; lossy: boolean; stdoutSpillPath?: string; stderrSpillPath?: string }
  /** False if the command had already ended. */
  kill(): boolean
}

export type ShellProvider = Api<typeof shell>

export interface Shell extends ShellProvider {
  resolve(request: ShellRequest): ShellSpec
  start(request: ShellRequest): ShellProcess
}

declare module '../../kernel/index.ts' {
  interface Context {
    shell: Shell
  }
}
