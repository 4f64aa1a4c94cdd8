import { defineTool, shellLimits, ToolArgsError } from '../../sdk/index.ts'
import type {
  CollectedOutput,
  JobHooks,
  Jobs,
  ResultBlock,
  Shell,
  ShellResult,
  ToolDefinition,
} from '../../sdk/index.ts'
import { lines, record, requiredBoolean, requiredString } from '../shared/tool-output.ts'
import { jobOf } from './background.ts'

const description = `Run a bash command in the sandbox and get its output.
- Each call starts a new shell in the workspace: cd and variables do not carry over, so use workdir or join steps with &&.
- There is no terminal and no input. Pass flags such as -y instead of waiting for a prompt.
- Long output is cut in the middle and saved to a file that the result names, so there is no need for head or tail.
- For a server, a watcher or a very long task, set run_in_background and leave out the &.`

const stream = {
  ...record({ text: requiredString, truncated: requiredBoolean, spillPath: { type: 'string' } }),
  required: true,
} as const

const foreground = record({
  kind: { ...requiredString, const: 'foreground' },
  exitCode: { required: true, oneOf: [{ type: 'integer' }, { type: 'null' }] },
  signal: { required: true, oneOf: [{ type: 'string' }, { type: 'null' }] },
  timedOut: requiredBoolean,
  aborted: requiredBoolean,
  timeoutMs: { type: 'number', required: true },
  stdout: stream,
  stderr: stream,
})
const background = record({ kind: { ...requiredString, const: 'background' }, jobId: requiredString })

export function bashTool(shell: Shell, jobs: Jobs): ToolDefinition {
  const { defaultTimeoutMs, maxTimeoutMs } = shellLimits
  return defineTool({
    name: 'bash',
    description,
    parameters: {
      command: requiredString,
      description: { type: 'string', description: 'What the command is for, in a few words, shown to the user.' },
      timeoutMs: {
        type: 'number',
        description: `Milliseconds until the command is killed: ${defaultTimeoutMs} by default, ${maxTimeoutMs} at most.`,
      },
      workdir: { type: 'string', description: 'The folder to run in: absolute, or relative to the workspace.' },
      run_in_background: {
        type: 'boolean',
        description: 'Return a job id at once, for job_output and job_kill. A job has no timeout.',
      },
    },
    output: {
      schema: { oneOf: [foreground, background] },
      render: (_args, value) =>
        value.kind === 'background'
          ? lines(`Started ${value.jobId}. Read it with job_output, and stop it with job_kill.`)
          : renderResult(value),
    },
    async execute({ command, timeoutMs, workdir, ...args }, exec) {
      if (command.trim() === '') throw new ToolArgsError(['command is empty'])
      if (timeoutMs !== undefined && timeoutMs < 0) throw new ToolArgsError(['timeoutMs cannot be negative'])
      if (args.run_in_background) {
        // A job takes no signal: it outlives the call, and the turn, that started it.
        const run = (): JobHooks => jobOf(shell.start({ command, workdir }))
        const jobId = jobs.start({ kind: 'bash', label: args.description || command, run })
        return { kind: 'background' as const, jobId }
      }
      const result = await shell.run(shell.resolve({ command, workdir, timeoutMs, signal: exec.signal }))
      return { kind: 'foreground' as const, ...result }
    },
  })
}

function renderResult({ stdout, stderr, exitCode, signal, timedOut, aborted, timeoutMs }: ShellResult): ResultBlock[] {
  const shown = ({ text, truncated, spillPath }: CollectedOutput): string =>
    text.replace(/\n$/, '') + (truncated && spillPath ? `\n[Output was cut. It is saved in ${spillPath}]` : '')
  return lines(
    shown(stdout),
    shown(stderr) && `[stderr]\n${shown(stderr)}`,
    !shown(stdout) && !shown(stderr) && '[no output]',
    timedOut && `[timed out after ${timeoutMs} ms; raise timeoutMs or use run_in_background]`,
    aborted && '[cancelled]',
    signal !== null && `[killed by signal: ${signal}]`,
    exitCode !== null && exitCode !== 0 && `[exit code: ${exitCode}]`,
  )
}
