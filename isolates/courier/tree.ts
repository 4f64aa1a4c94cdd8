// A folder described so that two machines can tell how their copies differ. Both ends of a transfer use it.
import { createHash } from 'node:crypto'
import { closeSync, constants, fstatSync, lstatSync, openSync, readdirSync, readlinkSync, readSync } from 'node:fs'
import type { Stats } from 'node:fs'
import { join } from 'node:path'
import { setImmediate as nextTurn } from 'node:timers/promises'

/** `folder`, `link TARGET`, `file HASH`, `program HASH` (a file that may be run), or `unreadable`. */
export type Stamp = string

/** By path from the top of the tree. A folder comes before its entries. */
export type Listing = Map<string, Stamp>

export interface Tree {
  root: string
  /** For a tree of one file: its name in `root`. */
  only?: string
  /** Paths where other trees are mounted. */
  excluded: string[]
}

export const chunkBytes: number = 2 ** 19

/** A file changed this recently could change again without its times showing it. */
const settledMs = 2000

const stretchMs = 10
let stretchStart = 0

/** Calls here are synchronous, since a trip to the thread pool costs far more than most of them. So others need turns. */
async function giveWay(): Promise<void> {
  if (performance.now() - stretchStart < stretchMs) return
  await nextTurn()
  stretchStart = performance.now()
}

function namesIn(folder: string): string[] | undefined {
  try {
    return readdirSync(folder)
  } catch {
    return undefined
  }
}

export const linkTarget = (stamp: Stamp): string | undefined => (stamp.startsWith('link ') ? stamp.slice(5) : undefined)
export const hasContent = (stamp: Stamp | undefined): boolean => /^(file|program) /.test(stamp ?? '')

/** Reads a regular file, following no link. The stamp is that of exactly the bytes that `take` was given. */
export async function readContent(path: string, take?: (chunk: Buffer) => Promise<void>): Promise<Stamp> {
  const file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK)
  try {
    const entry = fstatSync(file)
    if (!entry.isFile()) throw new Error(`${path} is not a regular file`)
    const digest = createHash('sha256')
    // No further than its present end, which a log that is being written would keep moving.
    for (let left = entry.size; left > 0;) {
      await giveWay()
      const buffer = Buffer.allocUnsafe(Math.min(left, chunkBytes))
      const bytesRead = readSync(file, buffer)
      left = bytesRead ? left - bytesRead : 0
      digest.update(buffer.subarray(0, bytesRead))
      await take?.(buffer.subarray(0, bytesRead))
    }
    return `${entry.mode & 0o100 ? 'program' : 'file'} ${digest.digest('base64url')}`
  } finally {
    closeSync(file)
  }
}

/** Remembers what it has read, so that a later look reads only the files that changed. */
export class Surveyor {
  readonly #known = new Map<string, { signature: string; stamp: Stamp }>()

  /** Undefined for what is missing, and for sockets, pipes and devices, which do not travel. */
  async stamp(path: string): Promise<Stamp | undefined> {
    await giveWay()
    try {
      const entry = lstatSync(path)
      if (entry.isDirectory()) return 'folder'
      if (entry.isSymbolicLink()) return `link ${readlinkSync(path)}`
      return entry.isFile() ? await this.#stampFile(path, entry) : undefined
    } catch (error) {
      return /^(ENOENT|ENOTDIR)$/.test((error as NodeJS.ErrnoException).code ?? '') ? undefined : 'unreadable'
    }
  }

  async list({ root, only, excluded }: Tree): Promise<Listing> {
    const listing: Listing = new Map()
    const visit = async (path: string): Promise<void> => {
      const stamp = excluded.includes(path) ? undefined : await this.stamp(join(root, path))
      if (stamp) listing.set(path, stamp)
      if (stamp !== 'folder') return
      const names = namesIn(join(root, path))
      if (!names) listing.set(path, 'unreadable')
      for (const name of names ?? []) await visit(`${path}/${name}`)
    }
    for (const name of only ? [only] : readdirSync(root)) await visit(name)
    return listing
  }

  async #stampFile(path: string, { ino, size, mtimeMs, ctimeMs }: Stats): Promise<Stamp> {
    const signature = `${ino} ${size} ${mtimeMs} ${ctimeMs}`
    const known = this.#known.get(path)
    if (known?.signature === signature) return known.stamp
    const isSettled = Date.now() - ctimeMs > settledMs
    const stamp = await readContent(path)
    if (isSettled) this.#known.set(path, { signature, stamp })
    return stamp
  }
}

/** The folders on the way to a path, outermost first. */
export function parentsOf(path: string): string[] {
  return Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index))
}

/** The paths that differ, each folder before its entries. What could not be read counts as unchanged. */
export function differences(before: Listing, now: Listing): string[] {
  return [...new Set([...before.keys(), ...now.keys()])]
    .filter((path) => before.get(path) !== now.get(path))
    .filter((path) => [...parentsOf(path), path].every((step) => now.get(step) !== 'unreadable'))
    .sort()
}
