import { execFile } from 'node:child_process'
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { bash, bin, jsonLines, Project } from '../support/cli.ts'
import { dataOf } from './support.ts'

/** A run is killed this many milliseconds after it has printed this many events: from its first to its second step. */
const moment = fc.noBias(fc.record({ lines: fc.integer({ min: 1, max: 36 }), delayMs: fc.nat(12) }))
const moments = await fc.sample(moment, { seed: 20_250_505, numRuns: 50 })

/** Each run resumes what the one before left, so one start serves both as a kill and as the check of a resume. */
async function killRepeatedly(share: typeof moments) {
  const project = new Project({ effects: '' })
  let isLast = false
  const model = await project.model((_, index) => {
    const calls = ['a', 'b'].map((letter) => ({ ...bash(`echo ${letter}${index} >> effects`), id: letter + index }))
    return isLast ? { text: 'survived' } : { reasoning: 'Once more.', calls }
  })
  const acknowledged = []
  let resume: string[] = []
  for (const { lines, delayMs } of share) {
    const { child, outcome } = project.start(['run', '--json', ...resume, 'work'])
    let seen = 0
    child.stdout!.on('data', (data) => {
      seen += String(data).split('\n').length - 1
      if (seen >= lines) setTimeout(() => child.kill('SIGKILL'), delayMs)
    })
    const { code, stdout, stderr } = await outcome
    expect(code, stderr).toBeNull()
    const [header, ...events] = jsonLines(stdout.slice(0, stdout.lastIndexOf('\n')))
    acknowledged.push(...events)
    resume = ['--resume', header.id]
  }
  isLast = true
  expect((await project.cordon(['run', ...resume, 'finish'])).stdout).toBe('survived\n')

  const events = project.events()
  for (const event of acknowledged) expect(events[event.seq]).toEqual(event)
  expect(model.requests.flatMap(({ rejected }) => rejected ?? [])).toEqual([])
  const idsOf = ({ message }) => message.content.flatMap((block) => block.id ?? block.toolCallId ?? [])
  const results = dataOf(events, 'tool/result')
  expect(results.flatMap(idsOf)).toEqual(dataOf(events, 'assistant/message').flatMap(idsOf))

  const effects = project.read('effects').split('\n').filter(Boolean)
  const outcomes = new Map(results.map((result) => [idsOf(result)[0], result.error?.code ?? 'done']))
  expect(effects).toEqual([...new Set(effects)])
  for (const id of effects) expect(['done', 'TOOL_OUTCOME_UNKNOWN']).toContain(outcomes.get(id))
  for (const [id, outcome] of outcomes) if (outcome === 'done') expect(effects).toContain(id)
  return [...outcomes.values()]
}

test('runs that are killed at 50 random moments lose nothing acknowledged and rerun nothing', async () => {
  const outcomes = await Promise.all([moments.slice(0, 25), moments.slice(25)].map(killRepeatedly))
  expect(new Set(outcomes.flat())).toEqual(new Set(['done', 'TOOL_OUTCOME_UNKNOWN', 'TOOL_NOT_RUN']))
}, 600_000)

test('a full disk stops the turn before an unlogged side effect, and the session goes on once there is room', async () => {
  const project = new Project()
  const sessions = join(project.home, 'sessions')
  mkdirSync(sessions)
  // The sandbox's /tmp is in the session's folder. The log's last page has less room than the second call takes.
  const model = await project.model(({ raw }) => {
    if (raw.includes('go on')) return { text: 'resumed' }
    return { calls: [bash('cat /dev/zero > /tmp/ballast'), bash(`touch unlogged # ${'x'.repeat(70_000)}`)] }
  })
  const script = `
    "$@" run fill; echo "exit $?"
    find "$CORDON_HOME/sessions" -name ballast -delete
    "$@" run --continue "go on"; ls`
  const smallDisk = ['--dev-bind', '/', '/', '--size', String(2 ** 21), '--tmpfs', sessions]
  const { stdout, stderr } = await promisify(execFile)(
    'bwrap',
    [...smallDisk, '--die-with-parent', 'sh', '-c', script, 'sh', process.execPath, bin],
    { cwd: project.workspace, env: project.env },
  )
  expect(stdout, stderr).toBe('exit 1\nresumed\n')
  expect(stderr).toMatch(/^cordon: .*events\.jsonl cannot be written \(ENOSPC\)\. Free some disk space\.$/m)
  expect(stderr).not.toContain('    at ')
  expect(model.requests.map(({ rejected }) => rejected)).toEqual([undefined, undefined])
})
