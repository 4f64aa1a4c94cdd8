// Invariant: a workspace's .cordon folder has no effect until the user has trusted exactly its present content. Callers
// get the bytes that were hashed, so a file cannot change between the check and its use.
import { createHash } from 'node:crypto'
import { lstatSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { UserError } from '../errors.ts'
import { fileError, readIfPresent, writePrivateFile } from '../files/private-file.ts'
import { oneLine } from '../terminal-text.ts'
import { realPath } from './policy-file.ts'

export interface WorkspacePlace {
  home: string
  workspace: string
}

export interface WorkspaceConfig {
  state: 'absent' | 'untrusted' | 'changed' | 'trusted'
  folder: string
  /** By path inside the folder. Empty unless trusted. */
  files: ReadonlyMap<string, Buffer>
  hash?: string
  /** What to tell the user when the folder is there but ignored. */
  notice?: string
}

const maxEntries = 5_000
const maxBytes = 32 * 1024 * 1024

export function trustedWorkspaceConfig(place: WorkspacePlace): WorkspaceConfig {
  const { folder, record, present } = locate(place)
  if (!present) return { state: 'absent', folder, files: new Map() }
  const ignored = (state: 'untrusted' | 'changed', why: string): WorkspaceConfig => {
    // An empty one is the sandbox's mount point, which a run that is going on or was killed has made.
    if (isEmptyFolder(folder)) return { state, folder, files: new Map() }
    const notice = oneLine(`Ignoring ${folder}: ${why}. Review it, then run "cordon policy trust" in the workspace.`)
    return { state, folder, files: new Map(), notice }
  }
  const stored = readIfPresent(record)
  if (stored === undefined) return ignored('untrusted', 'you have not trusted it')
  try {
    const { files, hash } = snapshot(folder)
    if (stored === recordText(folder, hash)) return { state: 'trusted', folder, files, hash }
  } catch (error) {
    // What can no longer be hashed is not what was trusted; trusting it again reports the cause.
    if (!(error instanceof UserError)) throw error
  }
  return ignored('changed', 'it has changed since you trusted it')
}

export async function trustWorkspace(place: WorkspacePlace): Promise<WorkspaceConfig> {
  const { folder, record, present } = locate(place)
  if (!present) throw new UserError(oneLine(`There is no workspace configuration at ${folder}. Check --workspace.`))
  const { files, hash } = snapshot(folder)
  await writePrivateFile(record, recordText(folder, hash))
  return { state: 'trusted', folder, files, hash }
}

/** Gives false when the workspace was not trusted. */
export function untrustWorkspace(place: WorkspacePlace): boolean {
  const { record } = locate(place)
  if (readIfPresent(record) === undefined) return false
  rmSync(record, { force: true })
  return true
}

function locate({ home, workspace }: WorkspacePlace): { folder: string; record: string; present: boolean } {
  const folder = join(realPath(resolve(workspace)), '.cordon')
  const record = join(home, 'trust', `${sha256(folder)}.json`)
  try {
    // In the user's home folder, .cordon is Cordon's own state.
    const present = lstatSync(folder, { throwIfNoEntry: false }) !== undefined && folder !== realPath(resolve(home))
    return { folder, record, present }
  } catch (cause) {
    throw fileError(folder, 'read', cause)
  }
}

function isEmptyFolder(path: string): boolean {
  try {
    return readdirSync(path).length === 0
  } catch {
    return false
  }
}

function recordText(folder: string, hash: string): string {
  return `${JSON.stringify({ version: 1, folder, hash })}\n`
}

function snapshot(folder: string): { files: Map<string, Buffer>; hash: string } {
  const files = new Map<string, Buffer>()
  let entries = 0
  let bytes = 0
  const visit = (name: string): void => {
    const path = join(folder, name)
    const stats = lstatSync(path)
    if (++entries > maxEntries || (bytes += stats.isFile() ? stats.size : 0) > maxBytes) {
      const limit = `${maxEntries} files or ${maxBytes / 1024 ** 2} MiB`
      throw new UserError(oneLine(`${folder} holds more than ${limit}. Keep only configuration in it.`))
    }
    if (stats.isDirectory()) for (const child of readdirSync(path).sort()) visit(join(name, child))
    else if (stats.isFile()) files.set(name, readFileSync(path))
    else throw new UserError(oneLine(`${path} is a link or a special file, which trust cannot cover. Use a copy.`))
  }
  try {
    visit('')
  } catch (cause) {
    throw fileError(folder, 'read', cause)
  }
  return { files, hash: sha256(JSON.stringify([...files].map(([name, content]) => [name, sha256(content)]))) }
}

function sha256(content: string | Buffer): string {
  return createHash('sha256').update(content).digest('hex')
}
