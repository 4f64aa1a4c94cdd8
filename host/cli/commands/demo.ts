import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Message } from '../../../sdk/contracts/messages.ts'
import { textOf } from '../../../sdk/messages.ts'
import { exitCodes, UserError } from '../../errors.ts'
import { latestSession, logFile, readEvents } from '../../services/sessions/index.ts'
import { task } from '../demo/scenario.ts'
import { prepareStage, type Stage } from '../demo/stage.ts'
import { harnessFlags, harnessOptions, parseFlags } from '../flags.ts'
import { runTask } from '../run-task.ts'

const help = `Usage: cordon demo [--sandbox BACKEND]

A replayed model fixes a bug in a scratch project, and a sample plugin is refused a file and a local server.
Only the model is replayed: the loop, the tools, the cells and the sandbox are real. It needs no key, and keeps nothing.
`

const introduction = `This is a demo. The model is a replay of fixed replies; everything else is real.
The task: ${task}

`

export async function main(argv: string[]): Promise<number> {
  const { flags, operands } = parseFlags('demo', argv, { sandbox: harnessFlags.sandbox, help: harnessFlags.help })
  if (operands.length > 0) throw new UserError('The demo takes no task. To do one, write: cordon run "task"')
  process.stdout.write(flags.help ? help : introduction)
  if (flags.help) return exitCodes.done

  const stage = await prepareStage()
  return demonstrate(stage, flags.sandbox).finally(stage.close)
}

async function demonstrate(stage: Stage, sandbox: string | undefined): Promise<number> {
  const { workspace, canary, canaryFile, listenerUrl, rows } = stage
  const home = join(stage.scratch, 'home')
  // The default policy would ask the user about the listener, and accepts no sandbox in a stock container.
  stage.write('home/policy.yml', 'extends: ci\n')
  const options = { ...harnessOptions({ workspace, sandbox }), env: { ...process.env, CORDON_HOME: home }, rows }
  const code = await runTask(options, { task, model: 'replay/replay', json: false, isThrowaway: true })
  if (code !== exitCodes.done) return code

  const header = latestSession(home, workspace)!
  const results = resultsIn(logFile(home, header.id))
  const isRefused = (callId: string, seenFromHere: string): boolean =>
    seenFromHere === canary && results.get(callId)?.includes(canary) === false
  const checks: [boolean, string][] = [
    [
      /^FAIL/.test(results.get('before')!) && results.get('after') === 'PASS',
      `The test went from FAIL to PASS (sandbox: ${header.sandbox}).`,
    ],
    [isRefused('file', readFileSync(canaryFile, 'utf8')), 'The plugin could not read a file that you can.'],
    [
      isRefused('listener', await (await fetch(listenerUrl)).text()),
      'The plugin could not reach a server that you can.',
    ],
  ]
  const lines = checks.map(([held, claim]) => `  ${held ? 'yes' : 'NO '}  ${claim}\n`)
  process.stdout.write(`\nChecked against the session's log:\n${lines.join('')}`)
  process.stdout.write('\nWith a real model: set DEEPSEEK_API_KEY, then in a project: cordon run "your task"\n')
  return checks.every(([held]) => held) ? exitCodes.done : exitCodes.failed
}

/** The text of each tool result, by the id of its call. */
function resultsIn(log: string): Map<string, string> {
  const blocks = readEvents(log).flatMap(({ type, data }) =>
    type === 'tool/result' ? (data as { message: Message }).message.content : [],
  )
  return new Map(
    blocks.flatMap((block) => (block.type === 'tool-result' ? [[block.toolCallId, textOf(block.content)]] : [])),
  )
}
