// No mount can protect a repository that does not exist yet. So the files that tell Git what to run are noted before
// a sandbox first changes anything, at any depth, and after a turn those that are new or changed are set aside.
import { hash } from 'node:crypto'
import * as fs from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { setImmediate as giveWay } from 'node:timers/promises'
import { entriesOf, entryAt, isWithin, realPath } from './files.ts'
import { trustedPart } from './git-settings.ts'
import { looksLikeGitFolder, pointer } from './git.ts'

const maxReadBytes = 1024 * 1024
/** The walk gives way this often. Listing each folder asynchronously would take four times the work. */
const sliceMs = 1

/** A `redirect` sends Git to another folder for its hooks and config. */
type Role = 'config' | 'hook' | 'redirect' | 'unlisted'

interface Noted {
  role: Role
  stamp: string
  /** In base64. */
  config?: string
}

interface Survey {
  gitFolders: Set<string>
  files: Map<string, Noted>
}

/** What was there before a sandbox could change it. It is stored as JSON. */
export interface Baseline {
  roots: string[]
  /** The paths that every sandbox holds read-only: a change there is the user's own. */
  mounted: string[]
  files: Record<string, Noted>
}

async function survey(roots: string[], signal: AbortSignal | undefined): Promise<Survey> {
  const found: Survey = { gitFolders: new Set(), files: new Map() }
  const note = (path: string, role: Role): void => {
    const entry = entryAt(path)
    if (!entry) return
    const content = smallFile(path)
    // Where there is no content to compare, the change time serves: no program can set it.
    const stamp = content ? `${entry.mode & 0o100} ${hash('sha256', content)}` : `${entry.ino} ${entry.ctimeMs}`
    found.files.set(path, { role, stamp, ...(role === 'config' && { config: content?.toString('base64') }) })
  }
  const pending = [...roots]
  for (let folder, sliceEnd = 0; (folder = pending.pop());) {
    if (performance.now() >= sliceEnd) {
      await giveWay(undefined, { signal })
      sliceEnd = performance.now() + sliceMs
    }
    const entries = listing(folder)
    if (!entries) found.files.set(folder, { role: 'unlisted', stamp: '' })
    const names = new Set<string>()
    for (const entry of entries ?? []) {
      // A file system may ignore case.
      const name = entry.name.toLowerCase()
      names.add(name)
      if (entry.isDirectory()) pending.push(`${folder}/${entry.name}`)
      else if (name === '.git') note(join(folder, entry.name), 'redirect')
    }
    if (!looksLikeGitFolder((name) => names.has(name.toLowerCase()))) continue
    found.gitFolders.add(folder)
    for (const name of ['config', 'config.worktree']) note(join(folder, name), 'config')
    note(join(folder, 'commondir'), 'redirect')
    const hooks = join(folder, 'hooks')
    if (!entryAt(hooks)?.isDirectory()) note(hooks, 'hook')
    // No hook's name has a dot, unlike those of samples and of files that were set aside.
    else for (const { name } of entriesOf(hooks)) if (!name.includes('.')) note(join(hooks, name), 'hook')
  }
  return found
}

function listing(folder: string): fs.Dirent[] | undefined {
  try {
    return fs.readdirSync(folder, { withFileTypes: true })
  } catch {
    // A name that is not UTF-8 looks missing, but is there.
    return entryAt(folder) || folder.includes('\ufffd') ? undefined : []
  }
}

/** A sandbox may still be running, and must not be able to turn the work on another folder by swapping in a link. */
function inFolderOf(path: string, work: (file: string) => boolean): boolean {
  const folder = fs.openSync(dirname(path), fs.constants.O_RDONLY | fs.constants.O_DIRECTORY)
  try {
    const pinned = process.platform === 'linux' ? `/proc/self/fd/${folder}` : dirname(path)
    if (realPath(pinned) !== dirname(path)) throw new Error('its folder has moved')
    const { mode } = fs.fstatSync(folder)
    if ((mode & 0o700) !== 0o700) fs.fchmodSync(folder, mode | 0o700)
    return work(join(pinned, basename(path)))
  } finally {
    fs.closeSync(folder)
  }
}

/** Nothing unless it is a small, regular file that can be read. */
function smallFile(file: string): Buffer | undefined {
  if (!entryAt(file)?.isFile()) return undefined
  let handle: number | undefined
  try {
    handle = fs.openSync(file, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK)
    return fs.fstatSync(handle).size <= maxReadBytes ? fs.readFileSync(handle) : undefined
  } catch {
    return undefined
  } finally {
    if (handle !== undefined) fs.closeSync(handle)
  }
}

/** Renames a file so that Git ignores it, leaving `standIn` in its place. Gives what to tell the user. */
export function setAside(path: string, standIn?: (file: string) => string | undefined): string | undefined {
  const suffix = `.disarmed-${crypto.randomUUID().slice(0, 8)}`
  try {
    const isDone = inFolderOf(path, (file) => {
      const text = standIn?.(file)
      if (standIn && text === undefined) return false
      fs.renameSync(file, file + suffix)
      if (text) fs.writeFileSync(file, text, { flag: 'wx' })
      return true
    })
    if (!isDone) return undefined
    return `Renamed ${path} to ${basename(path)}${suffix}: it has changed since a session began, and tells your Git what to run. Read it before you restore it.`
  } catch (error) {
    return `Could not rename ${path} (${(error as Error).message}). It tells your Git what to run: read it before you use Git there.`
  }
}

export async function takeBaseline(roots: string[], mounted: string[], signal: AbortSignal): Promise<Baseline> {
  return { roots, mounted, files: Object.fromEntries((await survey(roots, signal)).files) }
}

/** Gives what to tell the user. */
export async function disarmNested(
  { roots, mounted, files: known }: Baseline,
  git: string | undefined,
  signal: AbortSignal | undefined,
): Promise<string[]> {
  const { gitFolders, files } = await survey(roots, signal)
  const changed = [...files]
    .filter(([path, { stamp }]) => known[path]?.stamp !== stamp && !mounted.some((it) => isWithin(path, it)))
    .sort(([a], [b]) => (a < b ? -1 : 1))
  return changed.flatMap(([path, { role }]) => {
    if (role === 'unlisted')
      return `Could not look in ${path} for Git hooks and config. Check it before you use Git there.`
    if (role === 'redirect' && gitFolders.has(pointer(path) ?? '')) return []
    const before = Buffer.from(known[path]?.config ?? '', 'base64')
    const standIn = (file: string): string | undefined =>
      trustedPart({ now: smallFile(file), before }, dirname(path), git)
    return setAside(path, role === 'config' ? standIn : undefined) ?? []
  })
}
