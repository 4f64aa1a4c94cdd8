// Tells the model when it makes the same call again and again. It never blocks one: some are worth repeating.
import Schema from '@deepseek-ai/schemastery'
import { createUserMessage, type Agent, type Context } from '../../sdk/index.ts'
import { lines } from '../shared/tool-output.ts'

export const name = 'repeat-reminder'

export const Config = Schema.object({
  thresholds: Schema.array(Schema.natural().min(2)).default([3, 5, 8]).description('The counts at which it speaks.'),
  exclude: Schema.array(String)
    .default(['job_output', 'terminal_read'])
    .description('Tools that are meant for polling.'),
})

export function apply(ctx: Context, { thresholds, exclude }: ReturnType<typeof Config>): void {
  const runs = new WeakMap<Agent, { call: string; count: number }>()
  ctx.on('agent/status', ({ agent }) => void runs.delete(agent))

  ctx.on('tools/post-execute', async ({ agent, name: tool, arguments: args, callId, rootCallId }, _result, next) => {
    if (!agent || callId !== rootCallId || exclude.includes(tool)) return next()
    const call = JSON.stringify([tool, args], withSortedKeys)
    const count = runs.get(agent)?.call === call ? runs.get(agent)!.count + 1 : 1
    runs.set(agent, { call, count })
    const decision = await next()
    if (!thresholds.includes(count)) return decision
    const text =
      `You have called ${tool} with the same arguments ${count} times in a row. Once more is unlikely to help. ` +
      'Read the last result, then try another way, or stop and say what is in the way.'
    const reminder = createUserMessage({
      content: lines(text),
      source: { kind: 'plugin', plugin: name, form: 'notice' },
    })
    return { ...decision, additionalContexts: [...(decision.additionalContexts ?? []), reminder] }
  })
}

function withSortedKeys(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
}
