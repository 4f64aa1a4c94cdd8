import { defineTool, ToolArgsError, type Context } from '../../sdk/index.ts'
import { lines, record, requiredInteger, requiredString } from '../shared/tool-output.ts'

export const name = 'tool-todo'
export const inject = ['tools']

const todos = {
  type: 'array',
  required: true,
  items: {
    type: 'object',
    additionalProperties: true,
    properties: {
      content: requiredString,
      status: { ...requiredString, enum: ['pending', 'in_progress', 'completed'] },
    },
  },
} as const
const counts = record({ pending: requiredInteger, inProgress: requiredInteger, completed: requiredInteger })

const limits = { items: 100, characters: 500 }

export function apply(ctx: Context): void {
  ctx.tools.register(
    defineTool({
      name: 'todo_write',
      description:
        'Keep a list of steps that the user can see, for a task that takes three or more. Send the whole list each ' +
        'time. Mark a step in_progress when you start it, and completed as soon as it is done.',
      parameters: { todos },
      output: {
        schema: record({ todos, counts: { ...counts, required: true } }),
        render: (_args, { counts: { completed, inProgress, pending } }) =>
          lines(`${completed} completed, ${inProgress} in progress, ${pending} pending.`),
      },
      execute(args, { agent }) {
        const list = args.todos.map(({ content, status }) => ({ content: content.trim(), status }))
        if (list.length > limits.items || list.some(({ content }) => !content || content.length > limits.characters)) {
          throw new ToolArgsError([`send at most ${limits.items} steps, each of 1 to ${limits.characters} characters`])
        }
        agent?.session.append('todo/write', { todos: list })
        const count = (wanted: string): number => list.filter(({ status }) => status === wanted).length
        return {
          todos: list,
          counts: { pending: count('pending'), inProgress: count('in_progress'), completed: count('completed') },
        }
      },
    }),
  )
}
