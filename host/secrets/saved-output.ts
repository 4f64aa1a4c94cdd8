// A sandbox saves a command's long output itself, and knows no secrets. Invariant: once the command has ended, its
// file holds no known secret or is gone. Only the provider's own `spillPath` names such a file, and all the work on it
// is done by programs in that sandbox, so a false name reaches nothing that a command could not.
import { isUtf8 } from 'node:buffer'
import type { CollectedOutput, ProcessEvent, SpawnSpec, SubprocessProvider } from '../../sdk/contracts/subprocess.ts'
import { fixedLimits } from '../../sdk/limits.ts'
import type { Redactor } from './redactor.ts'

/** The file may end with a notice. */
const maxFileBytes = fixedLimits.savedOutputBytes + 1024
const chunkBytes = 1024 * 1024

interface Keepers {
  credentials: { redactor: Redactor }
  notify(text: string): void
}

export class SavedOutputs {
  readonly #core: Keepers
  readonly #unchecked = new Set<string>()
  /** The one that last served: a provider that dies is replaced. */
  #provider!: SubprocessProvider

  constructor(core: Keepers) {
    this.#core = core
  }

  /** The same provider, which reports a command's end only after its files have been checked. */
  checking(provider: SubprocessProvider): SubprocessProvider {
    this.#provider = provider
    return {
      ...provider,
      run: async (spec) => {
        const result = await provider.run(spec)
        return { ...result, stdout: await this.#checked(result.stdout), stderr: await this.#checked(result.stderr) }
      },
      launch: (spec) => this.#following(provider.launch(spec)),
    }
  }

  /** For when the sandbox is about to end. */
  async discardUnchecked(): Promise<void> {
    await Promise.all(Array.from(this.#unchecked, (file) => this.#discard(file)))
  }

  async #checked(output: CollectedOutput): Promise<CollectedOutput> {
    const { spillPath, ...rest } = output
    return spillPath === undefined || (await this.#check(spillPath)) ? output : rest
  }

  /** Not a generator, whose `return` would wait behind a `next` that a silent program never answers. */
  #following(source: AsyncIterable<ProcessEvent>): AsyncIterableIterator<ProcessEvent> {
    const events = source[Symbol.asyncIterator]()
    const files = new Map<string, string>()
    const iterator: AsyncIterableIterator<ProcessEvent> = {
      [Symbol.asyncIterator]: () => iterator,
      next: async () => {
        const step = await events.next()
        const event = step.done ? undefined : step.value
        if (event?.type === 'text' && event.spillPath !== undefined && !files.has(event.stream)) {
          files.set(event.stream, event.spillPath)
          this.#unchecked.add(event.spillPath)
        }
        // A file that is still being written cannot be rewritten.
        if (event?.type === 'exited') for (const file of files.values()) await this.#check(file)
        return step
      },
      return: async () => (await events.return?.()) ?? { done: true, value: undefined },
    }
    return iterator
  }

  /** Whether the file is still there. */
  async #check(file: string): Promise<boolean> {
    this.#unchecked.add(file)
    try {
      await this.#redact(file)
      this.#unchecked.delete(file)
      return true
    } catch {
      await this.#discard(file)
      return false
    }
  }

  async #redact(file: string): Promise<void> {
    const { redactor } = this.#core.credentials
    const saved = await this.#execute(['cat', '--', file])
    if (redactor.find(saved).length === 0) return
    // Latin-1 keeps every other byte of binary output as it was.
    const encoding = isUtf8(saved) ? 'utf8' : 'latin1'
    const redacted = Buffer.from(redactor.text(saved.toString(encoding)), encoding)
    if (redactor.find(redacted).length > 0) throw new Error('A secret is left')
    await this.#execute(['sh', '-c', 'cat > "$0"', file], redacted)
  }

  async #discard(file: string): Promise<void> {
    if (!this.#unchecked.delete(file)) return
    await this.#execute(['rm', '-f', '--', file]).catch(() =>
      this.#core.notify(`The sandbox's file ${file} could not be checked for secrets, nor removed. Remove it.`),
    )
  }

  /** Gives what the program printed, and rejects unless it succeeds. */
  async #execute(argv: string[], input?: Buffer): Promise<Buffer> {
    const provider = this.#provider
    const stdio: SpawnSpec['stdio'] = { stdin: input ? 'pipe' : 'ignore', stdout: 'pipe', stderr: 'inherit' }
    const signal = AbortSignal.timeout(fixedLimits.savedOutputDeadlineMs)
    const printed: Uint8Array[] = []
    let size = 0
    for await (const event of provider.launch({ argv, stdio, signal })) {
      if (event.type === 'exited' && event.exitCode === 0) return Buffer.concat(printed)
      if (event.type === 'bytes') {
        if ((size += event.data.length) > maxFileBytes) break
        printed.push(event.data)
      } else if (event.type === 'started' && input) {
        for (let at = 0; at < input.length; at += chunkBytes) {
          await provider.write(event.id, input.subarray(at, at + chunkBytes), signal)
        }
        await provider.write(event.id, undefined, signal)
      }
    }
    throw new Error(`${argv[0]} failed`)
  }
}
