// Searches through DeepSeek's Messages API, whose model has a search tool on the server's side.
import Schema from '@deepseek-ai/schemastery'
import { HarnessError, type Context, type WebSource } from '../../sdk/index.ts'

export const name = 'web-search-deepseek'
export const inject = ['web', 'credentials']

export const Config = Schema.object({
  baseURL: Schema.string().default('https://api.deepseek.com/anthropic/v1'),
  apiKeyEnv: Schema.string().default('DEEPSEEK_API_KEY'),
  model: Schema.string().default('deepseek-v4-flash'),
})

interface Block {
  type?: string
  content?: { url?: string; title?: string | null; page_age?: string | null }[] | { error_code?: string }
  citations?: { url?: string; cited_text?: string | null }[] | null
}

const failure = (message: string): HarnessError =>
  new HarnessError(`The search failed: ${message}`, 'WEB_PROVIDER_ERROR')

export function apply(ctx: Context, { baseURL, apiKeyEnv, model }: ReturnType<typeof Config>): void {
  ctx.web.registerSearchProvider({
    id: 'deepseek-official',
    available: async () => (await ctx.credentials.describe(apiKeyEnv)).configured,
    async search({ query }, signal) {
      const key = (await ctx.credentials.resolve(apiKeyEnv))?.value ?? ''
      const response = await fetch(`${baseURL.replace(/\/$/, '')}/messages`, {
        method: 'POST',
        headers: { 'x-api-key': key, 'anthropic-version': '2023-06-01', 'content-type': 'application/json' },
        body: JSON.stringify({
          model,
          max_tokens: 4096,
          messages: [{ role: 'user', content: `Search the web, and cite what you find, for: ${query}` }],
          tools: [{ type: 'web_search_20250305', name: 'web_search', max_uses: 3 }],
        }),
        signal,
      })
      const reply = Object(await response.json().catch(() => undefined)) as {
        content?: Block[]
        error?: { message?: string }
      }
      if (!response.ok) throw failure(`status ${response.status}. ${reply.error?.message ?? ''}`.trim())
      return { sources: sourcesOf(Array.isArray(reply.content) ? reply.content : []), truncated: false }
    },
  })
}

function sourcesOf(blocks: Block[]): WebSource[] {
  const searches = blocks.filter(({ type }) => type === 'web_search_tool_result').map(({ content }) => content)
  const lists = searches.filter((content) => Array.isArray(content))
  if (lists.length === 0) throw failure(Object(searches[0]).error_code ?? 'the server answered without searching.')
  const citations = blocks.flatMap((block) => block.citations ?? [])
  return lists.flat().flatMap(({ url, title, page_age }) => {
    const snippet = citations.find((citation) => citation.url === url)?.cited_text
    return url
      ? { url, title: title ?? undefined, snippet: snippet ?? undefined, publishedAt: page_age ?? undefined }
      : []
  })
}
