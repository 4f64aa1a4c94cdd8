// What storage and settings share: a place for each plugin, one writer at a time, and news of other writers.
import { join } from 'node:path'
import type { Context } from '../../../kernel/index.ts'
import { fixedLimits } from '../../../sdk/limits.ts'
import type { Off } from '../../../sdk/contracts/define.ts'
import { HarnessError } from '../../../sdk/errors.ts'
import { Serial } from '../../../sdk/serial.ts'
import { withFileLock } from '../../files/lock.ts'
import { watchFiles, type FileWatcher } from '../../loader/watch.ts'
import { placeFor } from '../../plugins/data.ts'
import { callerOf } from '../caller.ts'

/** Each waiting write holds its value in the supervisor's memory. */
const maxWaitingWrites = fixedLimits.waitingWrites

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

  placeOf(ctx: Context): string {
    return join(this.#root, placeFor(callerOf(ctx).principal))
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
