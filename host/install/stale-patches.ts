// A patch for a row that is gone stops the next start, and could hand its config to the next package with that id.
import { join } from 'node:path'
import { UserError } from '../errors.ts'
import { readIfPresent } from '../files/private-file.ts'
import { profileLayers } from '../loader/catalogue.ts'
import { idsOnlyIn, type ExtraBundle } from '../loader/compose.ts'
import { editPatchFile, isEditOf } from '../loader/patch-file.ts'
import { readLock, storePath, type LockEntry } from './lockfile.ts'

/** Call it once the lockfile no longer names `gone`. Any sooner, and a plugin that was disabled would start. */
export async function dropStalePatches(home: string, gone: LockEntry): Promise<void> {
  const bundleOf = ({ digest, patch, name }: LockEntry): ExtraBundle => ({
    file: join(storePath(home, digest), patch),
    owner: name,
  })
  const ids = idsOnlyIn(bundleOf(gone), readLock(home).map(bundleOf), { home })
  for (const { file } of profileLayers({ home }).values()) {
    try {
      const text = readIfPresent(file)
      if (!ids.some((id) => text?.includes(id))) continue
      await editPatchFile(file, (patches) => (patches.items = patches.items.filter((item) => !isEditOf(ids, item))))
    } catch (error) {
      // A broken file is reported by the run that uses it.
      if (!(error instanceof UserError)) throw error
    }
  }
}
