// A run with nobody watching: its output for programs, its limits, and that it never waits.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { text } from 'node:stream/consumers'
import { Ajv } from 'ajv'
import { expect, onTestFinished, test } from 'vitest'
import schema from '../schemas/run-output.schema.json' with { type: 'json' }
import { bash, bin, jsonLines, Project } from './support/cli.ts'

const isValid = new Ajv({ allowUnionTypes: true }).compile(schema)

function summaryOf(stdout: string) {
  const lines = jsonLines(stdout)
  for (const line of lines) expect(isValid(line), JSON.stringify([line, isValid.errors])).toBe(true)
  expect([lines[0].type, lines.at(-1).type]).toEqual(['session', 'summary'])
  return lines.at(-1)
}

test('with a stdin that never closes and nobody to ask, a run ends, and its summary says what happened', async () => {
  const project = new Project({ kept: '', changed: 'a', 'old/gone': '' })
  const outside = project.write('../outside/note', '')
  const model = await project.model([
    {
      calls: [{ name: 'request_access', args: { path: outside, reason: 'to read it' } }],
      usage: { input: 100, output: 10, cached: 40 },
    },
    {
      calls: [bash('cat; cp -p changed /tmp/a; printf b > changed; touch -r /tmp/a changed; mv old new; ln -s / root')],
      usage: { input: 200, output: 20 },
    },
    { text: 'done', usage: { input: 300, output: 30 } },
  ])
  const child = spawn(process.execPath, [bin, 'run', '--json', 'work'], { cwd: project.workspace, env: project.env })
  onTestFinished(() => void child.kill('SIGKILL'))
  const [stdout, [code]] = await Promise.all([text(child.stdout), once(child, 'exit'), text(child.stderr)])

  expect(code).toBe(0)
  expect(model.requests[1]!.raw).toContain('nobody to ask')
  expect(summaryOf(stdout)).toEqual({
    ...{ type: 'summary', result: 'completed', exitCode: 0, answer: 'done', sessionId: project.sessionIds()[0] },
    usage: { requests: 3, unreportedRequests: 0, inputTokens: 600, cachedTokens: 40, outputTokens: 60 },
    denials: [
      {
        principal: { kind: 'command', name: 'command' },
        capability: { kind: 'path', path: outside, write: false },
        message: expect.stringContaining('nobody to ask'),
      },
    ],
    changedFiles: [
      { path: 'changed', change: 'modified' },
      { path: 'new/gone', change: 'added' },
      { path: 'old/gone', change: 'deleted' },
      { path: 'root', change: 'added' },
    ],
    sandbox: { backend: 'bwrap', gaps: [] },
    auditHead: project.audit().at(-1).hash,
  })
})

test("a token budget counts a subagent's requests too, and exits 3", async () => {
  const usage = { input: 400, output: 100 }
  const delegate = { name: 'subagent', args: { description: 'help', prompt: 'go on for ever' } }
  const { code, stdout, model } = await new Project().run(
    (_, index) => ({ calls: [index === 0 ? delegate : bash('true')], usage }),
    { args: ['--json', '--token-budget', '1200'] },
  )
  expect([code, model.requests.length]).toEqual([3, 3])
  expect(model.requests[1]!.raw).not.toContain('do the task')
  expect(summaryOf(stdout)).toMatchObject({ result: 'token-budget', exitCode: 3, usage: { inputTokens: 1200 } })
})

test('a token budget holds against a server that reports no usage', async () => {
  const call = { index: 0, id: 'a', function: { name: 'bash', arguments: '{"command":"true"}' } }
  const events = [{ choices: [{ delta: { tool_calls: [call] }, finish_reason: 'tool_calls' }] }, 'data: [DONE]\n\n']
  const { code, stdout } = await new Project().run(() => ({ events }), { args: ['--json', '--token-budget', '100'] })
  expect([code, summaryOf(stdout).usage]).toMatchObject([3, { requests: 1, unreportedRequests: 1 }])
})

test('SIGTERM closes the turn, prints the summary, exits 143 and leaves a session that resumes', async () => {
  const project = new Project()
  await project.model([{ calls: [bash('touch started; sleep 600')] }])
  const { child, outcome } = project.start(['run', '--json', 'wait'])
  await expect.poll(() => existsSync(`${project.workspace}/started`), { timeout: 60_000 }).toBe(true)
  child.kill('SIGTERM')
  const { code, stdout } = await outcome
  const summary = summaryOf(stdout)
  expect([code, summary]).toMatchObject([
    143,
    { result: 'cancelled', exitCode: 143, changedFiles: [{ path: 'started' }] },
  ])
  expect(jsonLines(stdout).at(-2)).toMatchObject({ type: 'turn/end', data: { reason: { kind: 'aborted' } } })

  const refusal = { status: 400, body: { error: { message: 'no good' } } }
  const resumed = await project.run([refusal], { args: ['--json', '--resume', summary.sessionId] })
  expect(resumed.model.requests[0]).toMatchObject({ raw: expect.stringContaining('sleep 600') })
  expect(resumed.model.requests[0]!.rejected).toBeUndefined()
  expect([resumed.code, summaryOf(resumed.stdout)]).toMatchObject([
    1,
    { result: 'failed', message: expect.stringContaining('no good') },
  ])
})
