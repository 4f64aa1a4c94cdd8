// A command is over when its first process exits, not when its output closes: a background child may hold the pipes
// for ever. Such a child keeps running, and what it prints afterwards is read and dropped so that it never blocks.
import { spawn, type ChildProcess } from 'node:child_process'
import { once } from 'node:events'
import { closeSync } from 'node:fs'
import { Socket } from 'node:net'
import type { Readable } from 'node:stream'
import type { OutputName, ProcessOutcome, SpawnSpec } from '../../sdk/index.ts'
import type { Pipe } from './pipes.ts'
import { endTree, markVariable } from '../shared/process-tree.ts'
import { explainSpawnFailure } from './refusals.ts'

const defaultGraceMs = 1_000
/** How long output may trail the exit, as that of `> >(tee log)` does. */
const trailingOutputMs = 100

export interface CommandSetup {
  id: string
  spec: SpawnSpec
  pipes: Record<OutputName, Pipe | undefined>
}

export type OutputListener = (stream: OutputName, chunk: Buffer) => void

export class Command {
  readonly id: string
  readonly pid: number
  /** Settles after the last output, and after the whole tree has gone if it was terminated. */
  readonly done: Promise<ProcessOutcome>
  readonly #child: ChildProcess
  readonly #outputs: Readable[] = []
  readonly #graceMs: number
  #exited = false
  #over = false
  #ending: Promise<void> | undefined

  static async start(setup: CommandSetup, onOutput: OutputListener): Promise<Command> {
    const { id, spec, pipes } = setup
    const { stdin } = spec.stdio
    try {
      const child = spawn(spec.argv[0]!, spec.argv.slice(1), {
        cwd: spec.cwd || undefined,
        env: { ...process.env, ...spec.env, [markVariable]: id },
        stdio: [
          stdin === 'ignore' ? stdin : 'pipe',
          pipes.stdout?.writeEnd ?? 'pipe',
          pipes.stderr?.writeEnd ?? 'pipe',
        ],
        detached: true,
      })
      if (child.pid === undefined) await once(child, 'spawn')
      return new Command(child, setup, onOutput)
    } catch (error) {
      for (const pipe of Object.values(pipes)) if (pipe) closeSync(pipe.readEnd)
      throw explainSpawnFailure(error as NodeJS.ErrnoException, spec)
    } finally {
      for (const pipe of Object.values(pipes)) if (pipe) closeSync(pipe.writeEnd)
    }
  }

  private constructor(child: ChildProcess, { id, spec, pipes }: CommandSetup, onOutput: OutputListener) {
    this.id = id
    this.pid = child.pid!
    this.#child = child
    this.#graceMs = spec.graceMs ?? defaultGraceMs
    for (const name of ['stdout', 'stderr'] as const) {
      const output = pipes[name] ? new Socket({ fd: pipes[name].readEnd, writable: false }) : child[name]!
      output.on('data', (chunk: Buffer) => this.#over || onOutput(name, chunk)).on('error', () => {})
      this.#outputs.push(output)
    }
    // A program is free to exit without reading its input.
    child.stdin?.on('error', () => {})
    if (typeof spec.stdio.stdin === 'object') child.stdin?.end(spec.stdio.stdin.data)

    const terminate = (): void => void this.terminate()
    spec.signal?.addEventListener('abort', terminate)
    if (spec.signal?.aborted) terminate()
    this.done = this.#finish().finally(() => spec.signal?.removeEventListener('abort', terminate))
  }

  get exited(): boolean {
    return this.#exited
  }

  terminate(): Promise<void> {
    if (!this.#over) this.#ending ??= endTree({ mark: this.id, leader: this.pid }, this.#graceMs)
    return this.#ending ?? Promise.resolve()
  }

  write(data: Uint8Array | undefined): Promise<void> {
    const { stdin } = this.#child
    return new Promise((resolve) => {
      if (!stdin?.writable) resolve()
      else if (data) stdin.write(data, () => resolve())
      else stdin.end(() => resolve())
    })
  }

  /** Makes the program wait for a slow reader. What it left in the pipes at its exit is always read. */
  pause(): void {
    if (!this.#exited) for (const output of this.#outputs) output.pause()
  }

  resume(): void {
    for (const output of this.#outputs) output.resume()
  }

  async #finish(): Promise<ProcessOutcome> {
    const closed = this.#outputs.map((output) => new Promise((resolve) => output.once('close', resolve)))
    const [exitCode, signal] = (await once(this.#child, 'exit')) as [number | null, string | null]
    this.#exited = true
    this.resume()
    await this.#ending
    await new Promise((resolve) => {
      // The immediate lets the event loop read the pipes once more, however late the timer fires.
      const timer = setTimeout(() => setImmediate(resolve), trailingOutputMs)
      void Promise.all(closed).then(() => resolve(clearTimeout(timer)))
    })
    this.#over = true
    await this.#ending
    return { exitCode, signal }
  }
}
