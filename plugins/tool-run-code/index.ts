// The session's tools, presented as one TypeScript object that the model writes programs against.
import { defineTool, HarnessError, type Context } from '../../sdk/index.ts'
import { lines, record, requiredString } from '../shared/tool-output.ts'
import { sdkText } from './sdk-text.ts'

export const name = 'tool-run-code'
export const inject = ['tools', 'programs']

export function apply(ctx: Context): void {
  ctx.programs.present(sdkText)
  ctx.tools.register(
    defineTool({
      name: 'run_code',
      description:
        'Run a TypeScript program that calls your tools through the `tools` object, which the system prompt ' +
        'declares. You see what it logs and returns, and nothing else.',
      parameters: {
        code: { ...requiredString, description: 'The body of an async function, so `await` and `return` work.' },
        description: { type: 'string', description: 'What the program does, in a few words, for the user.' },
      },
      output: {
        schema: record({
          logs: { type: 'array', required: true, items: { type: 'string' } },
          result: { type: 'json' },
        }),
        render(_args, { logs, result }) {
          const text = [...logs, ...(result === undefined ? [] : [shown(result)])].join('\n')
          return lines(text || '[The program logged and returned nothing.]')
        },
      },
      async execute({ code }, exec) {
        const { callId, rootCallId, agent, signal } = exec
        if (!agent) throw new HarnessError('run_code works in a session. Pass its agent.', 'NO_SESSION')
        const outcome = await ctx.programs.run({ code, callId, rootCallId, agent, signal })
        const { logs, result, error } = outcome
        if (error !== undefined) {
          throw new HarnessError(
            [error, ...(logs.length ? ['It had logged:', ...logs] : [])].join('\n'),
            'CODE_RUN_FAILED',
          )
        }
        outcome.contexts.forEach((message) => exec.deferContext(message))
        if (outcome.concludesTurn) exec.concludeTurn()
        return { logs, result: result as never }
      },
    }),
  )
}

function shown(result: unknown): string {
  return typeof result === 'string' ? result : JSON.stringify(result)
}
