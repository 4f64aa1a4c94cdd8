// Tells the model when it makes the same call again and again. It never blocks one: some are worth repeating.
import Schema from '@deepseek-ai/schemastery'
import { createUserMessage, type Agent, type Context, type Events, type ToolExecution } from '../../sdk/index.ts'
import { lines } from '../shared/tool-output.ts'

export const name = 'repeat-reminder'

export const Config = Schema.object({
  thresholds: Schema.array(Schema.natural().min(2)).default([3, 5, 8]).description('The counts at which it speaks.'),
  exclude: Schema.array(String)
    .default(['job_output', 'terminal_read'])
    .description('Tools that are meant for polling.'),
})

interface Run {
  call: string
  count: number
}

export function apply(ctx: Context, { thresholds, exclude }: ReturnType<typeof Config>): void {
  const runs = new WeakMap<Agent, Run>()
  /** What this call makes of its agent's run of identical calls. */
  function extended({ agent, name: tool, arguments: args, callId, rootCallId }: ToolExecution): Run | undefined {
    if (!agent || callId !== rootCallId || exclude.includes(tool)) return undefined
    const call = JSON.stringify([tool, args], withSortedKeys)
    const run = runs.get(agent)
    return { call, count: run?.call === call ? run.count + 1 : 1 }
  }

  const remind: Events['tools/post-execute'] = async (exec, _result, next) => {
    const count = extended(exec)?.count ?? 0
    const decision = await next()
    if (!thresholds.includes(count)) return decision
    const text =
      `You have called ${exec.name} with the same arguments ${count} times in a row. Once more is unlikely to help. ` +
      'Read the last result, then try another way, or stop and say what is in the way.'
    const source = { kind: 'plugin', plugin: name, form: 'notice' } as const
    const reminder = createUserMessage({ content: lines(text), source })
    return { ...decision, additionalContexts: [...(decision.additionalContexts ?? []), reminder] }
  }

  // Every call waits for `remind`, so it listens only once a reminder has come near. Counting holds up nothing.
  let isListening = false
  ctx.on('agent/status', ({ agent }) => void runs.delete(agent))
  ctx.on('tools/result', (exec) => {
    const run = extended(exec)
    if (!run) return
    runs.set(exec.agent!, run)
    if (isListening || !thresholds.includes(run.count + 1)) return
    isListening = true
    ctx.on('tools/post-execute', remind)
  })
}

function withSortedKeys(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
}
