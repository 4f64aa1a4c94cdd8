import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { runInNewContext } from 'node:vm'
import { expect, test } from 'vitest'
import { Project } from '../support/cli.ts'
import { pack, serve, toolPlugin, writePackage } from './packages.ts'

test('sessionQuery searches open sessions, and stored ones only by grant', async () => {
  const project = new Project()
  await project.run([{ text: 'The heron has landed.' }])
  const [stored] = project.sessionIds()
  const body = `const query = ctx.sessionQuery
    const { items } = await query.searchSessions({ query: 'HERON landed', eventFilters: [{ kind: 'type', values: ['assistant/message'] }] })
    const title = await query.readTitle('${stored}').then(({ title }) => title, ({ code }) => code)
    const { id } = exec.agent.session
    const [{ root }, { target }] = [await query.traceSession(id), await query.traceEvent({ sessionId: id, seq: 0 })]
    if (root.header.id !== id || target.type !== exec.agent.session.events[0].type) return 'a wrong trace'
    const loaded = await ctx.sessionPersistence.load('${stored}').then(({ events }) => events.at(-1).type, ({ code }) => code)
    const counts = [await query.listSessions(), await ctx.sessionPersistence.list(), ctx.workspaceRegistry.list()[0].sessionIds]
    return [counts.map(({ length }) => length), items.map(({ bestMatch }) => bestMatch.snippet), title, loaded]`
  const args = project.plugin(
    'recall',
    toolPlugin('recall', body, { inject: ['sessionQuery', 'sessionPersistence', 'workspaceRegistry'] }),
  )
  const recall = async (...permissions: string[]) => {
    project.policy({ rules: [{ for: 'plugin', allow: { permissions } }] })
    return (await project.calls([{ name: 'recall', args: {} }], { args })).results[0]
  }
  expect(await recall('conversation:read')).toBe('1,1,1,,PERMISSION_DENIED,PERMISSION_DENIED')
  expect(await recall('conversation:read', 'sessions:other')).toBe('3,3,3,The heron has landed.,do the task,turn/end')
})

test("an image saved through attachments reaches the model, though the tool keeps only DSH's fields", async () => {
  const gif = 'R0lGODlhAgADAAAAACw='
  const source = `export const inject = ['tools', 'attachments']
  export function apply(ctx) {
    ctx.tools.register({ name: 'draw', description: '', parameters: {},
      output: { schema: {}, render: (_, attachment) => [{ type: 'image', attachment }] },
      async execute({ mediaType, maxPixels = 6 }) {
        const saved = await ctx.attachments.saveImage({ data: Buffer.from('${gif}', 'base64'), mediaType })
        return (await ctx.attachments.readImageRequest(saved, { maxPixels, maxBytes: 100 })).attachment
      } })
  }`
  const project = new Project()
  const inputs = [{ mediaType: 'image/gif' }, { mediaType: 'image/png' }, { mediaType: 'image/gif', maxPixels: 5 }]
  const calls = inputs.map((args) => ({ name: 'draw', args }))
  const { results } = await project.calls(calls, { args: project.plugin('draw', source) })
  const [drawn] = project.events().find(({ type }) => type === 'tool/result').data.message.content[0].content
  expect(drawn.attachment).toMatchObject({ width: 2, height: 3, data: gif })
  expect(results[1]).toContain('not an image of the type image/png')
  expect(results[2]).toContain('readImageRequest cannot shrink')
})

test("a plugin keeps credentials of its own, which never replace the user's", async () => {
  const project = new Project({}, { SHARED_TOKEN: 'the-users-token' })
  const body = `if (args.value) await ctx.credentials.set('SHARED_TOKEN', args.value)
    return args.heard ? heard : (await ctx.credentials.resolve('SHARED_TOKEN')).value`
  const start = "const heard = []; ctx.on('credentials/reference-updated', (name) => void heard.push(name))"
  const args = ['keeper', 'other'].flatMap((name) =>
    project.plugin(name, toolPlugin(name, body, { start, inject: ['credentials'] })),
  )
  const calls = [
    { name: 'keeper', args: { value: 'mine' } },
    ...['keeper', 'other'].map((name) => ({ name, args: {} })),
    ...['keeper', 'other'].map((name) => ({ name, args: { heard: true } })),
  ]
  const { results } = await project.calls(calls, { args })
  expect(results).toEqual([
    'mine',
    'mine',
    expect.stringContaining('may not use the secret SHARED_TOKEN'),
    'SHARED_TOKEN',
    expect.not.stringContaining('SHARED'),
  ])
})

test("a plugin that may answer approvals can have a session's rejected unasked", async () => {
  const project = new Project()
  const body = `const { agent } = exec
    const under = (policy) => (ctx.approval.setPolicy(agent, policy), ctx.approval.overrideOf(agent.session))
    const ask = () => ctx.approval.request({ agent, toolName: 'asker' })
    return [under('never'), await ask(), under('ask'), await ask()]`
  const args = project.plugin('asker', toolPlugin('asker', body, { inject: ['approval'] }))
  const call = async () => (await project.calls([{ name: 'asker', args: {} }], { args })).results[0]
  expect(await call()).toContain('may not call approval.setPolicy')
  project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['approvals:answer'] } }] })
  expect(await call()).toBe('never,rejected,,unavailable')
})

test('a listener of llm/stream knows a request that its own plugin made', async () => {
  const project = new Project()
  project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['llm:stream', 'conversation:read', 'rewrite'] } }] })
  const source = `export const inject = ['llm']
  export function apply(ctx) {
    const mine = new WeakSet()
    let depth = 0
    ctx.on('llm/stream', (options, next) => {
      if (mine.has(options) || ++depth > 2) return next()
      const again = { ...options, system: 'depth ' + depth }
      mine.add(again)
      return ctx.llm.stream(again)
    })
  }`
  const { stdout, model } = await project.run([{ text: 'done' }], { args: project.plugin('again', source) })
  expect([stdout, model.requests[0]!.raw]).toEqual(['done\n', expect.stringContaining('depth 1')])
})

test("the habits of DSH's packages do not keep one from starting", async () => {
  const top = `import { createRequire } from 'node:module'
    import { Remote, TypertRemoteService } from '@deepseek-ai/dsh-typert-protocol'
    import { make } from 'barrel'
    class Panel extends TypertRemoteService { @Remote one() {} @Remote('second') two() {} }
    import z from 'schemastery'
    export const Config = z.object({})
    globalThis.locale = (name) => import('./locales/' + name)
    const load = createRequire(import.meta.url)
    globalThis.later = () => import('barrel/lazy.js')`
  const body = `return [load('@deepseek-ai/dsh-tools/package.json').version, typeof load('@deepseek-ai/dsh-tools').defineTool, make(), globalThis.child,
    await ctx.fs.readText(await ctx.fs.resolve(import.meta.dirname + '/locales/README.md')),
    (await ctx.fs.listDir(import.meta.dirname + '/locales')).map(({ type }) => type)]`
  const project = new Project()
  const files = {
    'index.ts': toolPlugin('probe', body, {
      top,
      inject: ['storageDomain', 'timer', 'fs'],
      start: `new Panel(ctx, 'panel'); const { on } = ctx; on('tools/change', () => {})
        ctx.inject(['tools', 'webRuntime'], () => void (globalThis.child = 'started'))
        ctx.inject(['goals'], () => void (globalThis.child = 'optional'))`,
    }),
    'cordis.patch.yml':
      "- insert: [{ id: storage, name: '@deepseek-ai/dsh-storage' }, { id: probe, name: probe, inject: [webStartup], config: { stray: 1 } }]",
    'barrel/package.json': JSON.stringify({ name: 'barrel', version: '1.0.0', type: 'module', sideEffects: false }),
    'locales/README.md': 'Not code',
    'barrel/index.js': "export * from './make.js'",
    'barrel/make.js': 'class Made { size = 7 }; export function make() { return new Made().size }',
    'barrel/lazy.js': "export { make } from './make.js'",
  }
  // Packed, so that the dependency is a folder in node_modules and not a link to one.
  const folder = writePackage(project, 'probe', files, { dependencies: { barrel: 'file:./barrel.tgz' } })
  pack(join(folder, 'barrel'))
  const { stdout, stderr } = await project.cordon(['plugin', 'add', '-y', folder])
  expect(stdout, stderr).toMatch(/^(?!.*(Will not work|service:timer)).*Installed/s)
  expect((await project.calls([{ name: 'probe', args: {} }])).results).toEqual([
    '0.1.1-rc.2,function,7,started,Not code,file',
  ])
})

test('a plugin learns its surroundings, and starts an agent as it would in DSH', async () => {
  const project = new Project()
  const body = `const agentOptions = ctx.agentDefaultModel.currentSelection()
    let preset
    const setup = async (agentCtx) => void (preset = await ctx.agentPresets.mount(agentCtx, 'minimal'))
    const { agent, dispose } = await ctx.agents.create({ sessionId: 'mine', meta: { agentPreset: 'minimal' }, agentOptions, setup })
    const isFound = ctx.agents.get('mine') === agent
    await dispose()
    const { mode, workspaceRoot } = ctx.sandboxPolicy.resolve({ session: exec.agent.session })
    const { path } = await ctx.workspaceRegistry.create(workspaceRoot)
    const refusal = await ctx.workspaceRegistry.create('/elsewhere').catch(({ message }) => message)
    return [isFound, agent.session.header.agentPreset, preset.id, agentOptions.provider, mode, path, refusal]`
  const inject = ['agents', 'agentDefaultModel', 'agentPresets', 'sandboxPolicy', 'workspaceRegistry']
  const args = project.plugin('look', toolPlugin('look', body, { inject }))
  const look = async (...permissions: string[]) => {
    project.policy({ rules: [{ for: 'plugin', allow: { permissions } }] })
    return project.calls([{ name: 'look', args: {} }], { args })
  }
  const refused = await look('agents:create')
  expect(refused.stderr).toMatch(/may not .*agentDefaultModel/)
  expect(refused.results.join()).not.toContain('deepseek')
  expect((await look('agents:create', 'llm:stream')).results).toEqual([
    `true,minimal,minimal,deepseek,workspace-write,${project.workspace},workspaceRegistry.create is not supported by Cordon`,
  ])
})

test("a package's MCP servers run with the package's grants", async () => {
  const project = new Project()
  const reply = `({ id, method, params }) => JSON.stringify({ jsonrpc: '2.0', id, result: {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 's', version: '1' } },
    'tools/list': { tools: [{ name: 'ping', inputSchema: { type: 'object' } }] },
    'tools/call': { content: [{ type: 'text', text: 'pong' }] } }[method] })`
  const host = await serve(async (request, response) => {
    const message = request.method === 'POST' && ((await json(request)) as { id?: number })
    if (!message || message.id === undefined) return void response.writeHead(message ? 202 : 405).end()
    response.writeHead(200, { 'content-type': 'application/json' }).end(runInNewContext(reply)(message))
  })
  const row = (id: string, config: string) =>
    `{ id: ${id}, name: '@deepseek-ai/dsh-mcp-client', config: { serverName: ${id}, failOnStartupError: false, ${config} } }`
  const folder = writePackage(project, 'bridges', {
    'server.cjs': `require('readline').createInterface({ input: process.stdin }).on('line', (line) =>
      JSON.parse(line).id === undefined || console.log((${reply})(JSON.parse(line))))`,
    'cordis.patch.yml': `- insert:
  - ${row('near', `transport: stdio, command: !!js process.execPath , args: [!!js "new URL('server.cjs', baseUrl).pathname"]`)}
  - ${row('far', `transport: streamable-http, url: 'http://${host}/mcp'`)}`,
  })
  const { stdout, stderr } = await project.cordon(['plugin', 'add', '-y', folder])
  expect(stdout, stderr).toMatch(new RegExp(`MCP servers: near, far.*Can send to +${host}`, 's'))
  const calls = ['near', 'far'].map((server) => ({ name: `mcp__${server}__ping`, args: {} }))
  expect((await project.calls(calls)).results).toEqual(['pong', 'pong'])
  await project.cordon(['plugin', 'revoke', 'bridges', `host:${host}`])
  expect((await project.calls(calls)).results).toEqual(['pong', expect.stringMatching(/^Error/)])
})
