import Schema from '@deepseek-ai/schemastery'
import { defineTool, HarnessError, textOf, ToolArgsError, type Context, type SubagentKind } from '../../sdk/index.ts'
import { lines, record, requiredString } from '../shared/tool-output.ts'

export const name = 'tool-subagent'
export const inject = ['tools', 'subagents']

const limit = Schema.natural().min(1)
export const Config = Schema.object({ maxDepth: limit, maxSteps: limit, maxSubagents: limit, maxTokens: limit })

const tools: { name: string; kind: SubagentKind; description: string }[] = [
  {
    name: 'subagent',
    kind: 'spawn',
    description:
      'Hand a self-contained task to another agent, and get only its answer: good for a wide search that would fill ' +
      'your context. It has your tools and files but has not seen this conversation. Calls in one reply run at the ' +
      'same time, so do not let two edit the same file.',
  },
  {
    name: 'subagent_fork',
    kind: 'fork',
    description: 'Like subagent, but it starts with a copy of this conversation.',
  },
]

// In the message and not the system prompt, so that a subagent's requests start as its parent's do and hit the cache.
const role =
  'You are now a subagent. Do only the task below. Your last message is all that the agent who asked will see.'

export function apply(ctx: Context, limits: ReturnType<typeof Config>): void {
  for (const { name, kind, description } of tools) {
    ctx.tools.register(
      defineTool({
        name,
        description,
        parameters: {
          description: { ...requiredString, description: 'The task in a few words, shown to the user.' },
          prompt: { ...requiredString, description: 'The whole task, and what to report.' },
        },
        output: {
          schema: record({ id: requiredString, output: requiredString }),
          render: (_args, { output }) => lines(output || '[The subagent gave no answer.]'),
        },
        isConcurrencySafe: () => true,
        async execute({ description: label, prompt }, { agent: parent, signal }) {
          if (!parent) throw new HarnessError('A subagent needs a parent agent.', 'NO_SESSION')
          if (!prompt.trim()) throw new ToolArgsError(['prompt is empty'])
          const run = await ctx.subagents.start(kind, {
            ...limits,
            parent,
            label,
            signal,
            prompt: lines(`${role}\n\n${prompt}`),
          })
          const { stopReason, diagnostic = '', ...result } = await run.result
          const output = textOf(result.output)
          if (stopReason === 'completed') return { id: run.id, output }
          const stopped = `The subagent stopped early (${stopReason}), and its changes remain. ${diagnostic}`.trim()
          throw new HarnessError(output ? `${stopped}\nIts last words: ${output}` : stopped, 'SUBAGENT_FAILED')
        },
      }),
    )
  }
}
