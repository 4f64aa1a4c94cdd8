// Invariant: every file is written before any link exists, and only by creating it, so no entry can reach outside.
import { copyFileSync, createWriteStream, linkSync, mkdirSync, readdirSync, readlinkSync, statSync } from 'node:fs'
import { chmodSync, lstatSync, renameSync, rmSync, symlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { entries } from 'tar'
import { UserError } from '../errors.ts'
import { realPath } from '../sandbox/files.ts'
import { filesOf, refusal, sizeMeter } from './tree.ts'

const modeOf = (mode: number = 0): number => (mode & 0o100 ? 0o755 : 0o644)

/** `target` must not exist. An archive that holds just one folder, as npm's do, gives that folder's content. */
export async function unpack(input: AsyncIterable<Uint8Array>, target: string, label: string): Promise<void> {
  const root = `${target}.unpacked`
  const count = sizeMeter(label)
  const links: [path: string, target: string][] = []
  const placeOf = (name: string): string => {
    if (name.startsWith('/') || name.split('/').includes('..')) {
      throw refusal(`${label} has an entry outside its own folder: ${name}. Do not trust it.`)
    }
    return join(root, name)
  }
  mkdirSync(root)
  try {
    for await (const entry of entries(input, { strict: true })) {
      count(entry.size)
      const path = placeOf(entry.path)
      if (entry.type === 'Directory') continue
      mkdirSync(dirname(path), { recursive: true })
      if (entry.type === 'SymbolicLink') links.push([path, entry.linkpath!])
      else if (entry.type === 'Link') {
        const original = placeOf(entry.linkpath!)
        count(statSync(original).size)
        linkSync(original, path)
      } else if (entry.type.endsWith('File')) {
        await pipeline(entry.body, createWriteStream(path, { mode: modeOf(entry.mode) }))
      } else throw refusal(`${label} holds ${entry.path}, which is neither a file nor a link. Do not trust it.`)
    }
    // Every link's folder exists by now, so one link cannot stand on the way to another.
    for (const [path, linked] of links) symlinkSync(linked, path)
  } catch (error) {
    if (error instanceof UserError) throw error
    throw refusal(`${label} cannot be unpacked: ${(error as Error).message}. Check that it is a whole tar archive.`)
  }
  const [only, ...others] = readdirSync(root)
  const isWrapped = only !== undefined && others.length === 0 && lstatSync(join(root, only)).isDirectory()
  renameSync(isWrapped ? join(root, only) : root, target)
  rmSync(root, { recursive: true, force: true })
}

/** Dependencies are installed afresh, so a folder's own are left behind. */
export function copyFolder(source: string, target: string, home: string, leftOut?: RegExp): void {
  const root = realPath(source)
  const skips = (name: string): boolean =>
    /(^|\/)(\.git|node_modules)$/.test(name) || leftOut?.test(name) || join(root, name) === realPath(home)
  mkdirSync(target)
  for (const { name, stats } of filesOf(root, skips)) {
    const [from, to] = [join(root, name), join(target, name)]
    mkdirSync(dirname(to), { recursive: true })
    if (stats.isSymbolicLink()) symlinkSync(readlinkSync(from), to)
    else if (stats.isFile()) {
      copyFileSync(from, to)
      chmodSync(to, modeOf(Number(stats.mode)))
    }
  }
}
