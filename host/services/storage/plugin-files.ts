// What storage and settings share: a place for each plugin, one writer at a time, and news of other writers.
import { createHash } from 'node:crypto'
import { join } from 'node:path'
import type { Context } from '../../../kernel/index.ts'
import type { Off } from '../../../sdk/contracts/define.ts'
import { HarnessError } from '../../../sdk/errors.ts'
import { Serial } from '../../../sdk/serial.ts'
import { withFileLock } from '../../files/lock.ts'
import { watchFiles, type FileWatcher } from '../../loader/watch.ts'
import { callerOf } from '../caller.ts'

/** Each waiting write holds its value in the supervisor's memory. */
const maxWaitingWrites = 256
const packageName = /^(@[a-z0-9][a-z0-9._-]{0,63}\/)?[a-z0-9][a-z0-9:._-]{0,127}$/

export class PluginFiles {
  readonly #ctx: Context
  readonly #root: string
  readonly #writers = new Map<string, Serial>()
  readonly #listeners = new Map<string, Set<{ notify(): unknown }>>()
  #watcher: FileWatcher | undefined

  constructor(ctx: Context, root: string) {
    this.#ctx = ctx
    this.#root = root
    ctx.effect(() => async () => {
      this.#watcher?.close()
      await Promise.all([...this.#writers.values()].map((writer) => writer.settled()))
    })
  }

  /** Data outlives an update, so it goes by name. Generated code chooses its own name, so there the digest counts too. */
  placeOf(ctx: Context): string {
    const { kind, name, digest } = callerOf(ctx).principal
    if (kind !== 'generated' && packageName.test(name)) return join(this.#root, kind, name.replace('/', '+'))
    const identity = JSON.stringify(kind === 'generated' ? [name, digest] : [name])
    return join(this.#root, kind, `_${createHash('sha256').update(identity).digest('hex')}`)
  }

  /** Runs `work` after the earlier writes under this lock, and while no other process holds it. */
  async exclusively<T>(lock: string, work: () => Promise<T>): Promise<T> {
    const writer = this.#writers.get(lock) ?? new Serial()
    this.#writers.set(lock, writer)
    if (writer.size >= maxWaitingWrites) {
      throw new HarnessError(`${maxWaitingWrites} writes are waiting already. Await them first.`, 'too-many')
    }
    return writer.run(() => withFileLock(lock, work))
  }

  watched(): string[] {
    return [...this.#listeners.keys()]
  }

  /** Calls `notify` after the file has changed, whoever changed it, for as long as `ctx` lasts. */
  watch(ctx: Context, file: string, notify: () => unknown): Off {
    return ctx.effect(() => {
      const listener = { notify }
      const listeners = this.#listeners.get(file) ?? new Set()
      this.#listeners.set(file, listeners.add(listener))
      this.#watcher ??= watchFiles([], (files) => files.forEach((changed) => this.#tell(changed)))
      this.#watcher.update(this.#listeners.keys())
      return () => {
        listeners.delete(listener)
        if (listeners.size === 0) this.#listeners.delete(file)
        this.#watcher?.update(this.#listeners.keys())
      }
    })
  }

  #tell(file: string): void {
    for (const { notify } of this.#listeners.get(file) ?? []) {
      Promise.try(notify).catch((error: unknown) => this.#ctx.logger.warn(error))
    }
  }
}
