// /plan, and the way out of it. The supervisor does the enforcing.
import Schema from '@deepseek-ai/schemastery'
import { createUserMessage, defineTool, HarnessError } from '../../sdk/index.ts'
import type { Context, Off, ToolDefinition, UserQuestion } from '../../sdk/index.ts'
import { Offers } from '../shared/offers.ts'
import { lines, record, requiredBoolean, requiredString } from '../shared/tool-output.ts'

export const name = 'plan-mode'
export const inject = ['planMode', 'commands', 'tools', 'systemPrompt', 'userQuestions']

export const Config = Schema.object({
  allowTools: Schema.array(String).description(
    'More tools that you know to change nothing, such as those of an MCP server.',
  ),
})

/** Each either changes nothing or works in the session's sandbox. */
const confinedTools = `read read_image glob grep lsp bash job_list job_output job_kill run_code request_access
  terminal_open terminal_send terminal_read terminal_signal terminal_close terminal_list
  skill todo_write ask_user_question web_fetch web_search subagent subagent_fork exit_plan_mode`.split(/\s+/)

const guidance = `# Plan mode
The user wants a plan before anything changes. Whatever is said above, the workspace is read-only now, for commands too.
Study the code, then call exit_plan_mode with the plan: what you will change, where, and how you will check it.`

export function apply(ctx: Context, { allowTools }: ReturnType<typeof Config>): void {
  const offers = new Offers()
  function follow({ active }: { active: boolean }): void {
    const section = (): Off => ctx.systemPrompt.section({ name: 'plan-mode', order: 990, text: guidance })
    offers.update(
      active
        ? [
            ['section', section],
            ['tool', () => ctx.tools.register(exitTool(ctx))],
          ]
        : [],
    )
  }
  follow({ active: ctx.planMode.isActive() })
  ctx.on('plan/change', follow)

  ctx.commands.register({
    name: 'plan',
    description: 'Look and plan, with the workspace read-only. "/plan off" ends that',
    input: { hint: '[off] [task]' },
    async handler({ agent, rawInput }) {
      const [, off, task] = /^(off(?:\s|$))?([^]*)/i.exec(rawInput.trim())!
      await (off ? ctx.planMode.leave() : ctx.planMode.enter([...confinedTools, ...allowTools]))
      if (task) agent.steer(createUserMessage({ content: lines(task.trim()), source: { kind: 'user' } }))
      return { kind: 'success', text: `Plan mode is ${off ? 'off' : 'on'}.` }
    },
  })
}

function exitTool(ctx: Context): ToolDefinition {
  const approve = 'Approve'
  return defineTool({
    name: 'exit_plan_mode',
    description: 'Show the user your plan. If they approve it, plan mode ends.',
    parameters: { plan: { ...requiredString, description: 'The whole plan, in Markdown.' } },
    output: {
      schema: record({ approved: requiredBoolean }),
      render: () =>
        lines(
          'The user approved the plan. Carry it out. The sandbox has restarted, so read a file again before you edit it.',
        ),
    },
    async execute({ plan }, { agent, signal }) {
      const review: UserQuestion = {
        id: 'plan-review',
        question: 'Carry out this plan?',
        detail: plan,
        options: [{ label: approve }, { label: 'Keep planning' }],
        intent: { kind: 'plan-review', approve },
      }
      const { answers } = await ctx.userQuestions
        .ask({ questions: [review], agent, signal })
        .catch((error: HarnessError) => {
          if (error.code !== 'NO_PROVIDER') throw error
          const advice = 'Give the plan as your answer, and say that "/plan off" lets you carry it out.'
          throw new HarnessError(`${error.message} ${advice}`, error.code)
        })
      const { selected = [], custom } = answers[0] ?? {}
      if (custom || !selected.includes(approve)) {
        throw new HarnessError(
          `The user has not approved the plan. ${custom ? `They said: ${custom}` : 'Ask what to change.'}`,
          'PLAN_REJECTED',
        )
      }
      await ctx.planMode.leave()
      return { approved: true }
    },
  })
}
