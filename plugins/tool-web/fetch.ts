import { defineTool, type Context, type ToolDefinition } from '../../sdk/index.ts'
import { lines, record, requiredBoolean, requiredInteger, requiredString } from '../shared/tool-output.ts'

export function fetchTool(ctx: Context): ToolDefinition {
  return defineTool({
    name: 'web_fetch',
    description: 'Get a web page or a text file by its URL, as text. The same hosts are allowed as for commands.',
    parameters: { url: requiredString },
    output: {
      schema: record({
        url: requiredString,
        statusCode: requiredInteger,
        body: { ...record({ kind: requiredString, content: requiredString }), required: true },
        truncated: requiredBoolean,
      }),
      render: (_args, { url, statusCode, body, truncated }) =>
        lines(`[${url}, status ${statusCode}]`, body.content, truncated && '[The rest of the page is left out.]'),
    },
    isConcurrencySafe: () => true,
    // Long enough for the user to be asked about the host.
    timeoutMs: 300_000,
    async execute({ url }, { signal }) {
      const page = await ctx.web.fetch({ url }, signal)
      if (page.body.kind === 'text') return page
      const { readableText } = await import('./html.ts')
      return { ...page, body: { kind: 'text', content: readableText(page.body.content, page.url) } }
    },
  })
}
