// The agent loop's cell is reached through an embedded harness, since nothing that a user can do kills just that cell.
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { Harness } from '../../host/harness.ts'
import { mountOf } from '../../host/plugins/cell-plugin.ts'
import { bash, Project } from '../support/cli.ts'
import { toolResults } from '../support/model-server.ts'
import { say } from '../support/models.ts'
import { dataOf, expectRebuilt } from './support.ts'

const patiently = { timeout: 60_000 }
const waiting = bash(`trap 'touch stopped; exit' TERM; touch started; sleep 600 & wait`)

test('a loop that dies in a call or a reply ends its turn and its work, and the next turn runs', async () => {
  const project = new Project()
  const model = await project.model([{ calls: [waiting, bash('touch never')] }, { hang: true }, { text: 'back' }])
  const patches = [project.write('../quiet.yml', JSON.stringify([{ id: 'headless', disabled: true }]))]
  const { workspace, env } = project
  const harness = await Harness.open({ workspace, env, profile: 'headless', patches, notify() {} })
  onTestFinished(() => harness.close())
  await harness.start()
  const agent = await harness.agents.create({})
  const exists = (name) => existsSync(join(workspace, name))
  async function killLoop() {
    const fibers = harness.compositions.sessions.get(agent.session)!.entries()
    mountOf(fibers.find(({ fiber }) => fiber?.name === 'agent-loop')!.fiber!)!.cell.kill('the test says so')
    await agent.whenIdle()
  }

  agent.followup(say('first'))
  await expect.poll(() => exists('started'), patiently).toBe(true)
  await killLoop()
  await expect.poll(() => exists('stopped'), patiently).toBe(true)
  agent.followup(say('second'))
  await expect.poll(() => model.requests.length, patiently).toBe(2)
  await killLoop()
  agent.followup(say('third'))
  await agent.whenIdle()

  const events = project.events()
  expect(dataOf(events, 'turn/end').map(({ reason }) => reason.failure?.message ?? reason.kind)).toEqual([
    ...[1, 2].map(() => expect.stringMatching(/agent-loop.*the test says so/)),
    'completed',
  ])
  expect(toolResults(model.requests[2]!).join()).toMatch(/outcome unknown.*not run/)
  expect(exists('never')).toBe(false)
  expectRebuilt(project, model)
})

test("a run whose built-ins' process dies in a call says so, and its session goes on", async () => {
  const project = new Project()
  await project.model([{ calls: [waiting] }])
  const { child, outcome } = project.start(['run', 'wait'])
  await expect.poll(() => existsSync(join(project.workspace, 'started')), patiently).toBe(true)
  const children = readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8').trim().split(' ')
  const runner = children.find((pid) => readFileSync(`/proc/${pid}/cmdline`, 'utf8').startsWith(process.execPath))
  process.kill(Number(runner), 'SIGKILL')
  expect(await outcome).toMatchObject({ code: 1, stderr: expect.stringContaining('cordon run --resume') })
  const { stdout, results } = await project.run([{ text: 'ok' }], { args: ['--continue'] })
  expect([stdout, results.length]).toEqual(['ok\n', 1])
})

test("a session keeps a tool whose shared cell dies while the session's preset is loading", async () => {
  const project = new Project()
  await project.model([])
  const patches = [project.write('../quiet.yml', JSON.stringify([{ id: 'headless', disabled: true }]))]
  const { workspace, env } = project
  const harness = await Harness.open({ workspace, env, profile: 'headless', patches, notify() {} })
  onTestFinished(() => harness.close())
  await harness.start()
  let kills = 0
  harness.ctx.on('tools/change', () => {
    const loading = [...harness.ctx.registry.values()].find(({ name }) => name === 'tool-bash')
    const mount = [...(loading?.fibers ?? [])].filter(({ inertia }) => inertia).map(mountOf)[0]
    if (mount && kills++ === 0) queueMicrotask(() => mount.cell.kill('the test says so'))
  })
  const agent = await harness.agents.create({})
  expect(kills).toBeGreaterThan(0)
  expect(harness.ctx.tools.schemas(agent.handle).map(({ name }) => name)).toEqual(
    expect.arrayContaining(['bash', 'job_kill']),
  )
})
