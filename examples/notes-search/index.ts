// A provider. The `web_search` tool stays as it is, and this answers it.
import type { Context } from 'cordon-harness/sdk'

interface Note {
  url: string
  snippet: string
}

export const inject = ['web']

export function apply(ctx: Context, { notes = [] }: { notes?: Note[] } = {}): void {
  ctx.web.registerSearchProvider({
    id: 'notes',
    available: () => notes.length > 0,
    search: ({ query }) => ({
      sources: notes.filter(({ snippet }) => snippet.toLowerCase().includes(query.toLowerCase())),
      truncated: false,
    }),
  })
}
