import { defineTool, type Context, type ToolDefinition } from '../../sdk/index.ts'
import { lines, record, requiredBoolean, requiredInteger, requiredString } from '../shared/tool-output.ts'

export const name = 'tool-search'
export const inject = ['tools', 'fs']

const maxPaths = 200
const maxMatches = 200
const maxMatchChars = 30_000
const searched = { more: requiredBoolean, warning: { type: 'string' } } as const
const skipped = 'Files that .gitignore or .ignore lists are skipped, unless path points at them.'

export function apply(ctx: Context): void {
  ctx.tools.register(globTool(ctx))
  ctx.tools.register(grepTool(ctx))
}

function globTool(ctx: Context): ToolDefinition {
  return defineTool({
    name: 'glob',
    description: `Find files by name. Lists up to ${maxPaths} paths, the most recently changed first. ${skipped}`,
    parameters: {
      pattern: {
        ...requiredString,
        description: 'Such as src/**/*.{ts,tsx}. Without a slash, as in *.md, it matches names at any depth.',
      },
      path: { type: 'string', description: 'The folder to search. By default, the workspace.' },
    },
    output: {
      schema: record({
        root: requiredString,
        paths: { type: 'array', required: true, items: { type: 'string' } },
        ...searched,
      }),
      render: (_args, { paths, more, warning }) =>
        lines(
          paths.join('\n') || `No files match. ${skipped}`,
          more && `[More than these ${paths.length} files match. Narrow the pattern or the path.]`,
          warning && `[${warning}]`,
        ),
    },
    isConcurrencySafe: () => true,
    execute: ({ pattern, path }, exec) => ctx.fs.glob({ pattern, path, limit: maxPaths }, exec.signal),
  })
}

function grepTool(ctx: Context): ToolDefinition {
  const match = record({ path: requiredString, lineNumber: requiredInteger, line: requiredString })
  return defineTool({
    name: 'grep',
    description: `Search inside files with ripgrep. Lists up to ${maxMatches} lines as path:number:text. ${skipped}`,
    parameters: {
      pattern: {
        ...requiredString,
        description: 'A regular expression, matched within one line. Start with (?i) to ignore case. No look-around.',
      },
      path: { type: 'string', description: 'The file or folder to search. By default, the workspace.' },
      include: { type: 'string', description: 'Search only files that match this glob, such as *.{ts,tsx}.' },
    },
    output: {
      schema: record({ matches: { type: 'array', required: true, items: match }, ...searched }),
      render: (_args, { matches, more, warning }) =>
        lines(
          matches.map(({ path, lineNumber, line }) => `${path}:${lineNumber}:${line}`).join('\n') || 'No matches.',
          more && `[More than these ${matches.length} lines match. Narrow the pattern, path or include.]`,
          warning && `[${warning}]`,
        ),
    },
    isConcurrencySafe: () => true,
    async execute({ pattern, path, include }, exec) {
      const found = await ctx.fs.grep({ pattern, path, include, limit: maxMatches }, exec.signal)
      let chars = 0
      const matches = found.matches.filter((it) => (chars += it.path.length + it.line.length) <= maxMatchChars)
      return { ...found, matches, more: found.more || matches.length < found.matches.length }
    },
  })
}
