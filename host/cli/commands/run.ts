import { text as readText } from 'node:stream/consumers'
import { launchBuiltins } from '../../cells/launch.ts'
import { exitCodes, UserError } from '../../errors.ts'
import { cordonHome } from '../../paths.ts'
import { harnessFlags, harnessHelp, harnessOptions, parseFlags, positive } from '../flags.ts'

const help = `Usage: cordon run [options] [TASK]

Does one task and prints the answer. Progress goes to standard error. Without TASK, it is read from standard input.

  --model [PROVIDER/]MODEL  Or replay:FILE, to replay a stored session
  --resume ID, --continue   Go on with that session, or with this workspace's latest
  --max-steps N             Stop after N replies of the model
  --timeout SECONDS         Stop after this long
  --token-budget N          Start no request once N tokens, in and out, are spent
  --json                    Print the session's events as JSON Lines, and then a summary
  --dump-config             Print the plugin tree and which file set each row, and run nothing
${harnessHelp}

The model comes from DEEPSEEK_API_KEY, or from OPENAI_API_KEY or OPENAI_BASE_URL with --model.
Exit codes: 0 done, 1 failed, 2 bad usage or configuration, 3 cut short by a limit, 4 no working sandbox.
`

const options = {
  ...harnessFlags,
  model: { type: 'string' },
  resume: { type: 'string' },
  continue: { type: 'boolean' },
  'max-steps': { type: 'string' },
  timeout: { type: 'string' },
  'token-budget': { type: 'string' },
  'dump-config': { type: 'boolean' },
} as const

const maxTaskBytes = 16 * 1024 * 1024

export async function main(argv: string[]): Promise<number> {
  const { flags, operands } = parseFlags('run', argv, options)
  const harness = harnessOptions(flags)
  if (flags.help) {
    process.stdout.write(help)
    return exitCodes.done
  }
  if (flags['dump-config']) {
    const { dumpConfig } = await import('../../loader/index.ts')
    const { composeInstalled } = await import('../../install/installed.ts')
    const { profile, preset = 'standard', patches } = harness
    process.stdout.write(
      dumpConfig(composeInstalled({ home: cordonHome(process.env), profile, preset, patches }), flags),
    )
    return exitCodes.done
  }
  if (flags.resume !== undefined && flags.continue) throw new UserError('Give either --resume or --continue, not both.')
  const request = {
    model: flags.model,
    resume: flags.resume,
    continues: flags.continue,
    maxSteps: positive('--max-steps', flags['max-steps'], { whole: true }),
    timeoutSeconds: positive('--timeout', flags.timeout, { whole: false }),
    tokenBudget: positive('--token-budget', flags['token-budget'], { whole: true }),
    json: flags.json ?? false,
    task: await readTask(operands),
  }
  // The runner boots while the supervisor's own code loads.
  const builtinsRunner = launchBuiltins(process.env)
  try {
    const { runTask } = await import('../run-task.ts')
    return await runTask({ ...harness, builtinsRunner }, request)
  } finally {
    await (await builtinsRunner).kill()
  }
}

async function readTask(operands: string[]): Promise<string> {
  const readsInput = operands.length === 0 ? !process.stdin.isTTY : operands.length === 1 && operands[0] === '-'
  const task = readsInput ? await readText(limited(process.stdin)) : operands.join(' ')
  if (task.includes('\0')) throw new UserError('The task is not UTF-8 text: it has NUL bytes. Save it as UTF-8.')
  if (task.trim()) return task.trim()
  throw new UserError('There is no task. Write it as in: cordon run "make the failing test pass"')
}

async function* limited(input: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let bytes = 0
  for await (const chunk of input) {
    if ((bytes += chunk.length) > maxTaskBytes) {
      throw new UserError(`The task is over ${maxTaskBytes} bytes. Put the material in a file and name it in the task.`)
    }
    yield chunk
  }
}
