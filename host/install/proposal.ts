// A package that has been fetched and tried, and waits for an answer. Until `accept`, nothing outside its scratch folder
// has changed.
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs'
import { dirname } from 'node:path'
import type { Policy } from '../../policies/index.ts'
import { withFileLock } from '../files/lock.ts'
import { dataOf } from '../plugins/data.ts'
import { sessionsNamedBy } from '../services/sessions/names.ts'
import { heldBy, principalOf, rowsIn, settle, storeGrants, type Consent, type Held } from './consent.ts'
import type { DryRun } from './dry-run.ts'
import { lockPath, readLock, storePath, writeLock, type LockEntry } from './lockfile.ts'
import type { Request } from './requests.ts'
import type { Sheet } from './sheet.ts'
import type { Staged } from './stage.ts'
import { dropStalePatches } from './stale-patches.ts'
import { refusal, treeDigest } from './tree.ts'

export interface Parts {
  home: string
  root: string
  policy: Policy
  staged: Staged
  run: DryRun
  requests: Request[]
  /** The lockfile's entry of this name, and whether the user here has accepted it. */
  previous?: { entry: LockEntry; isAccepted: boolean }
  discard(): void
}

/** A diff that the sheet cannot show whole cannot be consented to. */
const maxEditLength = 1000

export class Proposal {
  readonly entry: LockEntry
  /** Removes the scratch folder. Call it whatever the answer was. */
  readonly discard: () => void
  readonly #parts: Parts
  readonly #requests: Request[]
  readonly #kept: Held

  constructor(parts: Parts) {
    const { home, staged, run, previous } = parts
    const edits = [...staged.edits]
      .filter(([id]) => run.rowIds.includes(id))
      .map(([id, diff]): Request => ({ grant: `row:${id}`, level: 'named', note: `it sets ${diff}` }))
    this.#parts = parts
    this.#requests = [...parts.requests, ...edits]
    this.discard = parts.discard
    const cells = [...new Set(run.rows.map(({ bundle }) => bundle.cell))]
    const requests = this.#requests.filter(({ level }) => level !== 'hint').map(({ grant }) => grant)
    this.entry = { ...staged.entry, cells, requests }
    this.#kept = previous?.isAccepted ? heldBy(home, previous.entry) : new Map()
    // Consent to an edit was consent to its diff.
    if (previous?.entry.digest !== this.entry.digest)
      for (const id of rowsIn(this.#kept.keys())) this.#kept.delete(`row:${id}`)
  }

  /** The very same content is accepted already, and would gain nothing: it may use more in one dry run than in another. */
  get isInstalled(): boolean {
    const isSame = this.#parts.previous?.entry.digest === this.entry.digest
    return isSame && this.sheet().replaces?.widened.length === 0
  }

  /** What accepting with these named grants would mean. */
  sheet(named: string[] = []): Sheet {
    const { home, staged, run, previous } = this.#parts
    const { name, version, resolved: source, digest, cells } = this.entry
    const { held, withheld } = this.#consent(named)
    const isHeld = (grant: string): boolean =>
      [...held.keys()].some((each) => each === grant || each.startsWith(`${grant}@`))
    const asked = new Map(this.#requests.map((request) => [request.grant, request]))
    for (const [grant, note] of withheld) asked.set(grant, { grant, level: 'named', note })
    const notGiven = [...asked.values()].filter(({ grant }) => !isHeld(grant))
    const unsupported = run.logs.flatMap(
      (line) => /(?<=warn: ).* is not supported.*|Skipped a part .*/.exec(line) ?? [],
    )
    const lacking = new Set(run.rows.flatMap(({ description }) => description.unsupported ?? []))
    if (lacking.size > 0) unsupported.push(`Whatever uses ${[...lacking].join(', ')}, which Cordon does not have`)
    const misses = [...staged.edits.keys()].filter((id) => !run.rowIds.includes(id))
    if (misses.length > 0) unsupported.push(`Its edits of rows that Cordon does not have: ${misses.join(', ')}`)
    const notes = [
      ...[...staged.edits].flatMap(([id, diff]) =>
        held.has(`row:${id}`) ? [`In the row "${id}" it sets ${diff}`] : [],
      ),
      ...([...held.values()].includes(true) ? ['It can both read your data and send it over the network'] : []),
      ...(staged.servers.length > 0 ? ['Its MCP servers can run the programs on your PATH, in its sandbox'] : []),
      ...(staged.siblings.length > 0 ? [`It holds ${staged.siblings.join(', ')}, from beside it`] : []),
      ...run.unanswered,
      ...(this.entry.ranScripts ? ['Its scripts have run, in a sandbox'] : []),
      ...(!previous && (dataOf(home, name).some((path) => existsSync(path)) || sessionsNamedBy(home, name).length > 0)
        ? ['It gets the data that an earlier plugin of this name left']
        : []),
    ]
    const replaces = previous?.isAccepted && {
      version: previous.entry.version,
      widened: [...held.keys()].filter((grant) => !this.#kept.has(grant)),
      newRequests: this.entry.requests.filter((grant) => !isHeld(grant) && !previous.entry.requests.includes(grant)),
    }
    return {
      ...{ name, version, source, digest, cells, grants: [...held.keys()], notGiven, notes },
      adds: [...addsOf(run), ...staged.servers.map(({ serverName }) => `MCP server: ${serverName}`)],
      willNotWork: [...new Set([...run.failures.map(({ message }) => message), ...staged.willNotWork, ...unsupported])],
      replaces: replaces || undefined,
    }
  }

  async accept(named: string[] = []): Promise<void> {
    const { home, root, previous } = this.#parts
    const { held } = this.#consent(named)
    const { entry } = this
    await withFileLock(`${lockPath(home)}.lock`, async () => {
      const entries = readLock(home)
      if (entries.find(({ name }) => name === entry.name)?.digest !== previous?.entry.digest) {
        throw refusal(`Another command has just changed ${entry.name}. Try again.`)
      }
      const stored = storePath(home, entry.digest)
      if (!existsSync(stored) || treeDigest(stored, home) !== entry.digest) {
        rmSync(stored, { recursive: true, force: true })
        mkdirSync(dirname(stored), { recursive: true, mode: 0o700 })
        renameSync(root, stored)
      }
      await storeGrants(home, entry, held)
      await writeLock(home, [...entries.filter(({ name }) => name !== entry.name), entry])
      if (previous && previous.entry.digest !== entry.digest) await forget(home, previous.entry)
    })
  }

  #consent(named: string[]): Consent {
    const { policy, previous, staged } = this.#parts
    // What the user has revoked does not come back with an update.
    const settled = previous?.isAccepted ? previous.entry.requests : []
    const shown = this.#requests.flatMap(({ grant, level }) =>
      level === 'shown' && !settled.includes(grant) ? [grant] : [],
    )
    for (const id of rowsIn(named)) {
      const diff = staged.edits.get(id)
      if (diff === undefined) throw refusal(`${this.entry.name} does not change a row "${id}". Leave out row:${id}.`)
      if (diff.length > maxEditLength)
        throw refusal(`The edit of "${id}" is too long to show. Copy it to your own patch.`)
    }
    return settle(policy, principalOf(this.entry), { kept: this.#kept, shown, named })
  }
}

/** Drops a content's grants, its folder and the profiles' patches for its rows, once the lockfile no longer names it. */
export async function forget(home: string, entry: LockEntry): Promise<void> {
  await dropStalePatches(home, entry)
  await storeGrants(home, entry, undefined)
  rmSync(storePath(home, entry.digest), { recursive: true, force: true })
}

function addsOf({ effects, uses }: DryRun): string[] {
  const kinds = /^(tool|command|prompt \w+|route|service|(?:skill|model|search|fetch) provider|skill) (.+)/
  const registered = effects.flatMap((label) => (kinds.test(label) ? [label.replace(kinds, '$1: $2')] : []))
  const heard = uses.flatMap((use) => (use.kind === 'event' ? [`listener: ${use.name}`] : []))
  const guards = uses.some((use) => use.kind === 'method' && use.permission === 'tools:guard')
  return [...new Set([...registered, ...heard, ...(guards ? ['guard: of tool calls'] : [])])]
}
