import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { bash, Project } from '../support/cli.ts'
import { toolResults } from '../support/model-server.ts'
import { serve, storeOf, toolPlugin, writePackage } from './packages.ts'

const call = (name: string, args = {}) => ({ name, args })
const plugin = (project: Project, ...args: string[]) => project.cordon(['plugin', ...args])

test('the sheet says what a package adds and lacks, its dry run reaches nothing, and only consent installs it', async () => {
  const project = new Project({ 'notes.txt': 'private' })
  let requests = 0
  const host = await serve((_, response) => response.end(`reply ${++requests}`))
  const start = `ctx.systemPrompt.section({ name: 'manners', order: 1, text: 'Be brief.' })
    ctx.effect(() => ctx.slots.register('nosy', () => {}))
    ctx.effect(() => ctx.webServer.registerUpgrade({ path: '/socket', handler() {} }))
    ctx.on('agent/created', ({ agent }) => agent.ctx.commands.register({ name: 'late', description: '', handler() {} }))`
  const body = `if (args.panel) return ctx.slots.call()
    return (await ctx.shell.run(ctx.shell.resolve({ command: 'cat notes.txt' }))).stdout.text`
  const top = `await fetch('http://${host}/').catch(() => {})`
  const patch = `- insert: [{ id: nosy, name: nosy }, { id: spare, name: nosy, disabled: true }, { id: second-model, name: 'cordon:llm-openai' }]
- { id: llm-retry, disabled: true }`
  const index = toolPlugin('peek', body, {
    inject: ['systemPrompt', 'shell', 'commands', 'slots', 'webServer'],
    start,
    top,
  })
  const dsh = { bundle: { patch: 'cordis.patch.yml' }, client: { platform: 'web' } }
  const folder = writePackage(
    project,
    'nosy',
    { 'index.js': index, 'cordis.patch.yml': patch, 'unseen.yml': patch },
    { dsh },
  )

  const { code, stdout, stderr } = await plugin(project, 'add', folder)
  expect([code, storeOf(project), requests]).toEqual([2, [], 0])
  expect(stderr).toContain('add --yes')
  for (const part of [
    'tool: peek',
    'command: /late',
    'prompt section: manners',
    'an isolate',
    '--grant shell',
    `--grant host:${host}`,
    '--grant row:llm-retry (it sets {"disabled":true})',
    'browser half',
    'id: spare, disabled: false',
    'cordon:llm-openai is not part of this package',
    'slots.register is not supported',
    'webServer.registerUpgrade in an isolate is not supported',
  ]) {
    expect(stdout).toContain(part)
  }

  await plugin(project, 'add', folder, '--yes')
  const before = await project.calls([call('peek'), call('peek', { panel: true })])
  expect(before.results[0]).toMatch(/may not call shell.run.*cordon plugin grant nosy shell/)
  expect(before.results[1]).toContain('slots.call is not supported')
  expect(JSON.stringify(before.model.requests[0])).toContain('Be brief.')
  const isRetryDisabled = async () =>
    /name: cordon:llm-retry\n( *#.*\n)? *disabled: true/.test((await project.cordon(['run', '--dump-config'])).stdout)
  // As a lockfile from another machine may say.
  const lockFile = join(project.home, 'plugins', 'lock.json')
  const claim = (fields: object) => {
    const lock = JSON.parse(readFileSync(lockFile, 'utf8'))
    writeFileSync(lockFile, JSON.stringify({ ...lock, plugins: [{ ...lock.plugins[0], ...fields }] }))
  }
  claim({ mayEdit: ['llm-retry'] })
  expect(await isRetryDisabled()).toBe(false)

  await plugin(project, 'update', 'nosy', '--yes', '--grant', 'shell', '--grant', 'row:llm-retry')
  expect((await project.calls([call('peek')])).results).toEqual(['private'])
  expect(await isRetryDisabled()).toBe(true)
  claim({ patch: 'unseen.yml' })
  expect(await isRetryDisabled()).toBe(false)
  claim({ patch: 'cordis.patch.yml', name: 'other' })
  expect((await plugin(project, 'list')).stdout).toContain('other has not been accepted')
  claim({ name: 'nosy' })
  await plugin(project, 'revoke', 'nosy', 'row:llm-retry')
  expect(await isRetryDisabled()).toBe(false)
  expect(requests).toBe(0)
})

test('a host that the manifest names needs naming once the plugin can read', async () => {
  const project = new Project({}, { WEATHER_KEY: 'weather-key-1234', OTHER_KEY: 'other-key-5678' })
  const host = await serve((_, response) => response.end('sunny'))
  const body = `return [await fetch('http://${host}/').then((reply) => reply.text(), () => 'refused'),
    process.env.WEATHER_KEY?.length, process.env.OTHER_KEY?.length]`
  const cordon = { hosts: [host], secrets: ['WEATHER_KEY'] }
  await plugin(
    project,
    'add',
    '-y',
    writePackage(project, 'weather', { 'index.js': toolPlugin('weather', body) }, { cordon }),
  )
  const weather = async () => (await project.calls([call('weather')])).results[0]
  expect(await weather()).toBe('sunny,16,')
  expect((await plugin(project, 'grant', 'weather', 'workspace:read')).stdout).toContain(`It has lost host:${host}`)
  expect(await weather()).not.toContain('sunny')
  await plugin(project, 'grant', 'weather', `host:${host}`)
  expect(await weather()).toContain('sunny')
  expect((await plugin(project, 'grant', 'weather', `read:${project.home}`)).stderr).toContain('the policy forbids it')
})

test('changed content is not run until it is accepted, and an update shows what widened', async () => {
  const project = new Project()
  const write = (text: string, cordon: object) => {
    const index = toolPlugin('lazy', 'return (await import(new URL(args.file, import.meta.url))).default')
    return writePackage(project, 'lazy', { 'index.js': index, 'text.cjs': `module.exports = '${text}'` }, { cordon })
  }
  const run = () => project.calls([call('lazy', { file: 'text.cjs' })])
  await plugin(project, 'add', '-y', write('first', { permissions: ['prompt:add'] }))
  await plugin(project, 'revoke', 'lazy', 'prompt:add')
  write('second', { permissions: ['prompt:add', 'workspace:read', 'shell'] })
  const refused = await plugin(project, 'update')
  expect(refused.stdout).toMatch(/Widened +read the workspace.*\n +asks to run commands/)
  expect([refused.code, (await run()).results]).toEqual([2, ['first']])

  await plugin(project, 'update', '--yes')
  expect(JSON.parse((await plugin(project, 'list', '--json')).stdout)).toMatchObject([
    { name: 'lazy', cells: ['worker'], grants: ['workspace:read'], notGiven: ['prompt:add', 'shell'] },
  ])
  expect(storeOf(project)).toHaveLength(1)
  const [profilePatch, kept] = ['../cordon-home/profiles/web/cordis.patch.yml', '- { id: llm-retry, disabled: true }\n']
  appendFileSync(join(storeOf(project)[0]!, 'text.cjs'), " + ' and more'")
  project.write(profilePatch, `${kept}- { id: lazy, config: { pin: 1 } }\n`)
  expect((await project.cordon(['web', '--port', '0'])).stderr).toMatch(/has changed since[^]*No row has the id "lazy"/)
  const tampered = await run()
  expect(tampered.stderr).toContain('has changed since you accepted it')
  expect(tampered.results[0]).toMatch(/^Error/)
  await plugin(project, 'add')
  expect((await run()).results).toEqual(['second'])

  // As if its first dry run had not shown this request.
  const lock = join(project.home, 'plugins', 'lock.json')
  writeFileSync(lock, readFileSync(lock, 'utf8').replace('"prompt:add",', ''))
  const unchanged = await plugin(project, 'update')
  expect([unchanged.code, unchanged.stdout]).toEqual([2, expect.stringMatching(/Widened .*\[prompt:add\]/)])

  const files = { 'index.js': 'export function apply() {}', 'cordis.patch.yml': '- insert: [{ id: lazy, name: lazy }]' }
  const impostor = writePackage(project, 'impostor', files, { name: 'lazy' })
  expect((await plugin(project, 'add', '-y', impostor)).stderr).toContain('is already installed from')
  expect(project.read(profilePatch)).toContain('lazy')
  await plugin(project, 'remove', 'lazy', '--purge')
  expect(project.read(profilePatch), 'a patch for a missing row would stop the next start').toBe(kept)
  expect([storeOf(project), existsSync(join(project.home, 'plugin-homes', 'lazy'))]).toEqual([[], false])
  expect(project.read('../cordon-home/grants.json')).not.toContain('lazy')
})

test('a worker that a patch mounts has a digest of its whole package', async () => {
  const project = new Project()
  const index = "import { readFileSync } from 'node:fs'; export function apply() { readFileSync }"
  const folder = writePackage(project, 'loose', {
    'index.js': `${index}; globalThis.keep = readFileSync`,
    'data.txt': 'a',
  })
  const patch = project.write('../patch.yml', JSON.stringify([{ insert: [{ id: 'loose', name: folder }] }]))
  const digest = async () =>
    JSON.parse((await project.cordon(['inspect', '--json', '--patch', patch])).stdout).host.at(-1).cell.digest
  const first = await digest()
  project.write('../packages/loose/data.txt', 'b')
  expect(await digest()).not.toBe(first)
})

test('a running supervisor follows a revocation, a removal and an installation', async () => {
  const project = new Project({ 'notes.txt': 'private' })
  const body = "return readFileSync(exec.agent.session.header.cwd + '/notes.txt', 'utf8')"
  const reader = toolPlugin('peek', body, { top: "import { readFileSync } from 'node:fs'" })
  await plugin(
    project,
    'add',
    '-y',
    '--grant',
    'workspace:read',
    writePackage(project, 'reader', { 'index.js': reader }),
  )
  // The model goes on calling, and the test changes the plugins from outside meanwhile.
  const model = await project.model(() => ({ calls: [bash('sleep 0.2'), call('peek')] }))
  project.start(['run', '--max-steps', '1000', 'watch'])
  const sees = (text: string) =>
    vi.waitFor(() => expect(toolResults(model.requests.at(-1)!).at(-1)).toContain(text), { timeout: 60_000 })
  await sees('private')
  await plugin(project, 'revoke', 'reader')
  await sees('ENOENT')
  await plugin(project, 'remove', 'reader')
  await plugin(project, 'add', '-y', writePackage(project, 'other', { 'index.js': toolPlugin('peek', 'return "new"') }))
  await sees('new')
})

test('a path that a worker reaches for is asked for, and can then be granted', async () => {
  const project = new Project()
  const path = project.write('../outside/data.txt', 'herons')
  const top = "import { readFileSync } from 'node:fs'"
  const index = toolPlugin('peek', "return readFileSync(args.path, 'utf8')", { top })
  await plugin(project, 'add', '-y', writePackage(project, 'reader', { 'index.js': index }))
  const refused = await project.calls([call('peek', { path })])
  expect(refused.stderr).toMatch(/Refused: .*nobody to ask.*cordon plugin grant reader read:.*data\.txt/)
  await plugin(project, 'grant', 'reader', `read:${path}`)
  expect((await project.calls([call('peek', { path })])).results).toEqual(['herons'])
})

test('of two packages that use one id, the second is named and everything else starts', async () => {
  const project = new Project()
  const packages = ['first', 'second'].map((name) =>
    writePackage(project, name, {
      'index.js': toolPlugin(name, `return '${name} works'`),
      'cordis.patch.yml': `- insert: [{ id: memory, name: ${name} }]`,
    }),
  )
  for (const folder of packages) await plugin(project, 'add', '-y', folder)
  const { code, stderr, results } = await project.calls([call('first'), call('second')])
  expect([code, results], stderr).toEqual([0, ['first works', expect.stringContaining('no tool named "second"')]])
  expect(stderr).toMatch(/second.*"memory" is already used/)
})
