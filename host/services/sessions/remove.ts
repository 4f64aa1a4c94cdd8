// A session's folder holds its sandbox's home and /tmp, so anything may be in it: links, folders without permissions,
// names that are not UTF-8, paths too long to name. The lock ensures that no sandbox is changing it meanwhile.
import { chmodSync, mkdtempSync, readdirSync, renameSync, lstatSync, rmdirSync, unlinkSync } from 'node:fs'
import { join } from 'node:path'
import { fileError } from '../../files/private-file.ts'
import { lockSession, resolveId, sessionDirectory } from './store.ts'

/** Each folder moves into one flat pile before it is emptied, which keeps every path short. */
function removeTree(root: string): void {
  const pile = mkdtempSync(join(root, 'removing-'))
  const folders = [root]
  for (const folder of folders) {
    for (const name of readdirSync(folder, 'buffer')) {
      const path = Buffer.concat([Buffer.from(`${folder}/`), name])
      if (path.toString() === pile) continue
      if (lstatSync(path).isDirectory()) {
        const moved = join(pile, String(folders.length))
        chmodSync(path, 0o700)
        renameSync(path, moved)
        folders.push(moved)
      } else unlinkSync(path)
    }
  }
  for (const folder of [...folders.slice(1), pile, root]) rmdirSync(folder)
}

export async function removeSession(home: string, prefix: string): Promise<void> {
  const id = resolveId(home, prefix)
  const directory = sessionDirectory(home, id)
  const lock = await lockSession(home, id)
  try {
    if (lstatSync(directory).isSymbolicLink()) unlinkSync(directory)
    else removeTree(directory)
  } catch (cause) {
    throw fileError(directory, 'written', cause)
  } finally {
    lock.release()
  }
}
