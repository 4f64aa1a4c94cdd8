// What a plugin that a model wrote has in place of imports.
import type { Context } from '../../../kernel/index.ts'
import type { ToolDefinition } from '../../../sdk/contracts/tools.ts'
import { defineTool } from '../../../sdk/define-tool.ts'
import { runModelCode, throwWithLines } from '../../guest/model-code.ts'

const harness = {
  defineTool(options: Parameters<typeof defineTool>[0]): ToolDefinition {
    const tool = defineTool(options)
    return { ...tool, execute: (args, exec) => Promise.try(() => tool.execute(args, exec)).catch(throwWithLines) }
  },
  registerTool: (ctx: Context, tool: ToolDefinition) => ctx.tools.register(tool),
}

export async function loadPlugin(source: string): Promise<unknown> {
  const plugin = await runModelCode(source, { harness })
  if (typeof plugin === 'function' || typeof Object(plugin).apply === 'function') return { default: plugin }
  throw new TypeError('The code must return a plugin, as in: return { inject: ["tools"], apply(ctx) {} }')
}
