import { hash } from 'node:crypto'
import type { CallToolResult, ContentBlock, Tool } from '@modelcontextprotocol/sdk/types.js'
import { HarnessError, textOf, type ResultBlock, type ToolDefinition } from '../../sdk/index.ts'
import type { McpServerConfig } from '../../sdk/mcp.ts'
import type { Connection } from './connection.ts'

type Output = Pick<CallToolResult, 'content' | 'structuredContent'>

const imageTypes = ['image/png', 'image/jpeg', 'image/webp', 'image/gif'] as const

export function toolOf(
  { name, description = '', inputSchema, annotations }: Tool,
  { serverName, toolCallTimeoutMs }: McpServerConfig,
  connection: Connection,
): ToolDefinition<Record<string, unknown>, Output> {
  const { $schema: _, ...parameters } = inputSchema
  return {
    name: publicName(`mcp__${serverName}__${name}`),
    description,
    parameters: { properties: {}, ...parameters },
    timeoutMs: toolCallTimeoutMs,
    output: { schema: { type: 'object' }, render: (_args, output) => render(output) },
    // The server's word decides only whether its calls overlap, never what they may do.
    isConcurrencySafe: () => annotations?.readOnlyHint === true,
    async execute(args, { signal }) {
      const { content, structuredContent, isError } = await connection.call(name, args, signal)
      if (isError) throw new HarnessError(textOf(render({ content, structuredContent })), 'MCP_TOOL_FAILED')
      return { content, structuredContent }
    },
  }
}

/** Models take 64 letters, digits, hyphens and underscores. The hash keeps apart two names that were changed alike. */
function publicName(name: string): string {
  const safe = name.replace(/[^\w-]/g, '_')
  return safe === name && name.length <= 64 ? name : `${safe.slice(0, 55)}_${hash('sha256', name).slice(0, 8)}`
}

function render({ content, structuredContent }: Output): ResultBlock[] {
  if (content.length === 0) return [{ type: 'text', text: JSON.stringify(structuredContent) ?? '[no output]' }]
  return content.map((block, index): ResultBlock => {
    const mediaType = block.type === 'image' && imageTypes.find((type) => type === block.mimeType)
    if (mediaType) return { type: 'image', attachment: { mediaType, data: block.data } }
    return { type: 'text', text: (index > 0 ? '\n' : '') + wordsOf(block) }
  })
}

function wordsOf(block: ContentBlock): string {
  if (block.type === 'text') return block.text
  if (block.type === 'resource_link') return `[${block.name}: ${block.uri}]`
  if (block.type !== 'resource') return `[${block.mimeType} is left out]`
  return 'text' in block.resource ? block.resource.text : `[${block.resource.uri} is not text, and is left out]`
}
