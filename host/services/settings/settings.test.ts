import { readFileSync, rmSync, statSync } from 'node:fs'
import { join } from 'node:path'
import Schema from '@deepseek-ai/schemastery'
import { expect, test } from 'vitest'
import { eventually, scratchHome } from '../storage/fixtures/mounts.ts'

const file = 'settings/plugin/notes.yml'
const fixture = readFileSync(new URL('fixtures/settings-v1.yml', import.meta.url), 'utf8')
const schema = Schema.object({
  limit: Schema.natural().default(10),
  server: Schema.object({ host: Schema.string().default('localhost'), port: Schema.natural().default(80) }),
  extra: Schema.any(),
})

async function start(content, options) {
  const home = scratchHome()
  if (content !== undefined) home.write(file, content)
  const { ctx, warnings } = await home.mount()
  return { ...home, ctx, warnings, settings: ctx.settings, scope: ctx.settings.register('notes', schema, options) }
}

test('format 1 lies over the base and the defaults, and a write keeps its comments', async () => {
  const { scope, settings, read } = await start(fixture, { base: { limit: 7, server: { port: 8080 } } })
  expect(scope.get()).toEqual({ limit: 5, server: { host: 'notes.example', port: 8080 } })
  expect([settings.get('notes') === scope.get(), Object.isFrozen(scope.get().server)]).toEqual([true, true])
  await scope.update({ limit: 6 })
  expect(read(file)).toBe(fixture.replace('limit: 5', 'limit: 6').replace('[1, two]', '[ 1, two ]'))
  await scope.replace({})
  expect(scope.get()).toEqual({ limit: 7, server: { host: 'localhost', port: 8080 } })
})

test('a change is stored privately and announced once, and only if the value moved', async () => {
  const { ctx, scope, settings, mount, home, warnings } = await start()
  const heard = []
  scope.watch(() => Promise.reject(new Error('a faulty watcher')))
  scope.watch((next, previous) => heard.push(`${previous.limit} to ${next.limit}`))
  ctx.on('settings/updated', (name, _next, _previous, source) => void heard.push(`${name} by ${source}`))
  await Promise.all([scope.update({ limit: 10 }), scope.update({ limit: 3 })])
  expect(heard.sort()).toEqual(['10 to 3', 'notes by update'])
  expect(settings.describe()).toMatchObject([{ ns: 'notes', revision: 2, user: { limit: 3 }, applies: 'live' }])
  await eventually(() => expect(warnings.join()).toMatch('a faulty watcher'))
  expect((await mount()).ctx.settings.register('notes', schema).get().limit).toBe(3)
  expect(statSync(join(home, file)).mode & 0o777).toBe(0o600)
})

test("a plugin reaches no other plugin's settings, even under the same name", async () => {
  const { scope, mount, read } = await start(fixture)
  const { settings } = (await mount('other')).ctx
  expect([settings.get('notes'), settings.readSection('notes'), settings.describe()]).toEqual([
    undefined,
    undefined,
    [],
  ])
  await expect(settings.update('notes', { limit: 1 })).rejects.toThrow('has not registered')
  await settings.register('notes', schema).update({ limit: 1 })
  expect([settings.get('notes').limit, scope.get().limit, read(file)]).toEqual([1, 5, fixture])
})

test('a refused write changes nothing', async () => {
  const validate = ({ limit }) => void (limit === 13 && expect.fail('unlucky'))
  const { scope, settings, read } = await start(fixture, { validate })
  const refusals = [
    [{ limit: 'many' }, 'expected number'],
    [{ limit: 13 }, 'unlucky'],
    [{ extra: new Map() }, '"extra" is Map'],
    [{ extra: 'x'.repeat(256 * 1024 - 100) }, '256 KiB'],
    [['limit'], 'as an object'],
  ]
  for (const [patch, why] of refusals) await expect(scope.update(patch)).rejects.toThrow(why)
  await expect(settings.mutate('notes', [{ op: 'set', path: 'limit' }])).rejects.toThrow('takes a list')
  await expect(settings.update('notes', { limit: 1 }, 4)).rejects.toMatchObject({
    code: 'SETTINGS_CONFLICT',
    actual: 0,
  })
  expect([scope.get().limit, read(file)]).toEqual([5, fixture])
  await settings.update('notes', { limit: 1 }, 0)
})

test('mutate sets and unsets by path, and awkward keys and values come back as they were', async () => {
  const { settings, mount } = await start(fixture)
  const extra = JSON.parse(
    '{"__proto__": {"a": 1}, "<<": {"b": 2}, "200": "1", "": null, "no": " a\\r\\n#b\\n", "x": "*y"}',
  )
  await settings.mutate('notes', [
    { op: 'unset', path: ['server', 'host'] },
    { op: 'unset', path: ['limit', 'below'] },
    { op: 'set', path: ['extra', 'inner'], value: extra },
  ])
  expect((await mount()).ctx.settings.readSection('notes')).toEqual({ limit: 5, server: {}, extra: { inner: extra } })
})

test('runs that write at once keep every key', async () => {
  const { scope, mount } = await start()
  const other = (await mount()).ctx.settings.register('notes', schema)
  await Promise.all(Array.from({ length: 12 }, (_, n) => (n % 2 ? scope : other).update({ extra: { [n]: n } })))
  for (const each of [scope, other]) await eventually(() => expect(Object.keys(each.get().extra)).toHaveLength(12))
})

test('an edit by hand takes effect, a faulty one does not, and a write can repair it', async () => {
  const { scope, write, read, warnings, home } = await start(fixture)
  write(file, fixture.replace('limit: 5', 'limit: 8'))
  await eventually(() => expect(scope.get().limit).toBe(8))
  write(file, 'namespaces: [')
  await eventually(() => expect(warnings.join()).toMatch('Invalid YAML'))
  await expect(scope.update({ limit: 1 })).rejects.toThrow('notes.yml:1:')
  expect(read(file)).toBe('namespaces: [')
  write(file, fixture.replace('limit: 5', 'limit: many'))
  await eventually(() => expect(warnings.join()).toMatch('expected number'))
  expect(scope.get().limit).toBe(8)
  await scope.update({ limit: 2 })
  rmSync(join(home, file))
  await eventually(() => expect(scope.get().limit).toBe(10))
})

test.each([
  ['', 'version: 1'],
  ['# only a comment\n', '# only a comment'],
  ['namespaces:\n  notes:\n', 'notes:'],
  [`\ufeff${fixture.replaceAll('\n', '\r\n')}`, '# at most\r\n'],
  ['namespaces: {notes: {extra: {200: old}}}', '200: new'],
])('%j can be written to', async (content, kept) => {
  const { scope, read, mount } = await start(content)
  await scope.update({ limit: 1, extra: { 200: 'new' } })
  expect(read(file)).toContain(kept)
  expect((await mount()).ctx.settings.readSection('notes')).toMatchObject({ limit: 1, extra: { 200: 'new' } })
})

test.each([
  ['version: 2', /:1:1: .*Upgrade/],
  ['notes:\n  limit: 1', /:1:1: .*under "namespaces"/],
  ['namespaces:\n  notes: 5', /:2:3: /],
  ['namespaces:\n  notes: {extra: .inf}', /:2:3: .*Infinity/],
  ['namespaces:\n  notes: {limit: many}', /"notes" are invalid.*limit/],
  [Buffer.from('# caf\xe9', 'latin1'), /not UTF-8/],
])('registering over %j says what is wrong', async (content, why) => {
  await expect(start(content)).rejects.toThrow(why)
})

test('a value that another shares through an anchor is not changed for both', async () => {
  const content = 'namespaces:\n  notes: &both {limit: 1}\n  other: *both\n'
  const { scope, read } = await start(content)
  await expect(scope.update({ limit: 2 })).rejects.toThrow('anchor')
  expect(read(file)).toBe(content)
})

test('a namespace lasts as long as the fiber that registered it', async () => {
  const { ctx } = await scratchHome().mount()
  let scope
  const fiber = await ctx.inject(['settings'], (child) => void (scope = child.settings.register('notes', schema)))
  expect(() => ctx.settings.register('notes', schema)).toThrow('registered already')
  void scope.update({ limit: 4 })
  await fiber.dispose()
  expect(ctx.settings.get('notes')).toBeUndefined()
  await expect(scope.update({})).rejects.toThrow('has not registered')
  expect(ctx.settings.register('notes', schema).get().limit).toBe(4)
})

test('describe can leave out secrets, in any branch of the schema', async () => {
  const { settings } = (await scratchHome().mount()).ctx
  const secret = Schema.string().role('secret')
  const login = Schema.union([Schema.const('none'), Schema.object({ user: Schema.string(), key: secret })])
  const secretive = Schema.object({ token: secret, unset: secret, logins: Schema.array(login) })
  await settings
    .register('notes', secretive, { base: { token: 'hush' } })
    .update({ logins: [{ user: 'me', key: 'hush' }] })
  expect(JSON.stringify(settings.describe())).toContain('hush')
  const [described] = settings.describe({ redactSecrets: true })
  expect(JSON.stringify(described)).not.toContain('hush')
  expect(described.value).toEqual({ logins: [{ user: 'me' }] })
  expect(described.secrets.map(({ path, set }) => `${path.join('.')} ${set}`).sort()).toEqual([
    'logins.0.key true',
    'token true',
    'unset false',
  ])
})
