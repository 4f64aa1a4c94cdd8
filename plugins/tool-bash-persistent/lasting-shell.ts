// One bash that reads commands from a pipe. A command prints to the shell's stdout, where a mark follows it. Its status
// comes on the shell's stderr, so it arrives even when a flood from a background child has swept the mark away.
import { afterCut, beforeCut } from '../../sdk/cut-text.ts'
import type { ProcessEvent, Subprocess } from '../../sdk/index.ts'
import { sleep } from '../shared/sleep.ts'
import { unattended } from '../shared/unattended.ts'

export interface Limits {
  timeoutMs: number
  maxOutputChars: number
}

/** How long the mark may trail the status. */
const markPatienceMs = 1_000
const maxReportChars = 4_096
const startsAfresh = 'The next command starts a new shell in the workspace.'

export class LastingShell {
  /** It has ended, and a call has said so. */
  isSpent = false
  readonly #subprocess: Subprocess
  readonly #limits: Limits
  readonly #id = Promise.withResolvers<string>()
  /** Gives the reason. */
  readonly #ended: Promise<string>
  #output = ''
  #reports = ''
  #onNews = (): void => {}

  constructor(subprocess: Subprocess, limits: Limits) {
    this.#subprocess = subprocess
    this.#limits = limits
    const events = subprocess.launch({
      argv: ['bash', '--norc', '-c', 'exec bash --norc --noprofile -s 98>&1 99>&2'],
      env: unattended,
      stdio: { stdin: 'pipe', stdout: { maxBytes: 4 * this.#keptChars }, stderr: { maxBytes: maxReportChars } },
    })
    this.#ended = this.#follow(events).catch(
      (error: Error) => `The shell has ended: ${error.message.replace(/\.$/, '')}.`,
    )
  }

  async run(command: string, signal: AbortSignal): Promise<string> {
    const mark = `<${crypto.randomUUID()}>`
    const over = new AbortController()
    const cutShort = sleep(this.#limits.timeoutMs, AbortSignal.any([signal, over.signal])).then(() =>
      signal.aborted ? 'Cancelled.' : `Timed out after ${this.#limits.timeoutMs} ms.`,
    )
    const outcome = await Promise.race([this.#ended, cutShort, this.#execute(command, mark, over.signal)])
    over.abort()
    if (typeof outcome === 'string') await this.stop()
    const ending =
      typeof outcome === 'string' ? `[${outcome} ${startsAfresh}]` : outcome !== 0 && `[exit code: ${outcome}]`
    return [this.#takeOutput(mark) || '[no output]', ending].filter(Boolean).join('\n')
  }

  async stop(): Promise<void> {
    this.isSpent = true
    // If the provider has gone, so has the shell.
    this.#id.promise.then((id) => this.#subprocess.terminate(id)).catch(() => {})
    await this.#ended
  }

  /** Room for the mark, however little is shown. */
  get #keptChars(): number {
    return Math.max(this.#limits.maxOutputChars, 200)
  }

  /** Gives the exit code, or why there will be none. */
  async #execute(command: string, mark: string, over: AbortSignal): Promise<number | string> {
    const quoted = `'${command.replaceAll("'", `'\\''`)}'`
    const run = `builtin eval -- ${quoted} </dev/null >&98 2>&1 98>&- 99>&-`
    const script = `${run}\nbuiltin printf '%s=%d;' '${mark}' $? >&99\nbuiltin printf '${mark}' >&98\n`
    const status = Promise.withResolvers<number>()
    const marked = Promise.withResolvers<void>()
    this.#onNews = () => {
      const code = new RegExp(`${mark}=(\\d+);`).exec(this.#reports)?.[1]
      if (code) status.resolve(Number(code))
      if (this.#output.includes(mark)) marked.resolve()
    }
    try {
      await this.#subprocess.write(await this.#id.promise, Buffer.from(script))
    } catch {
      return this.#ended
    }
    await status.promise
    await Promise.race([marked.promise, sleep(markPatienceMs, over)])
    return status.promise
  }

  async #follow(events: AsyncIterable<ProcessEvent>): Promise<string> {
    for await (const event of events) {
      if (event.type === 'started') this.#id.resolve(event.id)
      if (event.type === 'exited') return `The shell has exited with ${event.signal ?? `code ${event.exitCode}`}.`
      if (event.type !== 'text') continue
      if (event.stream === 'stderr') this.#reports = (this.#reports + event.text).slice(-maxReportChars)
      else this.#output += event.text
      this.#onNews()
      if (this.#output.length > 4 * this.#keptChars) {
        this.#output = this.#output.slice(0, this.#keptChars) + this.#output.slice(-2 * this.#keptChars)
      }
    }
    return 'The shell has ended.'
  }

  #takeOutput(mark: string): string {
    const { maxOutputChars } = this.#limits
    const text = this.#output.replace(mark, '').replace(/\n$/, '')
    this.#output = ''
    if (text.length <= maxOutputChars) return text
    const head = Math.floor(maxOutputChars / 3)
    return `${beforeCut(text.slice(0, head))}\n[... output left out ...]\n${afterCut(text.slice(head - maxOutputChars))}`.toWellFormed()
  }
}
