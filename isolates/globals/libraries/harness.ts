// What a plugin that a model wrote has in place of imports.
import type { Context } from '../../../kernel/index.ts'
import type { ToolDefinition } from '../../../sdk/contracts/tools.ts'
import { defineTool } from '../../../sdk/define-tool.ts'
import { located, runModelCode } from '../../guest/model-code.ts'

function throwLocated(error: unknown): never {
  throw located(error)
}

const harness = {
  defineTool(options: Parameters<typeof defineTool>[0]): ToolDefinition {
    const tool = defineTool(options)
    return { ...tool, execute: (args, exec) => Promise.try(() => tool.execute(args, exec)).catch(throwLocated) }
  },
  registerTool: (ctx: Context, tool: ToolDefinition) => ctx.tools.register(tool),
}

export async function loadPlugin(source: string): Promise<unknown> {
  const plugin = await runModelCode(source, { harness }).catch(throwLocated)
  if (typeof plugin === 'function' || typeof Object(plugin).apply === 'function') return { default: plugin }
  throw new TypeError('The code must return a plugin, as in: return { inject: ["tools"], apply(ctx) {} }')
}
