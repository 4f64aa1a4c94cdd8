// Whole-file reads and writes. They are synchronous, so no other call comes between a check and its write.
import { randomUUID } from 'node:crypto'
import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import type { FsTarget } from '../../sdk/index.ts'
import { FsError, megabytes } from './errors.ts'
import { requireRegular, versionOf } from './targets.ts'

/** The caller closes the file. Opening a pipe or a device can block or have effects, so it is looked at first. */
export function openRegular(target: FsTarget): { file: number; stats: fs.BigIntStats } {
  const stats = fs.statSync(target.targetKey, { bigint: true })
  requireRegular(stats, target)
  return { file: fs.openSync(target.targetKey, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK), stats }
}

export function readWhole(target: FsTarget, maxBytes: number): Buffer {
  const { file, stats } = openRegular(target)
  try {
    if (stats.size <= maxBytes) return fs.readFileSync(file)
    const limit = maxBytes < 2 ** 20 ? `${maxBytes} bytes` : megabytes(maxBytes)
    throw new FsError(
      'FS_TOO_LARGE',
      `${target.displayPath} has ${stats.size} bytes, and the limit here is ${limit}. Use a shell command on it.`,
    )
  } finally {
    fs.closeSync(file)
  }
}

/** Replaces the file in one step, so a reader or a crash never meets half of it. Returns the new version. */
export function writeWhole({ targetKey }: FsTarget, bytes: Uint8Array, existing: fs.BigIntStats | undefined): string {
  // A rename would get past the file's own permissions.
  if (existing) fs.accessSync(targetKey, fs.constants.W_OK)
  else makeFolders(dirname(targetKey))
  const draft = join(dirname(targetKey), `.cordon-${randomUUID()}.tmp`)
  const file = fs.openSync(draft, 'wx', existing ? 0o600 : 0o666)
  try {
    fs.writeFileSync(file, bytes)
    if (existing) {
      copyOwnerAndMode(file, existing)
      fs.fdatasyncSync(file)
    }
    fs.renameSync(draft, targetKey)
    return versionOf(fs.fstatSync(file, { bigint: true }))
  } catch (error) {
    fs.rmSync(draft, { force: true })
    throw error
  } finally {
    fs.closeSync(file)
  }
}

/** Node's recursive mkdir reports a read-only mount as a missing file. */
function makeFolders(path: string): void {
  if (fs.existsSync(path)) return
  makeFolders(dirname(path))
  fs.mkdirSync(path)
}

function copyOwnerAndMode(file: number, { uid, gid, mode }: fs.BigIntStats): void {
  try {
    fs.fchownSync(file, Number(uid), Number(gid))
  } catch {
    // Only root may give a file away; it then belongs to its last writer.
  }
  fs.fchmodSync(file, Number(mode) & 0o7777)
}
