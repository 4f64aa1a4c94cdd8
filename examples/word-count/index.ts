// A tool. It reads through `ctx.fs`, so it sees the session's sandbox and nothing else.
import { defineTool, type Context } from 'cordon-harness/sdk'

export const inject = ['tools', 'fs']

export function apply(ctx: Context): void {
  ctx.tools.register(
    defineTool({
      name: 'word_count',
      description: 'Counts the words in a file of the workspace.',
      parameters: { path: { type: 'string', required: true } },
      output: { schema: { type: 'integer' }, render: (_args, count) => [{ type: 'text', text: `${count} words` }] },
      async execute({ path }, { signal }) {
        const text = await ctx.fs.readText(await ctx.fs.resolve(path, { signal }), signal)
        return text.split(/\s+/).filter(Boolean).length
      },
    }),
  )
}
