import { readFileSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { selfAndAncestors } from './ancestors.ts'

/**
 * The folder that a plugin may import from: its package, or for a lone file its own folder. A file that was merely
 * dropped somewhere below a package.json, such as the user's project, is a lone file.
 */
export function pluginRoot(entry: string): string {
  for (const folder of selfAndAncestors(dirname(entry))) {
    const manifest = readManifest(folder)
    // A manifest without a name only marks a subfolder's module type.
    if (!manifest || !(manifest.name || manifest.dsh || manifest.cordon)) continue
    const namesEntry = JSON.stringify([manifest.main, manifest.module, manifest.exports]).includes(
      relative(folder, entry),
    )
    if (manifest.dsh || manifest.cordon || namesEntry || folder.includes('/node_modules/')) return folder
    break
  }
  return dirname(entry)
}

function readManifest(folder: string): Record<string, unknown> | undefined {
  try {
    return JSON.parse(new TextDecoder().decode(readFileSync(join(folder, 'package.json'))))
  } catch {
    // esbuild reports a broken manifest, with its line.
    return undefined
  }
}
