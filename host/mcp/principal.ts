import { hash } from 'node:crypto'
import type { Principal } from '../../policies/index.ts'
import type { McpServerConfig } from '../../sdk/mcp.ts'

/**
 * The digest covers all that decides which code runs and where a secret goes, so a changed server loses its grants. It
 * covers the name too, so that two entries with one command do not share theirs.
 */
export function mcpPrincipal(config: Partial<McpServerConfig>): Principal {
  const { serverName, transport, command, args = [], cwd, url, env, headers } = config
  const sorted = (table: object | undefined): unknown => Object.entries(table ?? {}).sort()
  const identity = JSON.stringify([serverName, transport, command, args, cwd, url, sorted(env), sorted(headers)])
  return { kind: 'mcp', name: String(serverName), digest: `sha256:${hash('sha256', identity)}` }
}
