// What is installed. Writing this file is the one step that makes an installation or a removal take effect.
// It may come from another machine, so nothing in it is consent: that is in the grant store.
import { join } from 'node:path'
import { UserError } from '../errors.ts'
import { readIfPresent, writePrivateFile } from '../files/private-file.ts'
import { isMapping } from '../loader/rows.ts'
import { oneLine } from '../terminal-text.ts'
import { suggest } from '../text/nearest.ts'

export interface LockEntry {
  name: string
  version?: string
  /** What `update` fetches. */
  source: string
  /** What a restore fetches: the source, pinned to a version or a commit. */
  resolved: string
  /** Of the package as it was fetched. */
  content: string
  /** Of the package with its dependencies. It names the folder in the store, and grants bind to it. */
  digest: string
  /** The bundle's patch file, within the package. */
  patch: string
  cells: string[]
  /** The grants that it asked for, so that an update can tell which requests are new. */
  requests: string[]
  ranScripts: boolean
  /** npm's lockfile for its dependencies. */
  dependencies?: unknown
}

const version = 1

export const packageName = /^(@[\w~-][\w.~-]{0,99}\/)?[A-Za-z0-9][\w.~-]{0,99}$/

export function lockPath(home: string): string {
  return join(home, 'plugins', 'lock.json')
}

export function storePath(home: string, digest: string): string {
  return join(home, 'plugins', 'store', digest.replace('sha256:', ''))
}

export function readLock(home: string): LockEntry[] {
  const file = lockPath(home)
  const text = readIfPresent(file)
  if (!text?.trim()) return []
  const damaged = (why: string): UserError =>
    new UserError(`${file} is damaged: ${why}. Repair it, or delete it and add the plugins again.`)
  let lock: { version?: unknown; plugins?: unknown } | null
  try {
    lock = JSON.parse(text)
  } catch {
    throw damaged('it is not JSON')
  }
  if (typeof lock?.version === 'number' && lock.version > version) {
    throw new UserError(`${file} has format version ${lock.version}. Upgrade Cordon to read it.`)
  }
  if (lock?.version !== version || !Array.isArray(lock.plugins)) throw damaged('it lacks "version" or "plugins"')
  const bad = lock.plugins.findIndex((entry) => !isEntry(entry))
  if (bad >= 0) throw damaged(`plugin ${bad + 1} is malformed`)
  return lock.plugins
}

export function writeLock(home: string, entries: LockEntry[]): Promise<void> {
  const plugins = entries.toSorted((a, b) => (a.name < b.name ? -1 : 1))
  return writePrivateFile(lockPath(home), `${JSON.stringify({ version, plugins }, null, 2)}\n`)
}

export function lockedEntry(home: string, name: string): LockEntry {
  const entries = readLock(home)
  const entry = entries.find((each) => each.name === name)
  if (entry) return entry
  const names = entries.map((each) => each.name)
  const advice = names.length > 0 ? suggest(name, names) : 'Install one with "cordon plugin add".'
  throw new UserError(oneLine(`No plugin named "${name}" is installed. ${advice}`))
}

function isEntry(value: unknown): value is LockEntry {
  if (!isMapping(value)) return false
  const { name, source, resolved, content, digest, patch, cells, requests } = value
  const isText = (item: unknown): item is string => typeof item === 'string'
  return (
    [name, source, resolved, content, digest, patch].every(isText) &&
    [cells, requests].every((list) => Array.isArray(list) && list.every(isText)) &&
    packageName.test(name as string) &&
    /^sha256:[0-9a-f]{64}$/.test(digest as string) &&
    !(patch as string).split('/').includes('..')
  )
}
