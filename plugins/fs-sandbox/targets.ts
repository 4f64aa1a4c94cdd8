import { readlinkSync, realpathSync, statSync, type BigIntStats } from 'node:fs'
import { homedir } from 'node:os'
import { basename, dirname, join, resolve } from 'node:path'
import type { FsInfo, FsLocation, FsTarget } from '../../sdk/index.ts'
import { FsError } from './errors.ts'

const maxLinks = 40
const maxPathLength = 4096

export function toTarget(location: FsLocation, cwd: string): FsTarget {
  const path = typeof location === 'string' ? location : location.targetKey
  if (path === '' || path.includes('\0') || path.length > maxPathLength) {
    throw new FsError('FS_NOT_FOUND', `A path must have 1 to ${maxPathLength} characters, none of them NUL.`)
  }
  const absolute = resolve(cwd, path.replace(/^~(?=\/|$)/, homedir))
  return {
    targetKey: followLinks(absolute, maxLinks),
    displayPath: typeof location === 'string' ? absolute : location.displayPath,
  }
}

/** Like realpath, for a file that may not exist yet. If the path is unusable, the operation on it will say why. */
function followLinks(path: string, linksLeft: number): string {
  try {
    return realpathSync.native(path)
  } catch {
    if (path === dirname(path)) return path
  }
  const folder = followLinks(dirname(path), linksLeft)
  const entry = join(folder, basename(path))
  try {
    return linksLeft === 0 || !isDangling(entry)
      ? entry
      : followLinks(resolve(folder, readlinkSync(entry)), linksLeft - 1)
  } catch {
    return entry
  }
}

function isDangling(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false }) === undefined
}

export function statOf(target: FsTarget): BigIntStats | undefined {
  return statSync(target.targetKey, { bigint: true, throwIfNoEntry: false })
}

/** Leaves out the change time, so that `chmod +x` does not make a file stale. */
export function versionOf(stats: BigIntStats): string {
  return `${stats.ino}-${stats.size}-${stats.mtimeNs}`
}

export function infoOf(stats: BigIntStats): FsInfo {
  const version = versionOf(stats)
  if (stats.isFile()) return { version, type: 'file', size: Number(stats.size) }
  return { version, type: stats.isDirectory() ? 'directory' : 'other' }
}

export function requireRegular(stats: BigIntStats, { displayPath }: FsTarget): void {
  if (stats.isFile()) return
  const kind = stats.isFIFO() ? 'a named pipe' : stats.isSocket() ? 'a socket' : 'a device'
  const problem = stats.isDirectory() ? 'is a directory. Name a file in it.' : `is ${kind}, not a regular file.`
  throw new FsError('FS_NOT_REGULAR_FILE', `${displayPath} ${problem}`)
}
