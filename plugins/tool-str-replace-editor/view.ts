import { ToolArgsError, type Context, type FsEntry, type FsLocation, type ToolExecution } from '../../sdk/index.ts'
import { extent, numbered, viewFile } from '../shared/file-tools.ts'

const unlisted = /^(\.|node_modules$|__pycache__$)/

export async function view(
  ctx: Context,
  { path, view_range: range }: { path: string; view_range?: number[] },
  maxChars: number,
  exec: ToolExecution,
): Promise<string> {
  const info = await ctx.fs.stat(path, exec.signal)
  if (info?.type === 'directory') return listFolder(ctx, path, maxChars, exec.signal)

  const [first = 1, last = -1, ...extra] = range ?? []
  if (extra.length > 0 || first < 1 || (last !== -1 && last < first)) {
    throw new ToolArgsError(['view_range must be [first, last], with 1 <= first <= last, or with -1 as last'])
  }
  const limit = last === -1 ? maxChars : last - first + 1
  const { lines, more, totalLines } = await viewFile(ctx, path, { offset: first, limit, maxChars }, exec)
  if (lines.length === 0) return '[The file is empty.]'
  // The numbers count towards the limit too.
  const text = numbered(lines, first).split('\n')
  const shown = Math.max(1, fitting(text, maxChars))
  const clipped = shown < lines.length || (more && (last === -1 || lines.length < limit))
  const next = `[${extent(first, shown, totalLines)}. Continue with view_range [${first + shown}, ${last}].]`
  return [...text.slice(0, shown), ...(clipped ? [next] : [])].join('\n')
}

async function listFolder(ctx: Context, path: string, maxChars: number, signal: AbortSignal): Promise<string> {
  const list = async (folder: FsLocation): Promise<FsEntry[]> =>
    (await ctx.fs.listDir(folder, signal)).filter((entry) => !unlisted.test(entry.name))
  const label = ({ name, type }: FsEntry): string => (type === 'directory' ? `${name}/` : name)

  const rows: string[] = []
  let chars = 0
  for (const entry of await list(path)) {
    // A folder that cannot be opened is still worth naming.
    const children = entry.type === 'directory' ? await list(entry.target).catch(() => []) : []
    for (const row of [label(entry), ...children.map((child) => label(entry) + label(child))]) {
      chars += row.length + 1
      if (chars > maxChars) return [...rows, '[The list goes on. View one of the folders.]'].join('\n')
      rows.push(row)
    }
  }
  return [`${path}, two levels deep, without hidden entries or node_modules:`, ...rows].join('\n')
}

function fitting(rows: string[], maxChars: number): number {
  let chars = 0
  return rows.filter((row) => (chars += row.length + 1) <= maxChars).length
}
