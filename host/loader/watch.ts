// Files are polled by path. Unlike a watch on an inode or a folder, that survives an editor's rename-on-save, a file or
// a folder that does not exist yet, a link that is repointed, and file systems that send no events.
import { statSync } from 'node:fs'

export interface FileWatcher {
  /**
   * Replaces the set of files. One that stays in the set misses no change. A new one counts as changed if it was written
   * after `readSince`, the `Date.now()` at which its reader began.
   */
  update(files: Iterable<string>, readSince?: number): void
  close(): void
}

/**
 * Calls `onChange` with the files that were written, created or removed, once they have all been quiet for an interval.
 * It does not keep the process alive.
 */
export function watchFiles(
  files: Iterable<string>,
  onChange: (changed: string[]) => void,
  { intervalMs = 200 }: { intervalMs?: number } = {},
): FileWatcher {
  let stamps = new Map<string, string>()
  const changed = new Set<string>()

  function update(next: Iterable<string>, readSince?: number): void {
    stamps = new Map([...next].map((file) => [file, stamps.get(file) ?? stampOf(file, readSince)]))
  }

  function poll(): void {
    let quiet = true
    for (const [file, before] of stamps) {
      const now = stampOf(file)
      if (now === before) continue
      stamps.set(file, now)
      changed.add(file)
      quiet = false
    }
    if (!quiet || changed.size === 0) return
    const batch = [...changed]
    changed.clear()
    onChange(batch)
  }

  update(files)
  const timer = setInterval(poll, intervalMs).unref()
  return { update, close: () => clearInterval(timer) }
}

function stampOf(file: string, readSince = Infinity): string {
  try {
    const stats = statSync(file, { bigint: true, throwIfNoEntry: false })
    if (stats && stats.ctimeMs > readSince) return 'newer than what was read'
    return stats ? `${stats.ino} ${stats.size} ${stats.mtimeNs} ${stats.ctimeNs}` : 'missing'
  } catch {
    return 'unreadable'
  }
}
