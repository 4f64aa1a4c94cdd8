// Reads what a project has written for the agent. It is read in the sandbox, and never through a link that leads out.
import {
  decodeUserFile,
  isInside,
  userFileLimits,
  type Context,
  type FsTarget,
  type UserFile,
} from '../../sdk/index.ts'

/** `path` is relative to the workspace. Throws if it leads out of it. */
export async function resolveWithin(ctx: Context, workspace: string, path: string): Promise<FsTarget> {
  const target = await ctx.fs.resolve(path, { cwd: workspace })
  if (!isInside(workspace, target.targetKey)) throw new Error('it links out of the workspace. Put a copy there')
  return target
}

export async function readProjectFile(ctx: Context, workspace: string, path: string): Promise<UserFile | undefined> {
  try {
    const target = await resolveWithin(ctx, workspace, path)
    return decodeUserFile(path, await ctx.fs.readBytes(target, undefined, userFileLimits.bytes))
  } catch (error) {
    const { code, message } = error as Error & { code?: string }
    if (code === 'FS_NOT_FOUND' || code === 'FS_NOT_DIRECTORY') return undefined
    return { path, problem: code === 'FS_TOO_LARGE' ? userFileLimits.tooLarge : message }
  }
}

export function warnIgnored(ctx: Context, path: string, problem: string): void {
  ctx.logger.warn(`Ignoring ${path}: ${problem.replace(/\.?$/, '.')}`)
}

/** Tells the user of the others. */
export function readable(ctx: Context, files: (UserFile | undefined)[]): { path: string; text: string }[] {
  return files.flatMap((file) => {
    if (file?.problem) warnIgnored(ctx, file.path, file.problem)
    return file?.text?.trim() ? [{ path: file.path, text: file.text }] : []
  })
}
