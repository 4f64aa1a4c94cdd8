import type { Readable, Writable } from 'node:stream'
import type { Guarantee } from '../../policies/types.ts'

export { guarantees as allGuarantees } from '../../policies/types.ts'
export type { Guarantee }

/** A host file or folder (`source`) that the sandbox sees at `target`. */
export interface Mount {
  source: string
  target: string
  write: boolean
  /** It is read-only because Cordon obeys it, so a backend that cannot hold it so must not start. */
  isEssential?: boolean
}

export interface Limits {
  memoryMb: number
  cpus: number
  /** Processes and threads together. */
  processes: number
}

export interface SandboxSpec {
  /** Names the sandbox in messages and container lists. */
  label: string
  /** Other users can read a process's arguments, so secrets belong on the stream. */
  nodeArgs: string[]
  cwd: string
  /** The whole environment. The backend adds the runtime's folders to PATH. */
  env: Record<string, string>
  /** In any order. The backend adds the runtime, the system folders and, unless one is given, a /tmp in memory. */
  mounts: Mount[]
  limits: Limits
  /** Whether the programs on `env.PATH` should work inside. A backend that runs an image offers the image's instead. */
  toolchains: boolean
}

export interface Exit {
  code: number | null
  signal: NodeJS.Signals | null
  /** The last few kilobytes of the program's stderr, which are untrusted, then Cordon's reason if it ended the program. */
  stderr: string
}

export interface Confined {
  input: Writable
  output: Readable
  /** Never rejects. */
  exited: Promise<Exit>
  /** Resolves once the program and all that it started have ended. */
  kill(): Promise<void>
  /** Private memory of all its processes, measured from outside; undefined once ended or where it cannot be seen. */
  memoryBytes(): Promise<number | undefined>
  /** Where it works on copies: brings its changes back, then sends it those made here. Its end does the first too. */
  exchangeFiles?(): Promise<void>
  /** If it has ended with changes that could not come back, says so, once. */
  takeLoss?(): string | undefined
}

export interface SandboxBackend {
  /** It denies what others hide: every mount stays at its source, and other processes are listed but closed. */
  hasNoNamespaces?: boolean
  name: string
  guarantees: readonly Guarantee[]
  /** Its sandboxes get copies of their mounts. */
  copiesFiles?: boolean
  start(spec: SandboxSpec): Promise<Confined>
}

export interface BackendOptions {
  workspace: string
  /** CORDON_HOME. */
  home: string
  env: NodeJS.ProcessEnv
  image?: string
  progress?(line: string): void
}

/** A kind of backend. The slow work is in `prepare`, whose result is stored with the proof and so must be JSON. */
export interface BackendDriver<Prepared = unknown> {
  /** Quickly finds the program or socket to use, or throws an error that names the remedy. */
  locate(options: BackendOptions): Promise<string>
  prepare(location: string, options: BackendOptions): Promise<Prepared>
  create(prepared: Prepared, options: BackendOptions): SandboxBackend
  /** What to do about a probe that failed with this message. */
  remedy(failure: string): string
}
