import { join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import { isThirdParty, principalKinds } from '../../policies/index.ts'
import type { Access, Policy, PrincipalKind, Rule } from '../../policies/index.ts'
import { UserError } from '../errors.ts'
import { withFileLock } from '../files/lock.ts'
import { readIfPresent, writePrivateFile } from '../files/private-file.ts'

export interface StoredGrant {
  for: PrincipalKind
  name?: string
  digest?: string
  allow: Access
  /** The rows of others that this patch file of the package may change. */
  edits?: { patch: string; rows: string[] }
  /** An "always" at a prompt, or consent given when a plugin was installed or granted more. */
  origin: 'approval' | 'consent'
  time: string
}

const version = 1

/** The grants that the user gave by answering, not by editing a policy. Several processes may share the file. */
export class GrantStore {
  readonly file: string

  constructor(home: string) {
    this.file = join(home, 'grants.json')
  }

  list(): StoredGrant[] {
    const text = readIfPresent(this.file)
    if (!text?.trim()) return []
    const damaged = (why: string): UserError =>
      new UserError(`${this.file} is damaged: ${why}. Repair it, or delete it to forget every stored grant.`)
    let stored: { version?: unknown; grants?: unknown } | null
    try {
      stored = JSON.parse(text)
    } catch {
      throw damaged('it is not JSON')
    }
    if (typeof stored?.version === 'number' && stored.version > version) {
      throw new UserError(`${this.file} has format version ${stored.version}. Upgrade Cordon to read it.`)
    }
    if (stored?.version !== version || !Array.isArray(stored.grants)) throw damaged('it lacks "version" or "grants"')
    const bad = stored.grants.findIndex((grant) => !isGrant(grant))
    if (bad >= 0) throw damaged(`grant ${bad + 1} is malformed`)
    return stored.grants as StoredGrant[]
  }

  /** The policy with the stored grants as they are now, in place of those that it was loaded with. */
  applyTo<P extends Policy>(policy: P, grants: StoredGrant[] = this.list()): P {
    const source = `a grant in ${this.file}`
    const stored = grants.map(({ origin, time: _, edits: __, ...rule }): Rule => {
      return { ...rule, source, approved: origin === 'approval' }
    })
    return { ...policy, rules: [...policy.rules.filter((rule) => rule.source !== source), ...stored] }
  }

  async add(grant: Omit<StoredGrant, 'time'>): Promise<void> {
    const added: unknown = JSON.parse(JSON.stringify({ ...grant, time: new Date().toISOString() }))
    if (!isGrant(added)) throw new TypeError('A stored grant needs valid lists and, for a third party, a digest')
    await this.#update((grants) =>
      grants.some((held) => isDeepStrictEqual({ ...held, time: added.time }, added)) ? grants : [...grants, added],
    )
  }

  /** Gives the number of grants removed. */
  async remove(matches: (grant: StoredGrant) => boolean): Promise<number> {
    let removed = 0
    await this.#update((grants) => {
      const kept = grants.filter((grant) => !matches(grant))
      removed = grants.length - kept.length
      return kept
    })
    return removed
  }

  #update(change: (grants: StoredGrant[]) => StoredGrant[]): Promise<void> {
    return withFileLock(`${this.file}.lock`, () =>
      writePrivateFile(this.file, `${JSON.stringify({ version, grants: change(this.list()) }, null, 2)}\n`),
    )
  }
}

// Checked by hand so that a start with stored grants does not load a schema validator.
function isGrant(value: unknown): value is StoredGrant {
  if (!isRecord(value) || !isRecord(value.allow)) return false
  const kind = principalKinds.find((known) => known === value.for)
  if (!kind || (isThirdParty(kind) && !isText(value.digest)) || !isText(value.name ?? '')) return false
  const { edits = { rows: [] } } = value
  if (!isRecord(edits) || !Array.isArray(edits.rows) || !edits.rows.every(isText)) return false
  const isItem = (list: string, item: unknown): boolean =>
    isText(item) ||
    (isRecord(item) && list === 'paths' && isText(item.path) && typeof (item.write ?? false) === 'boolean') ||
    (isRecord(item) && list === 'secrets' && isText(item.name) && Array.isArray(item.hosts) && item.hosts.every(isText))
  return Object.entries(value.allow).every(([list, items]) =>
    list === 'readWithNetwork'
      ? typeof items === 'boolean'
      : Array.isArray(items) && items.every((item) => isItem(list, item)),
  )
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

function isText(value: unknown): value is string {
  return typeof value === 'string'
}
