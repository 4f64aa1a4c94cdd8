import { defineTool, ToolArgsError, type Context, type ToolDefinition } from '../../sdk/index.ts'
import { lines, record, requiredBoolean, requiredString } from '../shared/tool-output.ts'

const maxQueries = 4
const maxResults = 8

const text = { type: 'string' } as const
const source = record({ url: requiredString, title: text, snippet: text, publishedAt: text })

export function searchTool(ctx: Context): ToolDefinition {
  return defineTool({
    name: 'web_search',
    description: `Search the web with 1 to ${maxQueries} queries. Gives the addresses of pages, with excerpts.`,
    parameters: { queries: { type: 'array', required: true, items: text } },
    output: {
      schema: record({
        content: text,
        sources: { type: 'array', required: true, items: source },
        truncated: requiredBoolean,
      }),
      render: (_args, { content, sources }) =>
        lines(
          content,
          ...sources.flatMap(({ url, title, snippet, publishedAt }) => [
            `- ${[title, url, publishedAt].filter(Boolean).join(' | ')}`,
            snippet && `  ${snippet.replace(/\s+/g, ' ')}`,
          ]),
          sources.length === 0 && '[No pages were found.]',
        ),
    },
    isConcurrencySafe: () => true,
    timeoutMs: 120_000,
    async execute(args, { signal }) {
      const queries = [...new Set(args.queries.map((query) => query.trim()).filter(Boolean))]
      if (queries.length === 0 || queries.length > maxQueries)
        throw new ToolArgsError([`give 1 to ${maxQueries} queries`])
      const results = await Promise.all(queries.map((query) => ctx.web.search({ query, maxResults }, signal)))
      const byUrl = Map.groupBy(
        results.flatMap(({ sources }) => sources),
        ({ url }) => url,
      )
      return {
        content: results.flatMap(({ content }) => content ?? []).join('\n\n') || undefined,
        // A provider may have added fields of its own.
        sources: Array.from(byUrl, ([url, [first]]) => ({
          url,
          title: first!.title,
          snippet: first!.snippet,
          publishedAt: first!.publishedAt,
        })),
        truncated: results.some(({ truncated }) => truncated),
      }
    },
  })
}
