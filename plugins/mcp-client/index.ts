// The client of one MCP server. It runs in that server's sandbox and as that server, so it holds nothing that the
// server should not, and the server's messages are parsed far from the supervisor.
import Schema from '@deepseek-ai/schemastery'
import type { Tool } from '@modelcontextprotocol/sdk/types.js'
import type { Context, Off } from '../../sdk/index.ts'
import { mcpServerName, type McpServerConfig } from '../../sdk/mcp.ts'
import { Offers } from '../shared/offers.ts'
import { Connection } from './connection.ts'
import { withSecrets } from './secrets.ts'
import { toolOf } from './tools.ts'

export const name = 'mcp-client'
export const inject = ['tools', 'credentials']

export const Config = Schema.object({
  serverName: Schema.string().required().pattern(mcpServerName),
  transport: Schema.union(['stdio', 'streamable-http', 'sse']).required(),
  command: Schema.string(),
  args: Schema.array(String),
  env: Schema.dict(String),
  cwd: Schema.string(),
  url: Schema.string(),
  headers: Schema.dict(String),
  toolCallTimeoutMs: Schema.natural().min(1).default(60_000),
})

export async function apply(ctx: Context, config: McpServerConfig): Promise<void> {
  const offers = new Offers()
  let listing = Promise.resolve()
  function register(tool: Tool): Off {
    try {
      return ctx.tools.register(toolOf(tool, config, connection))
    } catch (error) {
      ctx.logger.warn(`Its tool ${tool.name} is left out: ${(error as Error).message}`)
      return () => {}
    }
  }
  async function offerTools(): Promise<void> {
    offers.update((await connection.listTools()).map((tool) => [JSON.stringify(tool), () => register(tool)]))
  }
  const connection = new Connection(await withSecrets(ctx, config), () => {
    listing = listing
      .then(offerTools)
      .catch((error: Error) => ctx.logger.warn(`Its new tools could not be listed: ${error.message}`))
  })
  ctx.effect(() => () => connection.close())
  await (listing = offerTools())
}
