// Installing and managing plugins, for the command line and the web app alike. It prints nothing and asks nothing: it
// gives a proposal, and the caller gets the user's answer. A running supervisor follows the files that it writes.
import { mkdirSync, mkdtempSync, rmdirSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { UserError } from '../errors.ts'
import { withFileLock } from '../files/lock.ts'
import { fileError } from '../files/private-file.ts'
import { dataOf } from '../plugins/data.ts'
import { GrantStore, loadPolicy, type LoadedPolicy } from '../policy/index.ts'
import { entriesOf, realPath } from '../sandbox/files.ts'
import { sessionsNamedBy } from '../services/sessions/names.ts'
import { removeSession } from '../services/sessions/remove.ts'
import { oneLine } from '../terminal-text.ts'
import { suggest } from '../text/nearest.ts'
import { heldBy, principalOf, settle, storeGrants, type Consent, type Held } from './consent.ts'
import { parseGrant } from './grant-words.ts'
import { faultOf, isAccepted } from './installed.ts'
import { lockedEntry, lockPath, readLock, writeLock, type LockEntry } from './lockfile.ts'
import type { Surroundings } from './programs.ts'
import { forget, Proposal } from './proposal.ts'
import type { StageOptions } from './stage.ts'
import { refusal } from './tree.ts'

export interface InstalledPlugin extends Pick<
  LockEntry,
  'name' | 'version' | 'source' | 'resolved' | 'digest' | 'cells'
> {
  grants: string[]
  /** What it asked for and does not hold. */
  notGiven: string[]
  /** Why it is not run, if it is not. */
  fault?: string
}

export interface ProposeOptions extends Pick<StageOptions, 'allowScripts' | 'build'> {
  /** Proposes a package even if it fails in its dry run. */
  force?: boolean
}

export class Installer {
  readonly #around: Surroundings
  readonly #home: string

  constructor(around: Surroundings) {
    this.#around = { ...around, home: (this.#home = realPath(around.home)) }
  }

  list(): InstalledPlugin[] {
    const stored = new GrantStore(this.#home).list()
    return readLock(this.#home).map((entry) => {
      const { name, version, source, resolved, digest, cells, requests } = entry
      const grants = [...heldBy(this.#home, entry).keys()]
      const notGiven = requests.filter((asked) => !grants.some((grant) => covers(asked, grant)))
      return {
        name,
        version,
        source,
        resolved,
        digest,
        cells,
        grants,
        notGiven,
        fault: faultOf(this.#home, entry, stored),
      }
    })
  }

  /** Checks grants as a user typed them. `Proposal` takes what this gives. */
  parseGrants(typed: readonly string[]): string[] {
    return typed.map((text) => parseGrant(text, this.#around))
  }

  /** `source` is a folder, an npm name, a Git URL or a tarball. */
  propose(source: string, options: ProposeOptions = {}): Promise<Proposal> {
    return this.#propose(source, options)
  }

  proposeUpdate(name: string, options: ProposeOptions = {}): Promise<Proposal> {
    return this.#propose(lockedEntry(this.#home, name).source, options, { name })
  }

  /** Fetches exactly what the lockfile records. */
  proposeRestore(name: string, options: ProposeOptions = {}): Promise<Proposal> {
    const locked = lockedEntry(this.#home, name)
    const isAccepted = this.#isAccepted(locked)
    const allowScripts = isAccepted ? async () => locked.ranScripts : options.allowScripts
    return this.#propose(
      locked.resolved,
      { ...options, allowScripts, force: options.force || isAccepted },
      { name, locked },
    )
  }

  async grant(name: string, typed: readonly string[]): Promise<Consent> {
    const named = this.parseGrants(typed)
    const policy = await this.#policy()
    return this.#changing(name, (entry, kept) => {
      const edit = named.find((grant) => grant.startsWith('row:'))
      if (edit)
        throw new UserError(oneLine(`To see that edit and allow it, run: cordon plugin update ${name} --grant ${edit}`))
      const consent = settle(policy, principalOf(entry), { kept, shown: [], named })
      const refused = named.find((grant) => consent.withheld.has(grant))
      if (refused) throw refusal(`${refused} cannot be granted: ${consent.withheld.get(refused)}.`)
      return consent
    })
  }

  /** With no grants, revokes them all. Gives those that were revoked. */
  async revoke(name: string, typed: readonly string[]): Promise<string[]> {
    const named = this.parseGrants(typed)
    let revoked: string[] = []
    await this.#changing(name, (_, held) => {
      const grants = [...held.keys()]
      const unheld = named.find((asked) => !grants.some((grant) => covers(asked, grant)))
      if (unheld) throw new UserError(oneLine(`${name} does not hold ${unheld}. ${suggest(unheld, grants)}`))
      revoked = grants.filter((grant) => named.length === 0 || named.some((asked) => covers(asked, grant)))
      return { held: new Map([...held].filter(([grant]) => !revoked.includes(grant))), withheld: new Map() }
    })
    return revoked
  }

  /** Its home, storage, settings and named sessions stay unless `purge` is set. */
  async remove(name: string, { purge = false }: { purge?: boolean } = {}): Promise<void> {
    const home = this.#home
    lockedEntry(home, name)
    // First, since one that is open cannot be removed, and the command can then be repeated.
    if (purge) for (const id of sessionsNamedBy(home, name)) await removeSession(home, id)
    await withFileLock(`${lockPath(home)}.lock`, async () => {
      const entry = lockedEntry(home, name)
      await writeLock(
        home,
        readLock(home).filter((each) => each.name !== name),
      )
      await forget(home, entry)
      if (purge) for (const path of dataOf(home, name)) rmSync(path, { recursive: true, force: true })
    })
  }

  async #changing(name: string, change: (entry: LockEntry, held: Held) => Consent): Promise<Consent> {
    const home = this.#home
    lockedEntry(home, name)
    return withFileLock(`${lockPath(home)}.lock`, async () => {
      const entry = lockedEntry(home, name)
      if (!this.#isAccepted(entry)) throw new UserError(`${name} has not been accepted yet. Run: cordon plugin add`)
      const consent = change(entry, heldBy(home, entry))
      await storeGrants(home, entry, consent.held)
      return consent
    })
  }

  async #propose(
    text: string,
    options: ProposeOptions,
    expected?: { name: string; locked?: LockEntry },
  ): Promise<Proposal> {
    const [{ parseSource }, { stage }, { dryRun }, { requestsOf }, { chooseBackend }] = await Promise.all([
      import('./sources.ts'),
      import('./stage.ts'),
      import('./dry-run.ts'),
      import('./requests.ts'),
      import('../sandbox/index.ts'),
    ])
    const around = this.#around
    const { home, env, notify } = around
    const source = parseSource(text, around)
    const policy = await this.#policy()
    const entries = readLock(home)
    const { folder, discard } = scratchFolder(home)
    const root = join(folder, 'package')
    try {
      const choice = { workspace: root, home: join(folder, 'probe'), env, requested: around.sandbox, progress: notify }
      let chosen: ReturnType<typeof chooseBackend> | undefined
      const backend: StageOptions['backend'] = () => (chosen ??= chooseBackend({ ...choice, required: policy.require }))
      notify(`Fetching ${source.spec}`)
      const staged = await stage(source, root, { ...options, locked: expected?.locked, backend }, around)
      const { name } = staged.entry
      if (expected && name !== expected.name)
        throw refusal(`${text} is now named ${name}. Remove ${expected.name} and add it again.`)
      const known = entries.find((entry) => entry.name === name)
      if (known && parseSource(known.source, around).origin !== source.origin) {
        throw refusal(
          `${name} is already installed from ${known.source}. To replace it, first run: cordon plugin remove ${name}`,
        )
      }
      notify(`Trying ${name} in a sandbox`)
      const run = await dryRun(root, staged.entry, around, policy.limits)
      const requests = requestsOf(staged.declared, run)
      const fault = run.failures.find(({ isAtFault }) => isAtFault)
      if (fault && !options.force) {
        const remedy =
          staged.unscripted.length > 0
            ? ` To run the install scripts of ${staged.unscripted.join(', ')} in a sandbox, add --allow-scripts.`
            : ''
        throw refusal(
          `${name} failed its dry run, and nothing was installed (--force installs it anyway).${remedy} ${fault.message}`,
        )
      }
      const previous = known && { entry: known, isAccepted: this.#isAccepted(known) }
      return new Proposal({ home, root, policy, staged, run, requests, previous, discard })
    } catch (error) {
      discard()
      throw (error as NodeJS.ErrnoException).syscall
        ? refusal(`${text} cannot be installed: ${(error as Error).message}`)
        : error
    }
  }

  #isAccepted(entry: LockEntry): boolean {
    return isAccepted(entry, new GrantStore(this.#home).list())
  }

  #policy(): Promise<LoadedPolicy> {
    const { home, env, cwd } = this.#around
    return loadPolicy({ home, env, workspace: cwd })
  }
}

/** `secret:KEY` stands for that secret whichever host it is bound to. */
function covers(asked: string, grant: string): boolean {
  return grant === asked || (asked.startsWith('secret:') && grant.startsWith(`${asked}@`))
}

/** Beside the store, so that a package moves into it in one step. What a killed installation left is removed first. */
function scratchFolder(home: string): { folder: string; discard(): void } {
  const parent = dirname(lockPath(home))
  const remove = (folder: string): void => rmSync(folder, { recursive: true, force: true })
  const dayAgo = Date.now() - 24 * 3600 * 1000
  for (const { name } of entriesOf(parent))
    if (Number(/^scratch-(\d+)-/.exec(name)?.[1]) < dayAgo) remove(join(parent, name))
  try {
    mkdirSync(parent, { recursive: true, mode: 0o700 })
    const folder = mkdtempSync(join(parent, `scratch-${Date.now()}-`))
    const discard = (): void => {
      remove(folder)
      if (entriesOf(parent).length === 0) rmdirSync(parent)
    }
    return { folder, discard }
  } catch (cause) {
    throw fileError(parent, 'written', cause)
  }
}
