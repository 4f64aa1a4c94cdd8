// The installed packages, as a starting or running supervisor sees them.
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { dshServices } from '../../sdk/dsh/services.ts'
import { UserError } from '../errors.ts'
import { compose, flatten, type ComposeOptions, type Composition, type ExtraBundle } from '../loader/index.ts'
import { GrantStore, type StoredGrant } from '../policy/index.ts'
import { isBuiltIn, isMountable } from './entry.ts'
import { lockPath, readLock, storePath, type LockEntry } from './lockfile.ts'
import { treeDigest } from './tree.ts'

/** Under this name, which decides whose data it gets. */
export function isAccepted({ name, digest }: LockEntry, grants: StoredGrant[]): boolean {
  return grants.some((grant) => grant.digest === digest && grant.name === name && grant.origin === 'consent')
}

/** The rows of others that the user has let this package's patch change. */
export function editableRows({ digest, patch }: LockEntry, grants: StoredGrant[]): string[] {
  return grants.flatMap((grant) => (grant.digest === digest && grant.edits?.patch === patch ? grant.edits.rows : []))
}

/** Why the package must not run, if it must not. */
export function faultOf(home: string, entry: LockEntry, grants: StoredGrant[]): string | undefined {
  const { name, digest } = entry
  const folder = storePath(home, digest)
  const fault = !existsSync(folder)
    ? 'is not in the store'
    : treeDigest(folder, home) !== digest
      ? 'has changed since you accepted it'
      : !isAccepted(entry, grants) && 'has not been accepted'
  return fault ? `The plugin ${name} ${fault}, so it is not run. "cordon plugin add" restores it.` : undefined
}

/** `compose`, with the bundle of every installed package. */
export function composeInstalled(options: ComposeOptions): Composition {
  const { home } = options
  const entries = readLock(home)
  const store = new GrantStore(home)
  const grants = entries.length > 0 ? store.list() : []
  const faults: string[] = []
  const folders = new Map<string, string>()
  const extraBundles = entries.flatMap((entry): ExtraBundle[] => {
    const fault = faultOf(home, entry, grants)
    const guards = grants.some(
      ({ digest, allow }) => digest === entry.digest && allow.permissions?.includes('tools:guard'),
    )
    if (fault && guards) throw new UserError(`${fault} It guards tool calls, so nothing runs without it.`)
    if (fault) return (faults.push(fault), [])
    const folder = storePath(home, entry.digest)
    folders.set(entry.name, folder)
    return [{ file: join(folder, entry.patch), owner: entry.name, mayEdit: editableRows(entry, grants) }]
  })
  let composition: Composition
  try {
    composition = compose({ ...options, extraBundles })
  } catch (error) {
    // A patch for a row of a package that is not run finds no such row, and the fault is what has to be put right.
    if (faults[0] && error instanceof UserError) error.message = `${faults[0]} ${error.message}`
    throw error
  }
  for (const row of flatten([...composition.host, ...composition.preset])) {
    const folder = folders.get(row.insertedBy.layer.owner ?? '')
    // The permission sheet has said that these rows will not work, or they are not needed.
    if (folder && !row.children && (isBuiltIn(row.name) || !isMountable(folder, row))) row.disabled = true
    // It would wait for ever for a service of DSH's that Cordon lacks.
    if (folder && row.inject) {
      row.inject = Object.fromEntries(Object.entries(row.inject).filter(([name]) => !dshServices.includes(name)))
    }
  }
  const files = [...composition.files, lockPath(home), ...(entries.length > 0 ? [store.file] : [])]
  // It has said the same of edits to other rows, and a line about them in every run would be noise.
  const warnings = composition.warnings.filter((line) => !/may change only its own rows|No row has the id/.test(line))
  return { ...composition, files, warnings: [...faults, ...warnings] }
}
