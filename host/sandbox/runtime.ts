// What every sandbox needs to run Cordon's runner: this Node, the build, the native packages and ripgrep.
import { existsSync, readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { delimiter, dirname, isAbsolute, join } from 'node:path'
import { distPath, packageRoot } from '../paths.ts'
import { isWithin, mayAccess, realPath } from './files.ts'
import type { Mount } from './types.ts'

export const systemPath = ['/usr/local/sbin', '/usr/local/bin', '/usr/sbin', '/usr/bin', '/sbin', '/bin']

/** Where the set-up script of a checkout installs Node and bubblewrap. */
const checkoutTools = (): string => join(packageRoot, '.tools')

export function atHostPath(path: string, write: boolean = false): Mount {
  return { source: path, target: path, write }
}

/** The node_modules folder in which a module in `folder` would find the package. */
function modulesFolderWith(name: string, folder: string): string | undefined {
  const candidates = createRequire(join(folder, 'package.json')).resolve.paths(name) ?? []
  return candidates.find((modules) => existsSync(join(modules, name, 'package.json')))
}

/** A package and its dependencies. One that is installed as a link also appears where Node looks for it. */
function packageMounts(name: string, importer: string, lookupFolder?: string): Mount[] {
  const modules = modulesFolderWith(name, importer)
  if (!modules) return []
  const source = realPath(join(modules, name))
  const lookup = lookupFolder ?? (source === join(modules, name) ? undefined : modules)
  const manifest = JSON.parse(readFileSync(join(source, 'package.json'), 'utf8')) as { dependencies?: object }
  return [
    atHostPath(source),
    ...(lookup ? [{ source, target: join(lookup, name), write: false }] : []),
    ...Object.keys(manifest.dependencies ?? {}).flatMap((dependency) => packageMounts(dependency, source, lookup)),
  ]
}

function ripgrepFolder(): string[] {
  const wrapper = modulesFolderWith('@vscode/ripgrep', packageRoot)
  const binaries = `@vscode/ripgrep-${process.platform}-${process.arch}`
  const modules = wrapper && modulesFolderWith(binaries, realPath(join(wrapper, '@vscode/ripgrep')))
  return modules ? [realPath(join(modules, binaries, 'bin'))] : []
}

function nodeFiles(): string[] {
  const prefix = dirname(dirname(process.execPath))
  // A prefix that Node shares with the system or with the user's own files is not ours to show.
  const shared = systemPath.includes(dirname(process.execPath)) || !existsSync(join(prefix, 'include/node'))
  const parts = shared ? ['lib/node_modules/npm'] : ['bin', 'lib', 'include', 'ssl']
  return [process.execPath, ...parts.map((part) => join(prefix, part))]
}

let runtime: { mounts: Mount[]; ripgrep: string[] } | undefined

function findRuntime(): NonNullable<typeof runtime> {
  if (runtime) return runtime
  const ripgrep = ripgrepFolder()
  const paths = [...nodeFiles(), checkoutTools(), distPath(), join(packageRoot, 'package.json'), ...ripgrep]
  const mounts = [
    ...paths.filter((path) => existsSync(path)).map((path) => ({ source: realPath(path), target: path, write: false })),
    ...['isolated-vm', 'node-pty'].flatMap((name) => packageMounts(name, packageRoot)),
  ]
  return (runtime = { mounts, ripgrep })
}

export function runtimeMounts(): Mount[] {
  return findRuntime().mounts
}

export function pathFolders(path: string | undefined): string[] {
  return (path ?? '').split(delimiter).filter((folder) => isAbsolute(folder))
}

/** A PATH on which `rg` is ours, and `node` is ours unless `folders` have their own. */
export function pathWithRuntime(folders: string[]): string {
  const all = [...findRuntime().ripgrep, ...folders, dirname(process.execPath), ...systemPath]
  return [...new Set(all)].join(delimiter)
}

/** Finds a program to run outside the sandbox, and so never one that a sandbox on `workspace` could have written. */
export function findHostProgram(name: string, env: NodeJS.ProcessEnv, workspace: string): string | undefined {
  const readOnlyInside = (path: string): boolean => runtimeMounts().some((mount) => isWithin(path, mount.target))
  const trusted = (path: string): boolean => !isWithin(path, workspace) || readOnlyInside(path)
  return pathFolders(env.PATH)
    .map((folder) => join(folder, name))
    .find((path) => mayAccess(path, 'X_OK') && trusted(path) && trusted(realPath(path)))
}
