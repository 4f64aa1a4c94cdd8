// Git on the host runs what a repository's hooks and config say, so a sandbox may write everything else in a
// repository but not those. The workspace's files may have been written by an earlier sandbox: they can lead to more
// protection, but they lead to a mount outside the workspace only if the folder that they name points back.
import { spawnSync } from 'node:child_process'
import { mkdirSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { basename, dirname, join, resolve } from 'node:path'
import { entriesOf, entryAt, isWithin, realPath, textOf } from './files.ts'
import { findHostProgram } from './runtime.ts'

export interface Setting {
  /** The file that it comes from. */
  origin: string
  key: string
  value: string
}

/** Lists Git's settings: those of one file and its includes, or else all that apply in the workspace. */
export type ReadConfig = (file?: string) => Setting[]

export function configReader(workspace: string, env: NodeJS.ProcessEnv): ReadConfig {
  const git = findHostProgram('git', env, workspace)
  const { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_CONFIG_SYSTEM, GIT_CONFIG_NOSYSTEM } = env
  const gitEnv = { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_CONFIG_SYSTEM, GIT_CONFIG_NOSYSTEM }
  const known = new Map<string | undefined, Setting[]>()
  return (file) => {
    if (!git || (file && !entryAt(file)?.isFile())) return []
    if (!known.has(file)) {
      const args = ['config', ...(file ? ['--file', file] : []), '--list', '--includes', '--show-origin', '--null']
      const { stdout } = spawnSync(git, args, {
        cwd: file ? '/' : workspace,
        env: gitEnv,
        encoding: 'utf8',
        timeout: 5000,
      })
      const settings = [...(stdout ?? '').matchAll(/file:([^\0]*)\0([^\0\n]*)\n?([^\0]*)\0/g)]
      known.set(
        file,
        settings.map(([, origin, key, value]) => ({ origin: resolve(workspace, origin!), key: key!, value: value! })),
      )
    }
    return known.get(file)!
  }
}

export function lastValue(settings: Setting[], key: string): string | undefined {
  return settings.findLast((setting) => setting.key === key)?.value
}

/** The path in one of Git's one-line pointer files. */
export function pointer(file: string): string | undefined {
  const entry = entryAt(file)
  const line = entry?.isFile() && entry.size < 8192 ? textOf(file)?.trim() : undefined
  return line ? realPath(resolve(dirname(file), line.replace(/^gitdir: /, ''))) : undefined
}

function subfolders(folder: string): string[] {
  if (!entryAt(folder)?.isDirectory()) return []
  return entriesOf(folder).flatMap((entry) => (entry.isDirectory() ? join(folder, entry.name) : []))
}

/** The Git folder of a linked worktree or a submodule, if that folder agrees that the workspace is its own. */
export function outsideGitFolder(workspace: string, readConfig: ReadConfig): string | undefined {
  const gitDir = pointer(join(workspace, '.git'))
  if (!gitDir || isWithin(gitDir, workspace)) return undefined
  const common = dirname(dirname(gitDir))
  if (basename(dirname(gitDir)) === 'worktrees' && pointer(join(gitDir, 'gitdir')) === join(workspace, '.git')) {
    return pointer(join(gitDir, 'commondir')) === common && entryAt(join(common, 'HEAD')) ? common : undefined
  }
  const worktree = lastValue(readConfig(join(gitDir, 'config')), 'core.worktree')
  return worktree && realPath(resolve(gitDir, worktree)) === workspace ? gitDir : undefined
}

/** A submodule's name can have slashes, so its Git folder can be at any depth. */
function moduleFolders(folder: string): string[] {
  return subfolders(folder).flatMap((child) =>
    entryAt(join(child, 'config'))?.isFile() ? child : moduleFolders(child),
  )
}

export interface Repositories {
  /** Git folders with hooks and config of their own, which a linked worktree's folder does not have. */
  gitFolders: string[]
  worktrees: string[]
  /** What Git reads to decide which programs to run, by the kind of entry that Git expects. */
  files: string[]
  folders: string[]
}

/** Looks at the workspace, its direct subfolders, and their submodules and worktrees. */
export function findRepositories(workspace: string, roots: string[], readConfig: ReadConfig): Repositories {
  const found: Repositories = { gitFolders: [], worktrees: [], files: [], folders: [] }
  const exposed = (path: string): boolean => roots.some((root) => isWithin(path, root))
  const expand = (path: string, base: string): string => resolve(base, path.replace(/^~(?=\/)/, homedir()))

  function addHooks(folder: string): void {
    // husky's hooks are in .husky/_ and run the scripts next to that folder.
    found.folders.push(basename(folder) === '_' ? dirname(folder) : folder)
    const links = entriesOf(folder).filter((entry) => entry.isSymbolicLink())
    found.files.push(...links.map((link) => realPath(join(folder, link.name))))
  }

  function addSettings(settings: Setting[], worktree: string): void {
    for (const { origin, key, value } of settings) {
      found.files.push(origin)
      if (/^include(if\..*)?\.path$/.test(key)) found.files.push(expand(value, dirname(origin)))
      if (key === 'core.hookspath' && value) addHooks(expand(value, worktree))
    }
  }

  function addGitFolder(gitDir: string, knownWorktree?: string): void {
    if (!exposed(gitDir) || found.gitFolders.includes(gitDir)) return
    found.gitFolders.push(gitDir)
    const settings = readConfig(join(gitDir, 'config'))
    const worktree = knownWorktree ?? resolve(gitDir, lastValue(settings, 'core.worktree') ?? '..')
    found.files.push(join(gitDir, 'config'))
    addHooks(join(gitDir, 'hooks'))
    addSettings(settings, worktree)
    addWorktree(worktree)
    const linked = subfolders(join(gitDir, 'worktrees'))
    for (const folder of linked) {
      found.files.push(join(folder, 'commondir'), join(folder, 'gitdir'))
      const dotGit = pointer(join(folder, 'gitdir'))
      if (dotGit) addWorktree(dirname(dotGit))
    }
    for (const folder of [gitDir, ...linked]) {
      if (lastValue(settings, 'extensions.worktreeconfig') !== undefined)
        found.files.push(join(folder, 'config.worktree'))
      for (const module of moduleFolders(join(folder, 'modules'))) addGitFolder(module)
    }
  }

  function addWorktree(worktree: string): void {
    const dotGit = join(worktree, '.git')
    const entry = entryAt(dotGit)
    if (!entry || found.worktrees.includes(worktree)) return
    if (!isWithin(worktree, workspace) || realPath(worktree) !== worktree) return
    found.worktrees.push(worktree)
    if (!entry.isDirectory()) found.files.push(dotGit)
    const gitDir = entry.isDirectory() ? dotGit : pointer(dotGit)
    // A sandbox can move HEAD aside, and the next one could put it back. It cannot move the config.
    const isGitFolder = gitDir && ['HEAD', 'config'].some((name) => entryAt(join(gitDir, name)))
    if (isGitFolder && basename(dirname(gitDir)) !== 'worktrees') addGitFolder(gitDir, worktree)
    for (const { key, value } of readConfig(join(worktree, '.gitmodules'))) {
      if (/^submodule\..*\.path$/.test(key)) addWorktree(resolve(worktree, value))
    }
  }

  for (const worktree of [workspace, ...subfolders(workspace)]) addWorktree(worktree)
  for (const root of roots) if (root !== workspace) addGitFolder(root)
  if (found.worktrees.includes(workspace)) addSettings(readConfig(), workspace)
  const inside = (paths: string[]): string[] =>
    [...new Set(paths)].filter((path) => exposed(path) && !roots.includes(path))
  return { ...found, files: inside(found.files), folders: inside(found.folders) }
}

/** The paths to mount read-only. Missing ones are made, empty, wherever `git status` would not show them. */
export function protectedPaths({ gitFolders, files, folders }: Repositories): string[] {
  const canMake = (path: string): boolean => !entryAt(path) && realPath(path) === path
  for (const folder of folders.filter(canMake)) mkdirSync(folder, { recursive: true })
  for (const file of files.filter(canMake)) {
    const inGitFolder = gitFolders.some((gitDir) => isWithin(file, gitDir))
    if (inGitFolder && entryAt(dirname(file))?.isDirectory()) writeFileSync(file, '', { flag: 'wx' })
  }
  return [...folders, ...files].filter((path) => entryAt(path))
}

/** Whether Git would take a folder with these entries for a repository. */
export function looksLikeGitFolder(has: (name: string) => boolean): boolean {
  return has('HEAD') && (has('commondir') || (has('objects') && has('refs')))
}

/**
 * Two files send Git away from protected hooks and config: a `commondir`, which Git makes only for a linked worktree,
 * and a `HEAD` that turns a work tree into a repository. A mount cannot keep a file from appearing.
 */
export function plantedRedirects({ gitFolders, worktrees }: Repositories): string[] {
  const looksBare = (folder: string): boolean => looksLikeGitFolder((name) => entryAt(join(folder, name)) !== undefined)
  return [
    ...gitFolders.map((gitDir) => join(gitDir, 'commondir')).filter((file) => entryAt(file)),
    ...worktrees.filter(looksBare).map((worktree) => join(worktree, 'HEAD')),
  ]
}
