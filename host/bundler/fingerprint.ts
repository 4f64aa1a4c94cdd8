import { createHash } from 'node:crypto'
import { readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs'
import { join } from 'node:path'

/** For each path that a bundle depends on, its fingerprint when the bundle was made. */
export type Fingerprints = Record<string, string>

export function sha256(content: string | Uint8Array): string {
  return createHash('sha256').update(content).digest('hex')
}

/** A file's content, or a folder's names and links, since those decide what an import resolves to. */
export function fingerprint(path: string): string {
  try {
    const stats = statSync(path)
    if (stats.isFile()) return sha256(readFileSync(path))
    const names = readdirSync(path, { withFileTypes: true }).map((entry) =>
      entry.isSymbolicLink() ? `${entry.name}>${readlinkSync(join(path, entry.name))}` : entry.name,
    )
    return sha256(names.sort().join('\0'))
  } catch {
    return 'unreadable'
  }
}
