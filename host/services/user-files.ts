// Invariant: nothing in the workspace is opened here, and no link in it is followed. The sandbox does the reading.
import { existsSync, globSync, lstatSync, readFileSync, readlinkSync, statSync } from 'node:fs'
import { homedir } from 'node:os'
import { basename, dirname, isAbsolute, join, resolve } from 'node:path'
import { Service, type Context } from '../../kernel/index.ts'
import type { UserFile, UserFileKind } from '../../sdk/contracts/user-files.ts'
import { isInside } from '../../sdk/paths.ts'
import { decodeUserFile, userFileLimits } from '../../sdk/user-files.ts'
import type { Core } from '../core.ts'
import { realPath } from '../sandbox/files.ts'

const patterns: Record<UserFileKind, string> = {
  instructions: 'AGENTS.md',
  skills: 'skills/*/SKILL.md',
  commands: 'commands/*.md',
}

export class UserFiles extends Service {
  private readonly core: Core

  constructor(ctx: Context, { core }: { core: Core }) {
    super(ctx, 'userFiles')
    this.core = core
  }

  async personal(kind: UserFileKind): Promise<UserFile[]> {
    const { home, env, workspace } = this.core
    return (
      [home, join(env.HOME ?? homedir(), '.agents')]
        // The first glob loads a library.
        .filter((folder) => existsSync(join(folder, patterns[kind].split('/')[0]!)))
        .flatMap((cwd) =>
          globSync(patterns[kind], { cwd })
            .sort()
            .map((path) => join(cwd, path)),
        )
        .slice(0, userFileLimits.files)
        .map((path) => readPersonal(path, workspace))
    )
  }

  async inWorkspace(paths: string[]): Promise<{ workspace: string; present: string[] }> {
    const { workspace } = this.core
    return { workspace, present: paths.filter((path) => mayHold(workspace, path)) }
  }
}

function mayHold(workspace: string, path: string): boolean {
  const parts = path.split('/')
  if (isAbsolute(path) || parts.includes('..')) return false
  let reached = workspace
  try {
    for (const part of parts) if (lstatSync((reached = join(reached, part))).isSymbolicLink()) break
    return true
  } catch {
    return false
  }
}

function readPersonal(path: string, workspace: string): UserFile {
  try {
    if (leadsInto(workspace, path)) return { path, problem: 'it links into the workspace, which the agent can change' }
    const stats = statSync(path)
    if (!stats.isFile()) return { path, problem: 'it is not a regular file' }
    if (stats.size > userFileLimits.bytes) return { path, problem: userFileLimits.tooLarge }
    return decodeUserFile(path, readFileSync(path))
  } catch (error) {
    return { path, problem: `it cannot be read (${(error as NodeJS.ErrnoException).code})` }
  }
}

/** From there, the agent could point a link at any file of the user's. */
function leadsInto(workspace: string, path: string): boolean {
  const seen = new Set<string>()
  const visit = (at: string): boolean => {
    if (at === dirname(at) || seen.has(at)) return false
    seen.add(at)
    if (visit(dirname(at))) return true
    const entry = join(realPath(dirname(at)), basename(at))
    if (isInside(workspace, entry)) return true
    return lstatSync(entry).isSymbolicLink() && visit(resolve(dirname(entry), readlinkSync(entry)))
  }
  return visit(path)
}
