// The config of an MCP client's row. The supervisor derives the server's identity from it.

export interface McpServerConfig {
  serverName: string
  transport: 'stdio' | 'streamable-http' | 'sse'
  command?: string
  args?: string[]
  env?: Record<string, string>
  cwd?: string
  url?: string
  headers?: Record<string, string>
  toolCallTimeoutMs?: number
}

export const mcpServerName = /^[A-Za-z0-9_-]{1,32}$/

/** `${NAME}`, `${env:NAME}` or `${NAME:-default}`. */
export const variableReference = /\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}/g

/** The credentials that a server's settings name. */
export function secretsNamedIn({ env, headers, url }: Partial<McpServerConfig>): string[] {
  const texts = [...Object.values(env ?? {}), ...Object.values(headers ?? {}), url ?? '']
  return [...new Set(texts.flatMap((text) => Array.from(text.matchAll(variableReference), (found) => found[1]!)))]
}
