import Schema from '@deepseek-ai/schemastery'
import { defineTool, ToolArgsError } from '../../sdk/index.ts'
import type { Context, FsActor, FsTarget, LspQuery, LspResult, Off } from '../../sdk/index.ts'
import { lines, requiredString } from '../shared/tool-output.ts'

export const name = 'tool-lsp'
export const inject = ['tools', 'lsp']

export const Config = Schema.object({
  timeoutMs: Schema.natural().min(1).default(60_000).description('How long a question may take.'),
  checkEdits: Schema.union(['after-first-use', 'always', 'never'])
    .default('after-first-use')
    .description('When an edit reports the diagnostics of its file. With "always", an edit starts a server.'),
})

const description = `Ask a language server about code, where grep would be ambiguous.
- goToDefinition, findReferences, goToImplementation, hover: about the name at line and character.
- documentSymbol: a file's outline. workspaceSymbol: the names that match query; file_path is any file of that project.
- diagnostics: a file's errors and warnings.`

const atPosition = ['goToDefinition', 'findReferences', 'goToImplementation', 'hover'] as const
const checkEditMs = 15_000
const maxProblemsAfterEdit = 20

export function apply(ctx: Context, config: { timeoutMs: number; checkEdits: string }): void {
  let checking: Off | undefined
  const startChecking = (): void => {
    checking ??= ctx.on('fs/changed', async (target, actor, next) =>
      [await next(), await check(ctx, target, actor)].filter(Boolean).join('\n'),
    )
  }
  if (config.checkEdits === 'always') startChecking()

  const tool = defineTool({
    name: 'lsp',
    description:
      config.checkEdits === 'after-first-use'
        ? `${description} After any use of this tool, edits report them too.`
        : description,
    parameters: {
      operation: { ...requiredString, enum: [...atPosition, 'documentSymbol', 'workspaceSymbol', 'diagnostics'] },
      file_path: { ...requiredString, description: 'Absolute, or relative to the workspace.' },
      line: { type: 'integer', description: 'Counting from 1.' },
      character: { type: 'integer', description: 'The column, counting from 1.' },
      query: { type: 'string' },
    },
    output: {
      schema: { type: 'object', additionalProperties: true },
      render: ({ operation }, result) =>
        lines(
          describe(result as LspResult) || (operation === 'diagnostics' ? 'No errors or warnings.' : 'Nothing found.'),
        ),
    },
    timeoutMs: config.timeoutMs,
    isConcurrencySafe: () => true,
    async execute({ operation, file_path: filePath, line = 0, character = 0, query }, exec) {
      const request: LspQuery = { operation, filePath, query }
      if (atPosition.some((each) => each === operation)) {
        if (line < 1 || character < 1)
          throw new ToolArgsError([`${operation} needs line and character, counting from 1`])
        request.position = { line: line - 1, character: character - 1 }
      }
      const result = await ctx.lsp.query(request, exec.signal)
      if (config.checkEdits !== 'never') startChecking()
      return result
    },
  })
  ctx.tools.register(tool)
}

async function check(ctx: Context, { displayPath }: FsTarget, { signal }: FsActor): Promise<string | undefined> {
  const late = AbortSignal.timeout(checkEditMs)
  try {
    const either = signal ? AbortSignal.any([signal, late]) : late
    const result = await ctx.lsp.query({ operation: 'diagnostics', filePath: displayPath }, either)
    const problems = describe(result, maxProblemsAfterEdit)
    return problems ? `[Diagnostics]\n${problems}` : '[No errors or warnings in this file.]'
  } catch (error) {
    if ((error as { code?: string }).code === 'LSP_UNAVAILABLE') return undefined
    return `[The file was not checked: ${late.aborted ? 'the language server is still busy.' : (error as Error).message}]`
  }
}

function describe(result: LspResult, limit: number = Infinity): string {
  if (result.kind === 'hover') return result.hover?.contents ?? ''
  const shown = result.locations
    .slice(0, limit)
    .map(({ path, range: { start }, text }) => `${path}:${start.line + 1}:${start.character + 1}: ${text}`)
  return [...shown, ...(result.total > shown.length ? [`[${result.total - shown.length} more]`] : [])].join('\n')
}
