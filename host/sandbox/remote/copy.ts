// A folder here and its copy in a sandbox elsewhere. Each side's listing is kept from the last exchange, so a change is
// known to be one side's or both. Nothing that changed here is ever overwritten or removed, and no link is followed.
import { randomBytes } from 'node:crypto'
import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { differences, hasContent, linkTarget, parentsOf, Surveyor } from '../../../isolates/courier/tree.ts'
import type { Listing, Stamp, Tree } from '../../../isolates/courier/tree.ts'
import { entryAt, realPath } from '../files.ts'
import type { Courier } from './courier.ts'
import { refusalOf } from './refusals.ts'

interface Change {
  path: string
  /** Undefined for a removal. */
  stamp: Stamp | undefined
  /** Where a file's new content is waiting. */
  staged?: string
}

const maxNamed = 5
const randomName = (): string => randomBytes(6).toString('hex')

function record(listing: Listing, { path, stamp }: Change): void {
  if (stamp) listing.set(path, stamp)
  else listing.delete(path)
}

function signatureOf(path: string): string {
  const entry = entryAt(path)
  return `${entry?.ino} ${entry?.size} ${entry?.ctimeMs}`
}

function listed(items: string[]): string {
  const more = items.length > maxNamed ? ` and ${items.length - maxNamed} more` : ''
  return items.slice(0, maxNamed).join(', ') + more
}

/** One file that cannot be saved, as when its path is too long, must not cost the other changes. */
function save(staged: string, path: string): boolean {
  try {
    fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
    fs.renameSync(staged, path)
    return true
  } catch {
    return false
  }
}

export class Copy {
  readonly #tree: Tree
  readonly #realRoot: string
  readonly #remoteRoot: string
  readonly #surveyor = new Surveyor()
  readonly #here: Listing = new Map()
  readonly #there: Listing = new Map()

  constructor(tree: Tree, remoteRoot: string) {
    this.#tree = tree
    this.#realRoot = realPath(tree.root)
    this.#remoteRoot = remoteRoot
  }

  /** Sends what has changed here: the first time, everything. */
  async push(courier: Courier): Promise<void> {
    if (!this.#isInPlace()) return
    const now = await this.#surveyor.list(this.#tree)
    const sent: Change[] = []
    for (const path of differences(this.#here, now)) {
      // Until it has arrived whole it counts as changed here, or a later pull would take the damage for a change there.
      this.#here.set(path, 'unconfirmed')
      const change = { path, stamp: await this.#send(courier, path, now.get(path)) }
      record(this.#there, change)
      sent.push(change)
    }
    await courier.confirm()
    for (const change of sent) record(this.#here, change)
  }

  /** Gives the stamp of what was sent. */
  async #send(courier: Courier, path: string, stamp: Stamp | undefined): Promise<Stamp | undefined> {
    const remote = join(this.#remoteRoot, path)
    // A file or a link may have taken the place of a folder there.
    const missing = parentsOf(path).filter((parent) => this.#there.get(parent) !== 'folder')
    if (!stamp) {
      if (missing.length === 0) await courier.tell({ do: 'remove', path: remote })
      return undefined
    }
    for (const parent of missing) {
      await courier.tell({ do: 'make', path: join(this.#remoteRoot, parent), stamp: 'folder' })
      this.#there.set(parent, 'folder')
    }
    return courier.put(join(this.#tree.root, path), remote, stamp)
  }

  /** Another sandbox, which may write further up, can put a link in place of the whole tree. */
  #isInPlace(): boolean {
    return entryAt(this.#tree.root) !== undefined && realPath(this.#tree.root) === this.#realRoot
  }

  /** Brings back what has changed there. What cannot be applied is kept in a new folder in `keep`. Gives notices. */
  async pull(courier: Courier, keep: string): Promise<string[]> {
    const now = await courier.list({ ...this.#tree, root: this.#remoteRoot })
    const changes = differences(this.#there, now).map((path): Change => ({ path, stamp: now.get(path) }))
    if (changes.length === 0) return []
    const refusals = new Map(changes.map((change) => [change, refusalOf(change.path, change.stamp, this.#tree)]))
    const kept = join(keep, randomName())
    const staging = `${kept}.incoming`
    fs.mkdirSync(staging, { recursive: true, mode: 0o700 })
    try {
      // Everything arrives before anything is applied, so a lost connection leaves no half of a commit.
      const arrived = await this.#stage(
        changes.filter((change) => !refusals.get(change)),
        courier,
        staging,
      )
      const removals = arrived.filter(({ stamp }) => !stamp).reverse()
      const conflicts: string[] = []
      for (const change of [...removals, ...arrived.filter(({ stamp }) => stamp)]) {
        const problem = await this.#apply(change).catch((error: NodeJS.ErrnoException) => error.code ?? error.message)
        if (problem) {
          const isLost = change.staged && !save(change.staged, join(kept, change.path))
          conflicts.push(
            `${change.path.slice(0, 100)} (${problem}${isLost ? ', and the other could not be saved' : ''})`,
          )
        }
        record(this.#there, change)
      }
      const refused = changes.filter((change) => refusals.get(change))
      for (const change of refused) record(this.#there, change)
      const { root } = this.#tree
      const reasons = refused.map((change) => `${change.path.slice(0, 100)} (${refusals.get(change)})`)
      const saved = entryAt(kept) ? ` The sandbox's files are in ${kept}.` : ''
      return [
        ...(refused.length > 0 ? [`Did not bring back to ${root}: ${listed(reasons)}.`] : []),
        ...(conflicts.length > 0 ? [`Kept yours in ${root}: ${listed(conflicts)}.${saved}`] : []),
      ]
    } finally {
      fs.rmSync(staging, { recursive: true, force: true })
    }
  }

  /** Leaves out a file that has gone since it was listed. */
  async #stage(changes: Change[], courier: Courier, staging: string): Promise<Change[]> {
    const files = changes.filter(({ stamp }) => hasContent(stamp))
    files.forEach((file, index) => (file.staged = join(staging, String(index))))
    const stamps = await courier.fetch(
      files.map(({ path, staged }) => ({ path: join(this.#remoteRoot, path), destination: staged! })),
    )
    files.forEach((file, index) => (file.stamp = stamps[index]))
    return changes.filter(({ staged, stamp }) => !staged || stamp)
  }

  /** Gives the reason if it leaves the entry as it is. */
  async #apply(change: Change): Promise<string | undefined> {
    const { root } = this.#tree
    const path = join(root, change.path)
    const isReachable = (): boolean =>
      this.#isInPlace() && parentsOf(change.path).every((it) => entryAt(join(root, it))?.isDirectory())
    if (!isReachable()) return change.stamp && 'its folder is not here'
    const signature = signatureOf(path)
    const present = await this.#surveyor.stamp(path)
    if (present !== change.stamp) {
      // A socket or a pipe has no stamp, and is not ours to replace.
      if (present !== this.#here.get(change.path) || (!present && entryAt(path))) return 'changed on both sides'
      const incoming = join(dirname(path), `.cordon-incoming-${randomName()}`)
      try {
        if (change.stamp && change.stamp !== 'folder') prepare(incoming, change, path)
        if (signatureOf(path) !== signature || !isReachable()) return 'changed on both sides'
        // This fails for a folder that has gained entries here.
        if (present === 'folder') fs.rmdirSync(path)
        else if (present && !entryAt(incoming)) fs.unlinkSync(path)
        if (change.stamp === 'folder') fs.mkdirSync(path)
        else if (change.stamp) fs.renameSync(incoming, path)
      } finally {
        fs.rmSync(incoming, { force: true })
      }
    }
    record(this.#here, change)
    return undefined
  }
}

/** A file keeps the mode of the one that it replaces, or follows the umask. Only whether it may be run comes back. */
function prepare(incoming: string, { stamp, staged }: Change, replaced: string): void {
  if (!staged) return fs.symlinkSync(linkTarget(stamp!)!, incoming)
  const old = entryAt(replaced)
  const mode = (old?.isFile() ? old : fs.statSync(staged)).mode & 0o666
  fs.copyFileSync(staged, incoming, fs.constants.COPYFILE_EXCL | fs.constants.COPYFILE_FICLONE)
  fs.chmodSync(incoming, stamp!.startsWith('program ') ? mode | ((mode & 0o444) >> 2) : mode)
}
