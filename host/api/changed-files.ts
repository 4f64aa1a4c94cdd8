// Which files a task changed. It compares what lstat says, so it opens no file, follows no link and runs no Git.
import { lstat, readdir } from 'node:fs/promises'
import { join } from 'node:path'
import type { ChangedFile } from './summary.ts'

const skipped = ['.git', 'node_modules']
const maxEntries = 200_000

/** A stamp for each file, by its path in the workspace. */
export type Listing = Map<string, string>

/** Undefined for a workspace of over `maxEntries` files and folders. */
export async function listFiles(workspace: string): Promise<Listing | undefined> {
  const listing: Listing = new Map()
  const folders = ['']
  for (const folder of folders) {
    const entries = await readdir(join(workspace, folder), { withFileTypes: true }).catch(() => [])
    if (listing.size + folders.length + entries.length > maxEntries) return undefined
    const visits = entries.map(async (entry) => {
      const path = join(folder, entry.name)
      if (skipped.includes(entry.name)) return
      if (entry.isDirectory()) return void folders.push(path)
      // Unlike the time of modification, that of the last change cannot be set back.
      const stats = await lstat(join(workspace, path), { bigint: true }).catch(() => undefined)
      if (stats) listing.set(path, `${stats.ino} ${stats.size} ${stats.ctimeNs}`)
    })
    await Promise.all(visits)
  }
  return listing
}

export function changesBetween(before: Listing, after: Listing): ChangedFile[] {
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((path) => before.get(path) !== after.get(path))
    .sort()
    .map((path) => ({ path, change: !before.has(path) ? 'added' : after.has(path) ? 'modified' : 'deleted' }))
}
