import { hash } from 'node:crypto'
import { mkdirSync, rmdirSync, rmSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { UserError } from '../errors.ts'
import { isRunning } from './exit.ts'
import { entriesOf, entryAt, isWithin, mayAccess, realPath } from './files.ts'
import type { GitWatch } from './git-watch.ts'
import { findRepositories, outsideGitFolder, protectedPaths } from './git.ts'
import type { ReadConfig } from './git.ts'
import { atHostPath } from './runtime.ts'
import type { Mount } from './types.ts'

/** Refuses a workspace that would put the user's home or Cordon's state in the sandbox. Returns its real path. */
export function checkWorkspace(workspace: string, home: string, env: NodeJS.ProcessEnv = process.env): string {
  const real = realPath(workspace)
  if (!entryAt(real)?.isDirectory()) {
    throw new UserError(`The workspace ${workspace} is not a folder. Name an existing one with --workspace.`)
  }
  if ([homedir(), env.HOME].some((userHome) => userHome && isWithin(realPath(userHome), real))) {
    throw new UserError(
      `The workspace ${real} contains your home folder, with its keys and settings. Run Cordon in a project's folder, or name one with --workspace.`,
    )
  }
  if (isWithin(realPath(home), real)) {
    throw new UserError(
      `The workspace ${real} contains CORDON_HOME (${home}), with Cordon's policy and logs. Set CORDON_HOME to a folder outside it.`,
    )
  }
  return real
}

/** What to undo when this process exits, by placeholder. */
const placeholders = new Map<string, () => void>()

/**
 * Only something that exists can be mounted over, so a workspace without `.cordon` gets an empty one. Removing it would
 * drop the mount in every sandbox, so each supervisor signs a list and the last to exit removes it.
 */
function holdPlaceholder(folder: string, home: string): void {
  const holders = join(home, 'sandbox', 'holders', hash('sha256', folder).slice(0, 16))
  mkdirSync(holders, { recursive: true, mode: 0o700 })
  writeFileSync(join(holders, String(process.pid)), '', { mode: 0o600 })
  mkdirSync(folder, { recursive: true })
  if (placeholders.size === 0) process.once('exit', () => placeholders.forEach((release) => release()))
  placeholders.set(folder, () => {
    try {
      rmSync(join(holders, String(process.pid)))
      if (entriesOf(holders).some(({ name }) => isRunning(Number(name)))) return
      rmSync(holders, { recursive: true })
      rmdirSync(folder)
    } catch {
      // The user has put files in it, or has removed it already.
    }
  })
}

function settingsMounts(workspace: string, home: string): Mount[] {
  const folder = join(workspace, '.cordon')
  const entry = entryAt(folder)
  if (entry && (!entry.isDirectory() || entriesOf(folder).length > 0)) return [atHostPath(folder)]
  if (!entry && !mayAccess(workspace, 'W_OK')) return []
  holdPlaceholder(folder, home)
  // From inside it ignores itself, or `git stash -u` and `git clean` would fail trying to remove it.
  const source = join(home, 'sandbox', 'placeholder')
  mkdirSync(source, { recursive: true, mode: 0o700 })
  if (!entryAt(join(source, '.gitignore'))) writeFileSync(join(source, '.gitignore'), '*\n', { mode: 0o600 })
  return [{ source, target: folder, write: false }]
}

function workspaceRoots(workspace: string, readConfig: ReadConfig): string[] {
  const outside = outsideGitFolder(workspace, readConfig)
  return outside ? [workspace, outside] : [workspace]
}

/** The workspace, its Git folder if that is elsewhere, and the read-only mounts that protect both. */
export function workspaceMounts(
  workspace: string,
  write: boolean,
  home: string,
  readConfig: ReadConfig,
  gitWatch: GitWatch | undefined,
): Mount[] {
  const roots = workspaceRoots(workspace, readConfig)
  if (!write) return roots.map((root) => atHostPath(root))
  const guarded = protectedPaths(findRepositories(workspace, roots, readConfig))
  gitWatch?.begin(roots, guarded)
  return [
    ...roots.map((root) => atHostPath(root, true)),
    ...guarded.map((path) => atHostPath(path)),
    ...settingsMounts(workspace, home),
  ]
}
