import { ToolArgsError } from '../../sdk/index.ts'
import type { Context, FsActor, FsChange, FsChanged, FsTarget, FsView, FsWindow } from '../../sdk/index.ts'
import type { FsWriteIntent, ToolExecution } from '../../sdk/index.ts'
import { counted } from './tool-output.ts'

const maxLineChars = 2_000

export async function viewFile(
  ctx: Context,
  path: string,
  window: Omit<FsWindow, 'maxLineChars'>,
  exec: ToolExecution,
): Promise<FsView> {
  const bounded = { ...window, viewer: exec.agent?.id, maxLineChars: Math.min(maxLineChars, window.maxChars) }
  const view = await noticingAbsence(ctx, path, exec, ctx.fs.view(path, bounded, exec.signal))
  if (view.lines.length === 0 && window.offset > 1) {
    const length = counted(view.totalLines ?? 0, 'line')
    throw new ToolArgsError([
      `line ${window.offset} is past the end of ${view.target.displayPath}, which has ${length}`,
    ])
  }
  announce(ctx, view, exec)
  return view
}

/** `note` is what another plugin has to say about the change, such as a language server's diagnostics. */
export async function changeFile(
  ctx: Context,
  path: string,
  change: FsChange,
  exec: ToolExecution,
): Promise<FsChanged & { note?: string }> {
  if (path.endsWith('/')) throw new ToolArgsError([`${path} names a directory; add the file's name`])
  const { signal } = exec
  const target = await ctx.fs.resolve(path, { signal })
  const intent = await askIntent(ctx, target, change, actorOf(exec))
  const changed = await ctx.fs.change(target, { ...change, intent, viewer: exec.agent?.id }, signal)
  announce(ctx, changed, exec)
  // The file has changed, whatever becomes of a listener.
  const note = await Promise.try(() => ctx.waterfall('fs/changed', target, actorOf(exec), () => undefined)).catch(
    (error: unknown) => ctx.logger.warn(error),
  )
  return { ...changed, ...(note && { note }) }
}

async function askIntent(
  ctx: Context,
  target: FsTarget,
  change: FsChange,
  actor: FsActor,
): Promise<FsWriteIntent | undefined> {
  if ('content' in change) return ctx.waterfall('fs/write-intent', target, actor, () => undefined)
  const expected = await ctx.waterfall('fs/edit-intent', target, actor, () => undefined)
  return expected && { kind: 'replaceIfVersion', version: expected.version }
}

export async function noticingAbsence<T>(
  ctx: Context,
  path: string,
  exec: ToolExecution,
  reading: Promise<T>,
): Promise<T> {
  try {
    return await reading
  } catch (error) {
    if ((error as { code?: string }).code === 'FS_NOT_FOUND') {
      ctx.emit('fs/observed', await ctx.fs.resolve(path, { signal: exec.signal }), { kind: 'absent' }, actorOf(exec))
    }
    throw error
  }
}

export function announce(
  ctx: Context,
  { target, version }: Pick<FsView, 'target' | 'version'>,
  exec: ToolExecution,
): void {
  ctx.emit('fs/observed', target, { kind: 'present', version }, actorOf(exec))
}

function actorOf({ callId, name, agent, signal }: ToolExecution): FsActor {
  return { callId, name, agent, signal }
}

export function numbered(lines: string[], first: number): string {
  return lines.map((line, index) => `${first + index}\t${line}`).join('\n')
}

/** Where a window that does not reach the end of its file stopped. */
export function extent(first: number, count: number, totalLines: number | undefined): string {
  return `Lines ${first}-${first + count - 1} of ${totalLines ?? 'a large file'}`
}
