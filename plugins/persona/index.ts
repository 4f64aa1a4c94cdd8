// A system prompt, or its opening, from a row's config.
import Schema from '@deepseek-ai/schemastery'
import type { Context } from '../../sdk/index.ts'

export const name = 'persona'
export const inject = ['systemPrompt']

export const Config = Schema.object({
  text: Schema.string().required().description('May use variables such as {{cwd}}.'),
  complete: Schema.boolean().default(false).description('Leave out every other section of the prompt.'),
  includeRuntimeContext: Schema.boolean().default(true).description('Let plugins add messages about changing state.'),
})

export function apply(ctx: Context, config: { text: string; complete: boolean; includeRuntimeContext: boolean }): void {
  ctx.systemPrompt.section({ name: 'persona', order: 0, text: config.text, complete: config.complete })
  if (config.includeRuntimeContext) return
  ctx.on('system-prompt/assemble', async (_assembly, _context, next) => ({ ...(await next()), contexts: [] }))
}
