// One bash on a pseudo-terminal. Nothing tells when a program has finished with its input, so that is inferred: line
// editors and full-screen programs turn off the terminal's line mode while they wait for a key, and are asleep.
import { execFile } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { createRequire } from 'node:module'
import { constants } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import type * as NodePty from 'node-pty'
import { HarnessError } from '../../sdk/index.ts'
import type { TerminalInput, TerminalPage, TerminalRange, TerminalReply } from '../../sdk/index.ts'
import type { TerminalSignal, TerminalStatus } from '../../sdk/index.ts'
import { endTree, livingProcesses, markVariable } from '../shared/process-tree.ts'
import { Screen, size } from './screen.ts'

const pollMs = 30
/** How long everything must have been silent and asleep, out of line mode and in it. */
const readyAfterMs = 100
const idleAfterMs = 2_000
const defaultTimeoutMs = 30_000
const closeGraceMs = 1_000
/** A program that prints faster than the screen is drawn has to wait. */
const maxUndrawnChars = 256 * 1024

const shellEnv = { PS1: '\\W $ ', HISTFILE: '', BASH_SILENCE_DEPRECATION_WARNING: '1' }

export class Terminal {
  readonly pid: number
  status: TerminalStatus = { kind: 'running' }
  readonly #mark = randomUUID()
  readonly #pty: NodePty.IPty & { ptsName?: string }
  readonly #screen = new Screen((data) => this.#write(data))
  readonly #exited: Promise<void>
  #undrawnChars = 0
  #activeAt = 0

  constructor(cwd: string) {
    // A native package cannot be bundled. It is installed where the worker's own script finds it.
    const nodePty = createRequire(process.argv[1]!)('node-pty') as typeof NodePty
    const env = { ...process.env, ...shellEnv, [markVariable]: this.#mark }
    this.#pty = nodePty.spawn('bash', ['--norc', '--noprofile', '+H'], { ...size, name: 'xterm-256color', cwd, env })
    this.pid = this.#pty.pid
    this.#pty.onData((data) => void this.#draw(data))
    this.#exited = new Promise((resolve) => {
      this.#pty.onExit(({ exitCode, signal: number }) => {
        const signal = Object.entries(constants.signals).find(([, each]) => each === number)?.[0] ?? null
        this.status = { kind: 'exited', exitCode: signal ? null : exitCode, signal }
        resolve()
      })
    })
  }

  async send(
    { text, submit, timeoutMs = defaultTimeoutMs }: TerminalInput,
    signal?: AbortSignal,
  ): Promise<TerminalReply> {
    this.#requireRunning()
    signal?.throwIfAborted()
    const bookmark = this.#screen.bookmark()
    this.#write(submit ? `${text}\r` : text)
    const waitReason = await this.#settle(performance.now() + timeoutMs, signal)
    await this.#screen.draw('')
    const { text: viewport, truncated } = bookmark.news()
    if (signal?.aborted) this.#write('\x03')
    signal?.throwIfAborted()
    return { viewport, waitReason, sessionStatus: this.status, truncated }
  }

  async read(range: TerminalRange): Promise<TerminalPage> {
    await this.#screen.draw('')
    return this.#screen.page(range)
  }

  /** Gives the process group that received it. */
  signal(signal: TerminalSignal): number {
    this.#requireRunning()
    const group = livingProcesses().find(({ pid }) => pid === this.pid)?.foregroundGroup ?? -1
    if (group <= 1)
      throw new HarnessError('Nothing is known to be in the foreground of this terminal.', 'NO_FOREGROUND')
    if (group === this.pid && signal === 'SIGKILL') {
      throw new HarnessError('Only the shell is running. Close the terminal to end it.', 'NO_FOREGROUND')
    }
    process.kill(-group, signal)
    return group
  }

  async close(): Promise<void> {
    const ending = endTree({ mark: this.#mark, leader: this.pid }, closeGraceMs)
    // An interactive shell ignores SIGTERM.
    if (this.status.kind === 'running') this.#pty.kill('SIGHUP')
    await Promise.all([ending, this.#exited])
    await this.#screen.draw('')
    this.#screen.dispose()
  }

  #requireRunning(): void {
    if (this.status.kind === 'running') return
    throw new HarnessError("This terminal's shell has exited. It can still be read; open another to go on.", 'EXITED')
  }

  #write(data: string): void {
    if (this.status.kind === 'running') this.#pty.write(data)
  }

  async #draw(data: string): Promise<void> {
    this.#undrawnChars += data.length
    if (this.#undrawnChars > maxUndrawnChars) this.#pty.pause()
    await this.#screen.draw(data)
    this.#activeAt = performance.now()
    this.#undrawnChars -= data.length
    if (this.#undrawnChars === 0) this.#pty.resume()
  }

  async #settle(deadline: number, signal: AbortSignal | undefined): Promise<TerminalReply['waitReason']> {
    this.#activeAt = performance.now()
    const quietMs = (): number => {
      if (this.#undrawnChars > 0 || !this.#isAsleep()) this.#activeAt = performance.now()
      return performance.now() - this.#activeAt
    }
    while (performance.now() < deadline && !signal?.aborted) {
      await sleep(pollMs)
      if (this.status.kind === 'exited') return 'session_exit'
      if (quietMs() < readyAfterMs) continue
      if ((await this.#readsKeys()) && quietMs() >= readyAfterMs) return 'stdin_read'
      if (quietMs() >= idleAfterMs) return 'inferred_idle'
    }
    return 'timeout'
  }

  #isAsleep(): boolean {
    const own = livingProcesses().filter(({ session }) => session === this.pid)
    const inFront = own.filter(({ pid, group, foregroundGroup }) => group === foregroundGroup || pid === this.pid)
    // With no shell left, its exit is about to be reported.
    return (own.length > 0 || process.platform !== 'linux') && inFront.every(({ state }) => state === 'S')
  }

  /** Node cannot read a terminal's modes. Where `stty` cannot either, silence alone decides. */
  async #readsKeys(): Promise<boolean> {
    const modes = await promisify(execFile)('stty', ['-a', '-F', this.#pty.ptsName ?? '']).catch(() => undefined)
    return modes?.stdout.includes('-icanon') === true
  }
}
