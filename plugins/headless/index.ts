// `cordon run`: one task, with progress on standard error and the answer on standard output.
import { createUserMessage } from '../../sdk/index.ts'
import type { Agent, Context, Failure, TurnEnd } from '../../sdk/index.ts'
import { counted } from '../shared/tool-output.ts'
import { Report } from './report.ts'

export const name = 'headless'
export const inject = ['commandLine', 'agents', 'commands']

type Exit = [code: number, message?: string]

/** The user's to put right, in a flag, a variable or a file. */
const configurationFaults = ['LLM_NOT_CONFIGURED', 'AUTH']

export function apply(ctx: Context): void {
  // Not awaited: the task arrives only after every plugin has started, this one included.
  void doTask(ctx)
    .catch(({ exitCode, code, message }): Exit => [exitCode ?? (configurationFaults.includes(code) ? 2 : 1), message])
    .then((exit) => ctx.commandLine.exit(...exit))
}

async function doTask(ctx: Context): Promise<Exit> {
  const { commandLine } = ctx
  const { task, agent: options, json } = await commandLine.invocation()
  const agent = await ctx.agents.create(options)
  const report = new Report(commandLine, json, { sessionId: agent.id, workspace: agent.session.header.cwd })
  let failure: Failure | undefined
  if (json) commandLine.print(`${JSON.stringify({ type: 'session', ...agent.session.header })}\n`)
  agent.ctx.on('session/event', (_session, event) => report.add(event), { except: json ? [] : Report.ignored })
  agent.ctx.on('agent/error', ({ error }) => void (failure = error))

  const command = task.startsWith('/') ? await ctx.commands.run(agent, task) : undefined
  // A mistyped /plan must not become a task that may write.
  const unknown = command ? undefined : /^\/[\w-]+(?=\s|$)/.exec(task)?.[0]
  if (unknown) {
    const known = ctx.commands.list(agent).map(({ name }) => `/${name}`)
    return [2, `There is no command ${unknown}. Use one of ${known.join(' ')}, or start the task with another word.`]
  }
  if (!command) agent.followup(createUserMessage({ content: [{ type: 'text', text: task }], source: { kind: 'user' } }))
  await agent.whenIdle()
  if (command?.kind === 'error') return [1, command.text]
  report.end(command?.text)
  return exitOf(report.ending ?? (command && { kind: 'completed' }), failure, agent)
}

function exitOf(ending: TurnEnd['reason'] | undefined, lastFailure: Failure | undefined, agent: Agent): Exit {
  const resume = `Go on with: cordon run --resume ${agent.id.slice(0, 8)} "continue"`
  switch (ending?.kind) {
    case 'completed':
      return [0]
    case 'max-steps':
      return [3, `Stopped after ${counted(agent.options.maxSteps!, 'step')} (--max-steps). ${resume}`]
    case 'max-tokens':
      return [3, `The model's reply was cut off at its output limit. ${resume}`]
    case 'rejected':
      return [1, 'A plugin rejected the step. "cordon inspect" lists the plugins that are mounted.']
    default: {
      const { code = '', message = `The turn was cancelled. ${resume}` } = ending?.failure ?? lastFailure ?? {}
      return [configurationFaults.includes(code) ? 2 : 1, message]
    }
  }
}
