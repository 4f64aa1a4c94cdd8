// Invariant: before a sandbox can change the workspace, what its Git files were is on disk, under a lock that ends with
// this process. The record goes only after a last check, so one whose lock is free was left by a Cordon that was killed.
import { hash } from 'node:crypto'
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { tryLockFile, type FileLock } from '../files/lock.ts'
import { fileError, readIfPresent, writePrivateFile } from '../files/private-file.ts'
import { entriesOf } from './files.ts'
import { disarmNested, setAside, takeBaseline, type Baseline } from './git-nested.ts'
import { configReader, findRepositories, plantedRedirects } from './git.ts'
import { findHostProgram } from './runtime.ts'

export interface GitWatchOptions {
  /** Its real path. */
  workspace: string
  /** CORDON_HOME. */
  home: string
  env: NodeJS.ProcessEnv
  notify(text: string): void
}

interface Kept {
  baseline: Baseline
  file: string
  lock: FileLock
}

const lockOf = (file: string): string => `${file}.lock`

function discard({ file, lock }: Omit<Kept, 'baseline'>): void {
  for (const path of [file, lockOf(file)]) rmSync(path, { force: true })
  lock.release()
}

/** Sets aside what sandboxes leave in a workspace for the host's Git to run. */
export class GitWatch {
  readonly #options: GitWatchOptions
  readonly #records: string
  readonly #closing = new AbortController()
  readonly #told = new Set<string>()
  #recovered: Promise<void> | undefined
  #baseline: Promise<Baseline> | undefined
  #kept: Promise<Kept> | undefined
  #checks: Promise<void> = Promise.resolve()
  #isCheckWaiting = false

  constructor(options: GitWatchOptions) {
    this.#options = options
    this.#records = join(options.home, 'sandbox', 'git', hash('sha256', options.workspace).slice(0, 16))
  }

  /** Makes the checks that killed runs never made. It comes before any mount, which would protect what they left. */
  recover(): Promise<void> {
    return (this.#recovered ??= this.#recover())
  }

  /** Starts to note what is there, in the background. `mounted` are the paths that every sandbox holds read-only. */
  begin(roots: string[], mounted: string[]): void {
    this.#baseline ??= takeBaseline(roots, mounted, this.#closing.signal)
    this.#baseline.catch(() => {})
  }

  /** A sandbox may run a command or change a file only after this. */
  async beforeChange(): Promise<void> {
    if (!this.#baseline) return
    await (this.#kept ??= this.#keep(this.#baseline).catch((error: unknown) => {
      this.#kept = undefined
      throw error
    }))
  }

  /** Call after a turn. It never rejects, and calls that come during a check share the next one. */
  check(): Promise<void> {
    if (this.#isCheckWaiting) return this.#checks
    this.#isCheckWaiting = true
    const { signal } = this.#closing
    const run = async (): Promise<void> => {
      this.#isCheckWaiting = false
      await this.recover()
      if (this.#kept) await this.#disarm((await this.#kept).baseline, signal)
    }
    const report = (error: Error): void => {
      if (!signal.aborted) this.#options.notify(`Could not check Git's hooks and config: ${error.message}`)
    }
    return (this.#checks = this.#checks.then(run).catch(report))
  }

  /** Call when every sandbox has ended. Its check replaces one that is under way. */
  async close(): Promise<void> {
    this.#closing.abort()
    await Promise.allSettled([this.#checks, this.#recovered])
    const kept = await this.#kept?.catch(() => undefined)
    if (!kept) return
    await this.#disarm(kept.baseline)
    discard(kept)
  }

  async #keep(taking: Promise<Baseline>): Promise<Kept> {
    const baseline = await taking
    const file = join(this.#records, `${crypto.randomUUID()}.json`)
    let lock: FileLock | undefined
    try {
      // Nobody else tries this lock until the record exists.
      lock = (await tryLockFile(lockOf(file)))!
      await writePrivateFile(file, JSON.stringify(baseline))
      return { baseline, file, lock }
    } catch (cause) {
      if (lock) discard({ file, lock })
      throw fileError(file, 'written', cause)
    }
  }

  async #recover(): Promise<void> {
    const { workspace, notify } = this.#options
    for (const { name } of entriesOf(this.#records).filter(({ name }) => name.endsWith('.json'))) {
      const file = join(this.#records, name)
      const lock = await tryLockFile(lockOf(file))
      if (!lock) continue
      try {
        // It is gone if its owner has just finished.
        const text = readIfPresent(file)
        if (text !== undefined) await this.#disarm(JSON.parse(text) as Baseline)
      } catch (error) {
        notify(
          `An earlier run was cut short and its record is unusable (${(error as Error).message}). Read the hooks and config of the repositories inside ${workspace} before you use Git there.`,
        )
      }
      discard({ file, lock })
    }
  }

  async #disarm(baseline: Baseline, signal?: AbortSignal): Promise<void> {
    const { workspace, env, notify } = this.#options
    const tell = (notice: string | undefined): void => {
      if (notice === undefined || this.#told.has(notice)) return
      this.#told.add(notice)
      notify(notice)
    }
    const repositories = findRepositories(workspace, baseline.roots, configReader(workspace, env))
    for (const file of plantedRedirects(repositories)) tell(setAside(file))
    for (const notice of await disarmNested(baseline, findHostProgram('git', env, workspace), signal)) tell(notice)
  }
}
