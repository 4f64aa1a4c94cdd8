// A bash tool whose folder, variables and functions last from one call to the next.
import Schema from '@deepseek-ai/schemastery'
import { defineTool, shellLimits, ToolArgsError, type Context } from '../../sdk/index.ts'
import { lines, requiredString } from '../shared/tool-output.ts'
import { LastingShell, type Limits } from './lasting-shell.ts'

export const name = 'tool-bash-persistent'
export const inject = ['tools', 'subprocess']

const description = `Run a command in a bash shell in the sandbox.
- The shell lasts across calls, with its folder and its variables.
- There is no terminal and no input. Pass flags such as -y instead of waiting for a prompt.
- Long output is cut in the middle.
- Start a server or a very long task with &, and send its output to a file.`

export const Config = Schema.object({
  timeoutMs: Schema.natural()
    .min(1)
    .max(shellLimits.maxTimeoutMs)
    .default(300_000)
    .description('How long a command may take.'),
  maxOutputChars: Schema.natural().min(1).default(16_000).description('The most output that one call shows.'),
  description: Schema.string().default(description).description('What the model is told about the tool.'),
})

export function apply(ctx: Context, config: Limits & { description: string }): void {
  let shell: LastingShell | undefined
  ctx.effect(() => () => shell?.stop())
  const tool = defineTool({
    name: 'bash',
    description: config.description,
    parameters: { command: requiredString },
    output: { schema: { type: 'string' }, render: (_args, text) => lines(text) },
    async execute({ command }, exec) {
      if (command.trim() === '') throw new ToolArgsError(['command is empty'])
      if (command.includes('\0')) throw new ToolArgsError(['command cannot contain a NUL character'])
      if (!shell || shell.isSpent) shell = new LastingShell(ctx.subprocess, config)
      return shell.run(command, exec.signal)
    },
  })
  ctx.tools.register(tool)
}
