import { expect, test } from 'vitest'
import { Project } from '../support/cli.ts'
import { toolResults } from '../support/model-server.ts'
import { serve } from '../support/web.ts'
import { toolPlugin, writePackage } from './packages.ts'

const outcome = 'const outcome = (work) => Promise.try(work).catch(({ message }) => message)'

test('a session keeps the id that a plugin chose, after a restart too, and for that plugin alone', async () => {
  const body = `const { sessionId } = args
    if (args.act === 'look') return JSON.stringify([
      ctx.agents.get(sessionId)?.id ?? null,
      (await ctx.sessionPersistence.list()).some(({ id }) => id === sessionId),
      await outcome(async () => (await ctx.sessionPersistence.inspect(sessionId)).meta.id)])
    return outcome(async () => {
      const agentOptions = { provider: 'deepseek-official', model: 'deepseek-chat', maxTokens: 2345 }
      const { agent } = await ctx.agents[args.act]({ sessionId, resumeSessionId: sessionId, agentOptions })
      agent.followup({ content: [{ type: 'text', text: 'ping' }], source: { kind: 'chat', room: 7 } })
      await agent.whenIdle()
      const said = agent.session.events.filter(({ type, data }) => type === 'user/message' && data.source.room === 7)
      return [agent.id, agent.session.header.id, heard.has(sessionId), ctx.agents.get(sessionId) === agent, said.length]
    })`
  const options = {
    inject: ['agents', 'sessionPersistence'],
    top: `${outcome}; const heard = new Set()`,
    start: "ctx.on('session/event', ({ id }) => void heard.add(id))",
  }
  const project = new Project()
  const args = ['bridge', 'rival'].flatMap((name) => project.plugin(name, toolPlugin(name, body, options)))
  const permissions = ['agents:create', 'agents:drive', 'conversation:read']
  project.policy({ rules: [{ for: 'plugin', allow: { permissions } }] })
  async function run(...steps: string[][]) {
    const calls = steps.map(([name, act, sessionId = 'chat:1/a']) => ({ name: name!, args: { act, sessionId } }))
    const { model, stderr } = await project.run(
      (request) => {
        const call = request.raw.includes('do the task') && calls[toolResults(request).length]
        return call ? { calls: [call] } : { text: 'done' }
      },
      { args },
    )
    expect(model.requests.find(({ raw }) => !raw.includes('do the task'))?.raw, stderr).toContain('2345')
    return toolResults(model.requests.at(-1)!)
  }
  const unknown = expect.stringMatching(/^\[null,false,".*sessions:other/)
  const refused = expect.stringContaining('sessions:other')
  expect(await run(['bridge', 'create'], ['rival', 'look'])).toEqual(['chat:1/a,chat:1/a,true,true,1', unknown])

  const earlier = project.sessionIds()
  const logs = () => earlier.map((id) => project.events(id))
  const source = { kind: 'plugin', plugin: 'bridge', claimed: { kind: 'chat', room: 7 } }
  expect(logs().flat()).toContainEqual(expect.objectContaining({ data: expect.objectContaining({ source }) }))
  expect(
    await run(
      ['rival', 'look'],
      ['rival', 'resume'],
      ...earlier.map((id) => ['rival', 'resume', id]),
      ['rival', 'create', earlier[0]!],
      ['rival', 'create'],
      ['bridge', 'create'],
      ['bridge', 'look'],
      ['bridge', 'resume'],
    ),
  ).toEqual([
    ...[unknown, refused, refused, refused],
    `${earlier[0]},${earlier[0]},true,true,1`,
    'chat:1/a,chat:1/a,true,true,1',
    expect.stringContaining('already exists'),
    '[null,true,"chat:1/a"]',
    'chat:1/a,chat:1/a,true,true,2',
  ])
})

test("agents, sessions, calls and errors have DSH's members, and those that are missing fail by name", async () => {
  const top = `import { existsSync } from 'node:fs'
    globalThis.needsWorker = existsSync
    import { isAppendSurfaceEvent, isReplacementSurfaceEvent } from '@deepseek-ai/dsh-session'
    import { HarnessError, isAgentLoopRequest } from '@deepseek-ai/dsh-llm'
    import { SettingsConflictError } from '@deepseek-ai/dsh-settings'
    import { WebError } from '@deepseek-ai/dsh-web'
    ${outcome}
    const steps = []`
  const start = `ctx.settings.register('probe', (value) => value)
    ctx.systemPrompt.section({ name: 'probe', order: 1, text: ({ agent, scope }) => 'scope is agent: ' + (scope === agent) })
    ctx.llm.registerConfigurableProviders([{ provider: 'mine' }])
    ctx.on('llm/stream', (request, next) => (steps.push(isAgentLoopRequest(request)), next()))
    ctx.on('agent/created', ({ agent }) => {
      // Slow enough for a first step that did not wait to be ahead of it.
      for (const end = Date.now() + 200; agent.id !== 'child' && Date.now() < end; );
      agent.ctx.systemPrompt.section({ name: 'own', order: 2, text: 'for this agent' })
      return new Promise(() => {})
    })
    ctx.on('agent/inbox/inserted', () => {})
    ctx.on('agent/pre-step', async ({ step }, next) => {
      const decision = await next()
      const hint = { role: 'user', content: [{ type: 'text', text: 'a hint' }], source: { kind: 'hint' } }
      return step === 1 ? { ...decision, messages: [...decision.messages, hint] } : decision
    })`
  const body = `const { agent } = exec, { session } = agent
    if (args.isInner) return typeof exec.parent
    const nested = await ctx.tools.execute({ callId: 'inner', rootCallId: exec.callId, name: 'probe', arguments: { isInner: true }, agent })
    const call = await ctx.llm.prepareCall({ provider: 'deepseek-official', model: agent.options.model })
    const chunks = await Array.fromAsync(call.stream({ ...call.config, messages: [{ role: 'user', content: [{ type: 'text', text: 'hi' }] }] }))
    const conflict = await ctx.settings.update('probe', {}, 99).catch((error) => error)
    const child = await ctx.agents.create({ sessionId: 'child' })
    const ended = new Promise((resolve) => child.agent.ctx.effect(() => () => resolve('ended')))
    await child.dispose()
    return JSON.stringify({
      parents: [typeof exec.parent, nested.value],
      initiators: [ctx.agents.currentInitiator() === agent, ctx.agents.withoutInitiator(() => typeof ctx.agents.currentInitiator())],
      context: [agent.ctx.agent === agent, agent.ctx.sessions.get(agent.id) === session, await ended],
      surface: session.surface.nodes.map((seq) => session.deriveEventMessage(session.events[seq]).id).join() === session.deriveMessages().map(({ id }) => id).join(),
      appended: session.events.filter(isAppendSurfaceEvent).length === session.surface.nodes.length && !session.events.some(isReplacementSurfaceEvent),
      hints: session.deriveMessages().filter(({ source }) => source.kind === 'hint').length,
      provider: session.events.find(({ type }) => type === 'request/header').data.header.config.provider,
      llm: [chunks.at(-1).reason.kind, ctx.llm.listConfigurableProviders(), steps],
      classes: [SettingsConflictError, HarnessError, WebError].map((kind) => conflict instanceof kind),
      missing: await Promise.all([() => agent.ctx.sessions.create(), () => agent.inbox.clear(), () => ctx.tools.get('probe').execute(), () => ctx.subagents.registerProvider({})].map(outcome)),
    })`
  const project = new Project()
  const permissions = ['agents:create', 'conversation:read', 'llm:stream', 'prompt:add', 'rewrite', 'tools:call']
  project.policy({ rules: [{ for: 'plugin', allow: { permissions, tools: ['probe'] } }] })
  const inject = ['agents', 'llm', 'settings', 'subagents', 'systemPrompt']
  const args = project.plugin('probe', toolPlugin('probe', body, { top, start, inject }))
  const replies = [{ calls: [{ name: 'probe', args: {} }] }, { text: 'hello' }, { text: 'done' }]
  const { model, stderr } = await project.run(replies, { args })
  expect(model.requests[0]?.raw, stderr).toMatch(/scope is agent: true.*for this agent.*a hint/)
  expect(stderr).toContain('Cordon never sends the event agent/inbox/inserted')
  const [result] = toolResults(model.requests.at(-1)!)
  expect(result, stderr).toMatch(/^\{/)
  expect(JSON.parse(result!)).toEqual({
    parents: ['undefined', 'symbol'],
    initiators: [true, 'undefined'],
    context: [true, true, 'ended'],
    surface: true,
    appended: true,
    hints: 1,
    provider: 'deepseek',
    llm: ['stop', [{ provider: 'mine' }], [true, false]],
    classes: [true, true, false],
    missing: ['sessions.create', 'agent.inbox.clear', 'tools.get().execute', 'subagents.registerProvider'].map(
      (name) => `${name} is not supported by Cordon`,
    ),
  })
})

test('a plugin of the web app is told the model while no session is open', async () => {
  const project = new Project()
  await project.model([])
  project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['llm:stream', 'routes:own'] } }] })
  const source = `export const inject = ['webServer', 'agentDefaultModel']
  export function apply(ctx) {
    const handler = (_, response) => response.end(JSON.stringify(ctx.agentDefaultModel.currentSelection()))
    ctx.webServer.register({ kind: 'exact', path: '/which/model', handler })
  }`
  const args = [...project.plugin('which', source), '--model', 'deepseek/chosen']
  const { origin, token } = await serve(project, { args })
  const reply = await fetch(`${origin}/which/model`, { headers: { authorization: `Bearer ${token}` } })
  expect(await reply.json()).toEqual({ provider: 'deepseek', model: 'chosen' })
})

test('the sessions that a plugin named count as its data', async () => {
  const project = new Project()
  const body = "return (await ctx.agents.create({ sessionId: 'chat' })).agent.id"
  const folder = writePackage(project, 'bridge', { 'index.js': toolPlugin('bridge', body, { inject: ['agents'] }) })
  const add = () => project.cordon(['plugin', 'add', '-y', '--grant', 'agents:create', folder])
  await add()
  await project.calls([{ name: 'bridge', args: {} }])
  await project.cordon(['plugin', 'remove', 'bridge'])
  expect((await add()).stdout).toContain('the data that an earlier plugin of this name left')
  expect(project.sessionIds()).toHaveLength(2)
  await project.cordon(['plugin', 'remove', '--purge', 'bridge'])
  expect(project.sessionIds()).toHaveLength(1)
  expect(JSON.stringify(project.events())).toContain('do the task')
})
