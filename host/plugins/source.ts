// Where a third party's code is, and what it is called.
import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs'
import { createRequire } from 'node:module'
import { basename, dirname, extname, isAbsolute, join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { pluginRoot } from '../bundler/root.ts'
import { ResolveError, type Row } from '../loader/index.ts'
import { isWithin } from '../sandbox/files.ts'
import { suggest } from '../text/nearest.ts'
import { builtinPrefix, builtins } from './builtins.ts'

export interface Source {
  entry: string
  name: string
  /** The folder that a worker may read. A lone file has none: its folder holds the user's other files. */
  packageDir?: string
}

export function locate({ name: specifier, baseDir }: Row, workspace: string): Source {
  if (specifier.startsWith(builtinPrefix)) {
    const known = builtins().map(({ name }) => builtinPrefix + name)
    throw new ResolveError(`Unknown built-in "${specifier}". ${suggest(specifier, known)}`, {})
  }
  const path = specifier.startsWith('file:') ? fileURLToPath(specifier) : specifier
  const isPath = isAbsolute(path) || /^\.\.?(\/|$)/.test(path)
  const file = resolve(baseDir, path)
  if (isPath && !existsSync(file)) throw new ResolveError(`${file} does not exist; check the path`, { files: [file] })
  const entry = realpathSync(isPath && statSync(file).isFile() ? file : entryOf(isPath ? file : path, baseDir))
  const root = pluginRoot(entry)
  const packageName = nameIn(join(root, 'package.json'))
  if (packageName && !isWithin(workspace, root)) return { entry, name: packageName, packageDir: root }
  const stem = basename(entry, extname(entry))
  return { entry, name: stem === 'index' ? basename(dirname(entry)) : stem }
}

function entryOf(specifier: string, baseDir: string): string {
  try {
    return createRequire(join(baseDir, 'patch.yml')).resolve(specifier)
  } catch (cause) {
    const remedy = 'Install it with "cordon plugin add", or give a path that starts with ./'
    throw new ResolveError(`Cannot find the plugin "${specifier}" from ${baseDir}. ${remedy}`, { cause })
  }
}

function nameIn(manifest: string): string | undefined {
  try {
    const { name } = JSON.parse(new TextDecoder().decode(readFileSync(manifest)))
    return typeof name === 'string' ? name.slice(0, 200) : undefined
  } catch {
    // The bundler reports a broken manifest, with its line.
    return undefined
  }
}
