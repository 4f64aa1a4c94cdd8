import { defineTool, HarnessError, type Context } from '../../sdk/index.ts'
import { lines, record, requiredString } from '../shared/tool-output.ts'

export const name = 'tool-ask-user'
export const inject = ['tools', 'userQuestions']

const text = { type: 'string' } as const
const option = {
  type: 'object',
  additionalProperties: true,
  properties: { label: requiredString, description: text },
} as const
const question = {
  type: 'object',
  additionalProperties: true,
  properties: {
    id: { ...requiredString, description: 'Names the answer.' },
    question: requiredString,
    header: text,
    options: { type: 'array', items: option, description: 'The user can always write something else.' },
    multi_select: { type: 'boolean' },
  },
} as const
const answer = record({ id: requiredString, selected: { type: 'array', required: true, items: text }, custom: text })

export function apply(ctx: Context): void {
  ctx.tools.register(
    defineTool({
      name: 'ask_user_question',
      description:
        'Ask the user, and wait for the answer. Use it only for a choice that is theirs and that you cannot look up.',
      parameters: { questions: { type: 'array', required: true, items: question } },
      output: {
        schema: record({ answers: { type: 'array', required: true, items: answer } }),
        render: (_args, { answers }) =>
          lines(
            ...answers.map(
              ({ id, selected, custom }) => `${id}: ${[...selected, custom ?? []].flat().join(', ') || '[skipped]'}`,
            ),
          ),
      },
      async execute(args, { agent, signal }) {
        const questions = args.questions.map(({ id, question, header, options, multi_select: multiSelect }) => {
          return { id, question, header, options, multiSelect }
        })
        try {
          return await ctx.userQuestions.ask({ questions, agent, signal })
        } catch (error) {
          const { code, message } = error as HarnessError
          if (code !== 'NO_PROVIDER') throw error
          throw new HarnessError(`${message} Make the safest choice yourself, and say what you assumed.`, code)
        }
      },
    }),
  )
}
