import type { Context } from '../../sdk/index.ts'
import { secretsNamedIn, variableReference, type McpServerConfig } from '../../sdk/mcp.ts'

/** Fills in each `${NAME}`. The supervisor hands over only what this server was granted. */
export async function withSecrets(ctx: Context, config: McpServerConfig): Promise<McpServerConfig> {
  const values = new Map<string, string | undefined>()
  for (const name of secretsNamedIn(config)) values.set(name, (await ctx.credentials.resolve(name))?.value)
  const fill = (text: string, escape = (value: string) => value): string =>
    text.replace(variableReference, (_, name: string, fallback: string | undefined) => {
      const value = values.get(name) ?? fallback
      if (value === undefined) throw new Error(`It needs ${name}. Set that in the environment or in credentials.yml.`)
      return escape(value)
    })
  const fillAll = (table: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(table).map(([key, text]) => [key, fill(text)]))
  const { env, headers, url } = config
  return { ...config, env: fillAll(env), headers: fillAll(headers), url: url && fill(url, encodeURIComponent) }
}
