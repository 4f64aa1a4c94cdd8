import { ToolArgsError } from '../../sdk/index.ts'
import type { Context, FsChange, FsChanged, FsView, FsWindow, ToolExecution } from '../../sdk/index.ts'
import { counted } from './tool-output.ts'

const maxLineChars = 2_000

export async function viewFile(
  ctx: Context,
  path: string,
  window: Omit<FsWindow, 'maxLineChars'>,
  exec: ToolExecution,
): Promise<FsView> {
  const view = await ctx.fs.view(
    path,
    { ...window, maxLineChars: Math.min(maxLineChars, window.maxChars) },
    exec.signal,
  )
  if (view.lines.length === 0 && window.offset > 1) {
    const length = counted(view.totalLines ?? 0, 'line')
    throw new ToolArgsError([
      `line ${window.offset} is past the end of ${view.target.displayPath}, which has ${length}`,
    ])
  }
  announce(ctx, view, exec)
  return view
}

export async function changeFile(
  ctx: Context,
  path: string,
  change: FsChange,
  exec: ToolExecution,
): Promise<FsChanged> {
  if (path.endsWith('/')) throw new ToolArgsError([`${path} names a directory; add the file's name`])
  const changed = await ctx.fs.change(path, change, exec.signal)
  announce(ctx, changed, exec)
  return changed
}

function announce(ctx: Context, { target, version }: FsView | FsChanged, { callId, name, agent }: ToolExecution): void {
  ctx.emit('fs/observed', target, { kind: 'present', version }, { callId, name, agent })
}

export function numbered(lines: string[], first: number): string {
  return lines.map((line, index) => `${first + index}\t${line}`).join('\n')
}

/** Where a window that does not reach the end of its file stopped. */
export function extent(first: number, count: number, totalLines: number | undefined): string {
  return `Lines ${first}-${first + count - 1} of ${totalLines ?? 'a large file'}`
}
