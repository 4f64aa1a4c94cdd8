import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { bash, Project } from '../support/cli.ts'
import { complaint, dataOf, expectRebuilt, grant, tool } from './support.ts'

/** Mounts a plugin with this body, in which `say(text)` makes a message. */
function driver(project: Project, permissions: string[], body: string, services = ['tools']) {
  grant(project, ...permissions)
  return project.plugin(
    'driver',
    `export const inject = ${JSON.stringify(services)}
    const say = (text) => ({ id: crypto.randomUUID(), role: 'user', content: [{ type: 'text', text }], source: { kind: 'user' } })
    export function apply(ctx) { ${body} }`,
  )
}

/** Each step's position with what was said to the model in it, and how each turn ended. */
function outline(project: Project) {
  const lines: string[] = []
  for (const { type, data } of project.events()) {
    if (type === 'step/start') lines.push(`${data.turn}.${data.step}`)
    if (type === 'user/message') lines.push(`${lines.pop()} ${data.content[0].text}`)
    if (type === 'turn/end') lines.push(data.reason.kind)
  }
  return lines
}

test('steer and inject join the next step, each followup gets a turn, and inject wakes nobody', async () => {
  const project = new Project()
  const args = driver(
    project,
    ['agents:drive'],
    `${tool(
      'poke',
      `(_, { agent }) => {
        for (const [how, text] of [['followup', 'F1'], ['steer', 'S'], ['followup', 'F2'], ['inject', 'I']]) agent[how](say(text))
        return 'poked'
      }`,
    )}
    let stops = 0
    ctx.on('agent/turn-stopping', ({ agent }) => void (++stops === 2 && agent.steer(say('not yet'))))
    ctx.on('agent/status', ({ agent, status }) => {
      try { if (status === 'idle') agent.inject(say('unheard')) } catch {}
    })`,
  )
  const { stdout, stderr, model } = await project.run(
    (_, index) => (index === 0 ? { calls: [{ name: 'poke' }] } : { text: `reply ${index}` }),
    { args },
  )
  expect(stdout, stderr).toBe('reply 4\n')
  expect(outline(project)).toEqual([
    ...['1.1 do the task', '1.2 S I', 'completed'],
    ...['2.1 F1', '2.2 not yet', 'completed'],
    ...['3.1 F2', 'completed'],
  ])
  expect(dataOf(project.events(), 'user/message')[1].source).toEqual({
    kind: 'plugin',
    plugin: 'driver',
    claimed: { kind: 'user' },
  })
  expectRebuilt(project, model)
})

test('cancel stops the running call, skips the rest and empties the inbox; a later followup starts afresh', async () => {
  const project = new Project()
  const args = driver(
    project,
    ['agents:drive'],
    tool(
      'halt',
      `(_, { agent, signal }) => new Promise((resolve) => {
        signal.addEventListener('abort', () => resolve('stopped'))
        agent.followup(say('dropped'))
        agent.cancel({ kind: 'hook' })
        agent.followup(say('afresh'))
      })`,
    ),
  )
  const { stdout, stderr, results } = await project.run(
    [{ calls: [{ name: 'halt' }, bash('touch ran')] }, { text: 'ok' }],
    { args },
  )
  expect(stdout, stderr).toBe('ok\n')
  expect(outline(project)).toEqual(['1.1 do the task', 'aborted', '2.1 afresh', 'completed'])
  expect(results).toEqual(['stopped', expect.stringContaining('not run')])
  expect(existsSync(join(project.workspace, 'ran'))).toBe(false)
})

test('a reply that is cancelled keeps its text so far, and none of its calls', async () => {
  const project = new Project()
  const args = driver(
    project,
    ['agents:drive', 'conversation:read'],
    `ctx.on('session/event', ({ id }, { data }) => {
      if (data?.chunk?.type === 'tool-call-delta') ctx.agents.get(id).cancel({ kind: 'hook' })
    })`,
    ['agents'],
  )
  const { code, stderr } = await project.run([{ text: 'So far', calls: [bash('true')], hang: true }], { args })
  expect([code, complaint(stderr)]).toEqual([1, expect.stringContaining('cancelled')])
  expect(dataOf(project.events(), 'assistant/message'), stderr).toMatchObject([
    { interrupted: true, message: { content: [{ text: 'So far' }] } },
  ])
})

test('a pre-step listener changes the messages or rejects the step, as far as it was granted', async () => {
  const body = `ctx.on('agent/pre-step', async ({ step }, next) =>
    step === 2 ? { kind: 'reject' } : { kind: 'enter', messages: [...(await next()).messages, say('added')] })`
  const attempt = async (...permissions) => {
    const project = new Project()
    const { code } = await project.calls([bash('true')], { args: driver(project, permissions, body) })
    return [code, ...outline(project)]
  }
  const outcomes = [attempt('conversation:read'), attempt('conversation:read', 'rewrite')]
  expect(await Promise.all(outcomes)).toEqual([
    [0, '1.1 do the task', '1.2', 'completed'],
    [1, '1.1 do the task added', 'rejected'],
  ])
})

test("safe calls overlap, others run alone, and results keep the model's order", async () => {
  const project = new Project()
  // `wait` can finish only while `release` runs beside it.
  const args = driver(
    project,
    [],
    `let running = 0, gate = Promise.withResolvers()
    ${tool(
      'work',
      `async ({ role }) => {
        const others = running++
        if (role === 'release') gate.resolve()
        await (role === 'wait' ? gate.promise : new Promise((resolve) => setTimeout(resolve, 20)))
        if (role === 'wait') await new Promise((resolve) => setTimeout(resolve, 60))
        running--
        return role === 'alone' ? 'alone beside ' + (others + running) : role
      }`,
      `isConcurrencySafe: ({ role }) => role !== 'alone',`,
    )}`,
  )
  const calls = ['wait', 'release', 'alone', 'alone', 'last'].map((role) => ({ name: 'work', args: { role } }))
  const { results, stderr } = await project.run([{ calls }, { text: 'ok' }], { args })
  expect(results, stderr).toEqual(['wait', 'release', 'alone beside 0', 'alone beside 0', 'last'])
})

test("a projection folds past and new events in its plugin's cell, and another plugin sees its view", async () => {
  const project = new Project()
  await project.calls([bash('true')])
  const counter = driver(
    project,
    ['conversation:read'],
    `ctx.sessionProjections.register({
      key: 'calls', stateVersion: 1, init: () => 0,
      apply: (count, event) => (event.type === 'tool/call' ? count + 1 : count),
      wire: { view: (count) => ({ count }) },
    })
    ${tool('own', `(_, { agent }) => String(ctx.sessionProjections.stateOf(agent.session, 'calls'))`)}`,
    ['tools', 'sessionProjections'],
  )
  const watcher = project.plugin(
    'watcher',
    `export const inject = ['tools', 'sessionProjections']
    export function apply(ctx) {
      let heard
      ctx.sessionProjections.onChanged((_, key, view) => void (heard = view))
      ${tool(
        'other',
        `async (_, { agent: { session } }) => {
          await ctx.sessionProjections.settled(session)
          return JSON.stringify([ctx.sessionProjections.snapshot(session).values, heard])
        }`,
      )}
    }`,
  )
  const { results, stderr } = await project.calls([{ name: 'own' }, { name: 'other' }], {
    args: ['--continue', ...counter, ...watcher],
  })
  expect(results.slice(1), stderr).toEqual(['2', '[{"calls":{"count":3}},{"count":3}]'])
})
