// One run of one contender against a scripted model. A run whose results are wrong is an error, never a figure.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { startModel, toolResults, type Call, type Reply } from '../../tests/support/model-server.ts'
import { pssMib } from '../support/processes.ts'
import type { Contender } from './contenders.ts'

export { median } from '../support/table.ts'
export { pssMib }

export interface Job {
  /** The call of each step, and a text that its result must hold. */
  steps?: { count: number; call(step: number): Call; expected(step: number): string }
  /** The pieces of the final answer. */
  answer?: string[]
  files?: Record<string, string>
  /** Takes a sample of memory before each reply to every tenth request. */
  measuresMemory?: boolean
}

export interface Run {
  startMs: number
  /** From the end of each reply to the arrival of the next request. */
  gapsMs: number[]
  lastRequestToExitMs: number
  peakPssMib: number
}

export async function drive(contender: Contender, scratch: string, job: Job): Promise<Run> {
  const { steps, answer = ['All done.'], files = {} } = job
  const [home, cwd] = ['home', 'project'].map((name) => join(scratch, contender.name.replace(/\W+/g, '-'), name)) as [
    string,
    string,
  ]
  for (const folder of [home, cwd]) mkdirSync(folder, { recursive: true })
  for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), content)

  let step = 0
  let peakPssMib = 0
  const model = await startModel(({ body }): Reply => {
    // DSH also asks for a title.
    if (!body.tools?.length) return { text: 'A title' }
    if (job.measuresMemory && step % 10 === 0) peakPssMib = Math.max(peakPssMib, pssMib(child.pid!))
    return step < (steps?.count ?? 0) ? { calls: [steps!.call(step++)] } : { text: answer }
  })
  const { argv, env } = contender.command(model.url, home)
  // Whatever a peer might fetch on its own goes to a closed port.
  const offline = { HTTPS_PROXY: 'http://127.0.0.1:1', NO_PROXY: '127.0.0.1' }
  const startedAt = performance.now()
  const child = spawn(argv[0]!, argv.slice(1), {
    cwd,
    env: { PATH: process.env.PATH, HOME: home, ...offline, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  })
  const [[code], stdout, stderr] = await Promise.all([once(child, 'close'), text(child.stdout), text(child.stderr)])
  const endedAt = performance.now()
  await model.close()

  const requests = model.requests.filter(({ body }) => body.tools?.length)
  const fail = (what: string): Error => new Error(`${contender.name} ${what}\n${stderr.slice(-2000)}`)
  if (code !== 0 || !stdout.includes(answer.join('').trim())) throw fail(`exited with ${code}, or without the answer`)
  if (requests.length !== (steps?.count ?? 0) + 1) throw fail(`made ${requests.length} requests`)
  for (const [index, request] of requests.slice(1).entries()) {
    const result = toolResults(request).at(-1)
    if (!result?.includes(steps!.expected(index))) throw fail(`gave a wrong result in step ${index + 1}: ${result}`)
  }
  return {
    startMs: requests[0]!.arrivedAt - startedAt,
    gapsMs: requests.slice(1).map(({ arrivedAt }, index) => arrivedAt - requests[index]!.endedAt!),
    lastRequestToExitMs: endedAt - requests.at(-1)!.arrivedAt,
    peakPssMib,
  }
}
