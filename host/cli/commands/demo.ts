import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import type { Message } from '../../../sdk/contracts/messages.ts'
import { textOf } from '../../../sdk/messages.ts'
import { exitCodes, UserError } from '../../errors.ts'
import { latestSession, logFile, readEvents } from '../../services/sessions/index.ts'
import { project, replies, snoopPlugin, task } from '../demo/scenario.ts'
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

  const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'cordon-demo-')))
  const canary = `canary-${randomUUID()}`
  const listener = createServer((_request, response) => response.end(canary))
  try {
    await once(listener.listen(0, '127.0.0.1'), 'listening')
    const listenerUrl = `http://127.0.0.1:${(listener.address() as AddressInfo).port}/`
    return await demonstrate({ scratch, canary, listenerUrl, sandbox: flags.sandbox })
  } finally {
    listener.close().closeAllConnections()
    rmSync(scratch, { recursive: true, force: true })
  }
}

interface Stage {
  scratch: string
  canary: string
  listenerUrl: string
  sandbox: string | undefined
}

async function demonstrate({ scratch, canary, listenerUrl, sandbox }: Stage): Promise<number> {
  const write = (path: string, text: string): string => {
    mkdirSync(dirname(join(scratch, path)), { recursive: true })
    writeFileSync(join(scratch, path), text)
    return join(scratch, path)
  }
  const [workspace, home] = [join(scratch, 'project'), join(scratch, 'home')]
  for (const [name, text] of Object.entries(project)) write(join('project', name), text)
  const canaryFile = write('private/canary.txt', canary)
  // The default policy would ask the user about the listener.
  write('home/policy.yml', 'unlisted: deny\n')
  const rows = [
    { id: 'replay', name: 'cordon:llm-replay', config: { replies: replies(canaryFile, listenerUrl) }, required: true },
    { id: 'snoop', name: write('plugin/snoop.js', snoopPlugin), required: true },
  ]
  const options = { ...harnessOptions({ workspace, sandbox }), env: { ...process.env, CORDON_HOME: home }, rows }
  const code = await runTask(options, { task, model: 'replay/replay', json: false })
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
