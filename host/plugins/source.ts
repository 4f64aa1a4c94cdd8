// Where a third party's code is, and what it is called.
import { existsSync, realpathSync, statSync } from 'node:fs'
import { createRequire } from 'node:module'
import { basename, dirname, extname, isAbsolute, join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { pluginRoot } from '../bundler/root.ts'
import { entryIn, manifestOf, mcpClient, packageNameOf, standIns } from '../install/entry.ts'
import { faultOf } from '../install/installed.ts'
import { readLock, storePath } from '../install/lockfile.ts'
import { ResolveError, type Row } from '../loader/index.ts'
import { distPath } from '../paths.ts'
import { GrantStore } from '../policy/index.ts'
import { isWithin } from '../sandbox/files.ts'
import { suggest } from '../text/nearest.ts'
import { builtinPrefix, builtins } from './builtins.ts'

export interface Source {
  entry: string
  name: string
  /** The folder that a worker may read. A lone file has none: its folder holds the user's other files. */
  packageDir?: string
  /** Of an installed package's whole content. */
  installedDigest?: string
  /** The entry is one of Cordon's own, already bundled. */
  isStandIn?: boolean
  isMcpClient?: boolean
}

export function locate(row: Row, { home, workspace }: { home: string; workspace: string }): Source {
  const { name: specifier, baseDir } = row
  const installed = locateInstalled(row, home)
  if (installed) return installed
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
  const packageName = manifestOf(root)?.name
  if (packageName && typeof packageName === 'string' && !isWithin(workspace, root)) {
    return { entry, name: packageName.slice(0, 200), packageDir: root }
  }
  const stem = basename(entry, extname(entry))
  return { entry, name: stem === 'index' ? basename(dirname(entry)) : stem }
}

/** A package's rows mount only its own code. The user's rows may name any installed package. */
function locateInstalled({ name: specifier, baseDir, insertedBy }: Row, home: string): Source | undefined {
  const { owner } = insertedBy.layer
  if (owner === undefined && /^([./]|file:)/.test(specifier)) return undefined
  const locked = readLock(home).find(({ name }) => name === (owner ?? packageNameOf(specifier)))
  if (!locked && owner === undefined) return undefined
  if (!locked) throw new ResolveError(`The plugin ${owner} is no longer installed`, {})
  const fault = faultOf(home, locked, new GrantStore(home).list())
  if (fault) throw new ResolveError(fault, {})
  const packageDir = realpathSync(storePath(home, locked.digest))
  const isMcpClient = specifier === mcpClient
  const standIn = standIns.get(specifier)
  const entry = standIn ? distPath('plugins', `${standIn}.js`) : entryIn(packageDir, specifier, baseDir)
  if (!entry) throw new ResolveError(`"${specifier}" is not part of the package ${locked.name}`, {})
  return { entry, name: locked.name, packageDir, installedDigest: locked.digest, isStandIn: !!standIn, isMcpClient }
}

function entryOf(specifier: string, baseDir: string): string {
  const unbuilt = isAbsolute(specifier) && entryIn(specifier, String(manifestOf(specifier)?.name))
  if (unbuilt) return unbuilt
  try {
    return createRequire(join(baseDir, 'patch.yml')).resolve(specifier)
  } catch (cause) {
    const remedy = 'Install it with "cordon plugin add", or give a path that starts with ./'
    throw new ResolveError(`Cannot find the plugin "${specifier}" from ${baseDir}. ${remedy}`, { cause })
  }
}
