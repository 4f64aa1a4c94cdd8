// The loader with real cells: through the command, and in a running harness.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { everyFiber, inspect } from '../host/inspect/index.ts'
import { mountOf } from '../host/plugins/cell-plugin.ts'
import { FiberState } from '../kernel/index.ts'
import { createUserMessage } from '../sdk/index.ts'
import { Project } from './support/cli.ts'
import { sharing, startHarness } from './support/harness.ts'
import { toolResults } from './support/model-server.ts'

const filesystemGroup = readFileSync(join(import.meta.dirname, '../host/loader/fixtures/filesystem.yml'), 'utf8')
const loop = '- { id: agent-loop, name: cordon:agent-loop, required: true }\n'
const presetFile = (name) => `.agent-presets/${name}/agent.cordis.yml`
const toolNames = ({ body }) => body.tools.map((tool) => tool.function.name)

/** A plugin with one tool, which answers with the JSON of `value`. */
const toolPlugin = (name, value) => `export const inject = ['tools']
  export function apply(ctx, config) {
    const output = { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] }
    const parameters = { type: 'object', properties: {} }
    ctx.tools.register({ name: '${name}', description: '', parameters, output, execute: async () => JSON.stringify(${value}) })
  }`

describe('at start-up', () => {
  test("the filesystem group works in a user's preset, with the folder that !!js gives it", async () => {
    const project = new Project({ 'a.txt': 'top\n', 'sub/a.txt': 'below\n' })
    project.write(`../cordon-home/${presetFile('mine')}`, `${loop}- name: cordon:tool-fs\n${filesystemGroup}`)
    const calls = [
      { name: 'str_replace_editor', args: { command: 'view', path: 'a.txt' } },
      { name: 'read', args: { file_path: 'a.txt' } },
    ]
    const args = ['--preset', 'mine']
    const usual = await project.calls(calls, { args })
    expect(usual).toMatchObject({ code: 0, results: [expect.stringContaining('top'), expect.stringContaining('top')] })
    const moved = await project.calls(calls, { args, env: { DSH_CWD: join(project.workspace, 'sub') } })
    expect(moved.results).toEqual([expect.stringContaining('below'), expect.stringContaining('top')])
  })

  test('layers apply in order, as people save them, to TypeScript and JavaScript plugins', async () => {
    const project = new Project()
    const home = (path, text) => project.write(`../cordon-home/${path}`, text)
    home('profiles/mine/package.json', '{"dsh": {"profile": {"bundles": ["@deepseek-ai/dsh-base", "headless"]}}}')
    home('profiles/mine/mark.ts', `export const mark: string = 'typed'`)
    home('profiles/mine/echo.ts', `import { mark } from './mark.ts'\n${toolPlugin('echo', '[mark, config as object]')}`)
    home('profiles/mine/cordis.patch.yml', '- insert: [{ id: echo, name: ./echo.ts, config: { by: profile } }]')
    home(
      'cordis.patch.yml',
      '\ufeff- id: echo\r\n  config: { by: home }\r\n- id: tool-bash\r\n  disabled: !!js process.env.WHO === "me"\r\n',
    )
    const last =
      '- id: echo\n  config:\n    by: !!js process.env.WHO\n    in: !!js process.cwd()\n    node: !!js typeof require'
    const patches = Object.entries({ empty: '', comments: '# nothing yet\n', last })
    const args = [
      ...[
        '--profile',
        'mine',
        ...patches.flatMap(([name, text]) => ['--patch', project.write(`../${name}.yml`, text)]),
      ],
      ...project.plugin('broken', 'export const = 1'),
      ...project.plugin('plain', toolPlugin('plain', '1')),
    ]
    const { code, results, stderr, model } = await project.calls([{ name: 'echo', args: {} }], {
      args,
      env: { WHO: 'me' },
    })
    expect(code).toBe(0)
    expect(JSON.parse(results[0])).toEqual(['typed', { by: 'me', in: project.workspace, node: 'undefined' }])
    expect(toolNames(model.requests[0])).toContain('plain')
    expect(toolNames(model.requests[0])).not.toContain('bash')
    expect(stderr).toMatch(/Row "broken".*broken\.js:1/)

    const { stdout } = await project.cordon(['--dump-config', ...args])
    expect(stdout).toMatch(/profile mine[^]*id: echo[^]*last\.yml[^]*!!js "process\.env\.WHO"/)
  })

  const schema = `import Schema from '@deepseek-ai/schemastery'
    export const Config = Schema.object({ depth: Schema.number() }); export function apply() {}`
  const throwing = `export function apply() { throw new Error('no luck') }`

  test.each([
    ['invalid YAML', '- id: fs\n  config: [1\n', /patch\.yml:\d+:\d+: /],
    ['an unknown id', '- { id: tool-bsh, disabled: true }', /patch\.yml:1:\d+: .*tool-bsh.*tool-bash/],
    ['an unknown row key', '- { id: tool-bash, disbled: true }', /disbled.*disabled/],
    ["an unknown key of a provider's", '- { id: fs, config: { cdw: . } }', /cdw.*cwd/],
    [
      'an unknown key where there is no schema',
      '- { id: llm-retry, config: { maxRetrys: 1 } }',
      /maxRetrys.*maxRetries/,
    ],
    ["a key for a preset's row that takes none", '- { id: agent-loop, config: { a: 1 } }', /"a".*takes no config/],
    ["an unknown key of a local plugin's", '- insert: [{ name: ./schema.js, config: { dept: 1 } }]', /dept.*depth/],
    ['a value of the wrong type', '- { id: fs, config: { cwd: 5 } }', /patch\.yml:1:\d+: .*expected a string.*cwd/],
    ['a required row that throws', '- insert: [{ name: ./throwing.js, required: true }]', /no luck.*required/],
    ['a required row that waits', '- { id: subprocess, disabled: true }', /shell.*waits for "subprocess"/],
    ['a failing !!js in a required row', '- { id: fs, config: { cwd: !!js nothing.here } }', /nothing is not defined/],
  ])('%s is exit 2 before any request', async (_, patch, message) => {
    const project = new Project({ '../schema.js': schema, '../throwing.js': throwing })
    const args = ['--patch', project.write('../patch.yml', patch)]
    const { code, stderr, model } = await project.run([{ text: 'done' }], { args })
    expect([code, model.requests.length]).toEqual([2, 0])
    expect(stderr.split('\n').filter((line) => line.startsWith('cordon: '))).toEqual([expect.stringMatching(message)])
  })

  test('a broken plugin stops the run only if it holds a guard grant', async () => {
    const project = new Project()
    const args = project.plugin('guard', throwing)
    expect(await project.run([{ text: 'done' }], { args })).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('no luck'),
    })
    project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['tools:guard'] } }] })
    const { code, model } = await project.run([{ text: 'done' }], { args })
    expect([code, model.requests.length]).toEqual([2, 0])
  })

  test('a guard that an edit has cost its grant stops the run until it is granted again', async () => {
    const project = new Project()
    const args = project.plugin('gate', `export const inject = ['tools'], apply = (ctx) => ctx.tools.guard(() => {})`)
    const grant = (digest) =>
      project.policy({ rules: [{ for: 'plugin', name: 'gate', digest, allow: { permissions: ['tools:guard'] } }] })
    grant(`sha256:${'0'.repeat(64)}`)
    const { code, model, stderr } = await project.run([{ text: 'done' }], { args })
    expect([code, model.requests.length]).toEqual([2, 0])
    grant(stderr.match(/sha256:\w{64}/)[0])
    expect(await project.run([{ text: 'done' }], { args })).toMatchObject({ code: 0, stdout: 'done\n' })
  })
})

/** Has the agent call one tool, and gives the tools that it was offered and the result. */
async function call(agent, model, name, args = {}) {
  const text = JSON.stringify({ name, args })
  agent.followup(createUserMessage({ content: [{ type: 'text', text }], source: { kind: 'user' } }))
  await agent.whenIdle()
  return { tools: toolNames(model.requests.at(-1)), result: toolResults(model.requests.at(-1)).at(-1) }
}

function obedient({ body }, index) {
  const { role, content } = body.messages.at(-1)
  return role === 'tool' ? { text: 'done' } : { calls: [{ ...JSON.parse(content), id: `call${index}` }] }
}

describe('in a running harness', () => {
  test('saving a source reloads just that plugin, and a version that fails is rolled back', async () => {
    const project = new Project()
    const version = (n, extra = '') =>
      `export function apply() { ${extra}; console.log('up ${n}'); return () => console.log('down ${n}') }`
    project.write('../cordon-home/mine.js', version(1))
    project.write('../cordon-home/other.js', version('other'))
    project.write('../cordon-home/cordis.patch.yml', '- insert: [{ id: mine, name: ./mine.js }, { name: ./other.js }]')
    const { notices, logged, save, fibers } = await startHarness(project, [])
    expect(logged().sort()).toEqual(['up 1', 'up other'])

    project.write('../cordon-home/mine.js', version(2))
    await expect.poll(() => notices.length, { timeout: 60_000 }).toBe(2)
    expect(logged()).toEqual(['down 1', 'up 2'])
    await save('mine.js', version(3, `throw new Error('no luck')`))
    expect(logged()).toEqual(['down 2', 'up 2', expect.stringMatching(/keeps its previous version.*no luck/)])
    await save('mine.js', 'export const = 1')
    expect(logged()).toEqual([expect.stringMatching(/keeps its previous version.*mine\.js:1/)])
    await save('mine.js', version(4))
    expect(logged()).toEqual(['down 2', 'up 4'])
    await save('cordis.patch.yml', '- insert: [')
    expect(logged()).toEqual([expect.stringMatching(/not applied.*cordis\.patch\.yml:\d+:\d+/)])
    expect((await fibers()).mine.state).toBe('active')
  })

  test('swapping the fs provider reloads just its consumers', async () => {
    const project = new Project({ 'a.txt': 'top\n', 'sub/a.txt': 'below\n' })
    const model = await project.model(obedient)
    project.write(`../cordon-home/${presetFile('mine')}`, `${loop}- name: cordon:tool-fs\n- name: cordon:tool-bash`)
    const { harness, save, notices } = await startHarness(project, ['base'], { preset: 'mine' })
    const agent = await harness.agents.create({})
    expect((await call(agent, model, 'read', { file_path: 'a.txt' })).result).toContain('top')
    await harness.ctx.registry.settled()
    const loaded = new Set()
    harness.ctx.on('internal/status', ({ name, state }) => void (state === FiberState.LOADING && loaded.add(name)))
    const other = { id: 'other-fs', name: '@deepseek-ai/dsh-fs-local', config: { cwd: 'sub' } }
    await save('cordis.patch.yml', [{ id: 'fs', disabled: true }, { insert: [other] }])
    expect((await call(agent, model, 'read', { file_path: 'a.txt' })).result).toContain('below')
    expect([...loaded].sort()).toEqual(['fs-sandbox', 'tool-fs'])
    expect(notices).toEqual([])
  })

  test("sessions see nothing of each other's tools or realms, and outlive each other's cells", async () => {
    const project = new Project()
    const model = await project.model(obedient)
    project.policy(sharing())
    project.write(
      '../cordon-home/counter.js',
      `export function apply(ctx) { let n = 0; ctx.provide('counter', { next: () => ++n }) }`,
    )
    for (const name of ['red', 'blue']) {
      project.write(`../cordon-home/${name}.js`, toolPlugin(name, 'await ctx.counter.next()'))
      const config = [{ name: '../../counter.js' }, { name: `../../${name}.js`, inject: ['counter'] }]
      const group = { id: 'own', name: 'cordis:group', isolate: { counter: 'same-label' }, config }
      project.write(`../cordon-home/${presetFile(name)}`, `${loop}- ${JSON.stringify(group)}`)
    }
    const { harness, notices } = await startHarness(project, ['base'], { preset: 'red' })
    const [red, blue] = await Promise.all(['red', 'blue'].map((preset) => harness.agents.create({ preset })))
    expect(await call(red, model, 'red')).toEqual({ tools: ['red'], result: '1' })
    expect(await call(red, model, 'red')).toEqual({ tools: ['red'], result: '2' })
    expect(await call(blue, model, 'blue')).toEqual({ tools: ['blue'], result: '1' })
    expect((await call(blue, model, 'red')).result).toMatch(/no tool named "red"/)

    await harness.ctx.registry.settled()
    const view = JSON.stringify(await inspect(harness, blue.session))
    expect([view.includes(blue.id), view.includes(red.id), view.includes('red.js')]).toEqual([true, false, false])
    const cellsOf = async ({ session }) =>
      everyFiber((await inspect(harness, session)).sessions[0].rows).map(({ cell }) => cell?.id)
    const before = await cellsOf(blue)
    const [loopEntry, { children }] = harness.compositions.sessions.get(red.session).entries()
    for (const { fiber } of [loopEntry, children[0]]) mountOf(fiber).cell.kill('the test says so')
    expect(await call(blue, model, 'blue')).toEqual({ tools: ['blue'], result: '2' })
    expect(await cellsOf(blue)).toEqual(before)
    await harness.ctx.registry.settled()
    expect(await call(red, model, 'red')).toEqual({ tools: ['red'], result: '1' })
    expect(notices).toEqual([expect.stringContaining('the test says so'), expect.stringContaining('the test says so')])

    const adapter = harness.compositions.host.entries().find(({ fiber }) => fiber?.name === 'llm-openai')
    mountOf(adapter.fiber).cell.kill('the test says so')
    const amidRestart = await harness.agents.create({ preset: 'blue' })
    expect(await call(amidRestart, model, 'blue')).toEqual({ tools: ['blue'], result: '1' })
  })
})
