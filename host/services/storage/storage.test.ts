import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readdirSync, readFileSync, statSync, truncateSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import { eventually, scratchHome } from './fixtures/mounts.ts'

const file = 'storage/plugin/notes/notes.json'
const fixture = readFileSync(new URL('fixtures/unit-v1.json', import.meta.url), 'utf8')
const counted = {
  parse(value) {
    if (typeof value?.count !== 'number') throw new Error('count must be a number')
    return value
  },
}
const spec = {
  name: 'notes',
  version: 1,
  tables: { rows: { valueSchema: counted } },
  global: { schema: counted, initial: { count: 0 } },
}
const increase = ({ count }) => ({ count: count + 1 })
const coded = (code) => expect.objectContaining({ code })

async function open(mounting, overrides = {}) {
  const mounted = await mounting
  const changes = []
  mounted.ctx.on('domain/changed', (change) => void changes.push(change))
  const domain = await mounted.ctx.storageDomain.open({ ...spec, ...overrides })
  return { ...mounted, domain, rows: domain.table('rows'), changes }
}

test('writes are ordered, announced, private and there in the next run', async () => {
  const { mount, home } = scratchHome()
  const { rows, domain, changes, stop } = await open(mount())
  expect([domain.global.get(), readdirSync(home)]).toEqual([{ count: 0 }, []])
  const writes = [
    rows.put('a', { count: 1 }),
    rows.update('a', increase),
    rows.put('b', { count: 0 }),
    rows.delete('b'),
  ]
  expect(rows.size).toBe(0)
  expect(await Promise.all([...writes, rows.delete('b')])).toEqual([undefined, { count: 2 }, undefined, true, false])
  expect(changes.map(({ key, operation }) => `${operation} ${key}`)).toEqual(['put a', 'put a', 'put b', 'deleted b'])
  void domain.global.set({ count: 9 })
  await stop()

  const next = await open(mount('notes', { digest: 'updated' }))
  expect([[...next.rows.entries()], next.domain.global.get()]).toEqual([[['a', { count: 2 }]], { count: 9 }])
  expect([file, 'storage'].map((path) => statSync(join(home, path)).mode & 0o777)).toEqual([0o600, 0o700])
})

test('format 1 is read, and is what is written', async () => {
  const { mount, write, read } = scratchHome()
  write(file, fixture)
  const { rows, domain } = await open(mount())
  expect([rows.get('first').text, [...rows.keys()], domain.global.get()]).toEqual([
    'café 🙂',
    ['first', 'a/b "c"'],
    { count: 7 },
  ])
  await rows.put('first', rows.get('first'))
  expect(read(file)).toBe(fixture)
})

test("a file from DSH or from an editor opens, and tables that the plugin doesn't declare stay", async () => {
  const { mount, write, read } = scratchHome()
  write(file, `\ufeff${fixture.replace('"format": 1,', '').replaceAll('\n', '\r\n')}`)
  const { ctx } = await mount()
  await (await ctx.storageDomain.open({ ...spec, tables: {} })).global.set({ count: 7 })
  expect(read(file)).toBe(fixture)
})

test('each plugin has its own data, whatever it is called', async () => {
  const { mount, home } = scratchHome()
  const owners = [['notes'], ['Notes'], ['@a/notes'], ['@a+notes'], ['..'], ['../plugin/notes'], ['n'.repeat(999)]]
  owners.push(
    ['notes', { kind: 'builtin' }],
    ...['one', 'two'].map((digest) => ['notes', { kind: 'generated', digest }]),
  )
  for (const owner of owners) {
    const { rows } = await open(mount(...owner))
    expect(rows.size).toBe(0)
    await rows.put('a', { count: 1 })
  }
  const files = readdirSync(home, { recursive: true }).filter((path) => path.endsWith('.json'))
  expect(files).toEqual(owners.map(() => expect.stringMatching(/^storage\/\w+\/[^/]+\/notes\.json$/)))
  await expect((await mount()).ctx.storage.readUnit({ name: '../notes', version: 1 })).rejects.toEqual(
    coded('BAD_ARGUMENTS'),
  )
})

test('any text is a key', async () => {
  const { mount } = scratchHome()
  const keys = ['__proto__', 'constructor', '', '../x', '\0\n\ud83d']
  const { rows } = await open(mount())
  expect(await rows.delete('toString')).toBe(false)
  for (const key of keys) await rows.put(key, { count: 1 })
  await rows.update('__proto__', increase)
  const again = await open(mount())
  expect([[...again.rows.keys()], again.rows.get('__proto__')]).toEqual([keys, { count: 2 }])
})

test("runs that share a home lose none of each other's writes, and hear of them", async () => {
  const { mount } = scratchHome()
  const runs = [await open(mount()), await open(mount()), await open(mount())]
  await runs[0].rows.put('shared', { count: 0 })
  const work = ({ rows }, run) =>
    Array.from({ length: 10 }, (_, n) => [rows.update('shared', increase), rows.put(`${run}-${n}`, { count: n })])
  await Promise.all(runs.flatMap(work).flat())
  for (const { rows } of runs)
    await eventually(() => expect([rows.get('shared'), rows.size]).toEqual([{ count: 30 }, 31]))
  await runs[0].rows.delete('shared')
  await eventually(() => expect(runs[1].changes.at(-1)).toMatchObject({ key: 'shared', operation: 'deleted' }))
})

test('a killed writer leaves a whole file with every acknowledged record, and no lock', async () => {
  const { mount, home } = scratchHome()
  const script = `
    import { Context } from '${new URL('../../../kernel/index.ts', import.meta.url)}'
    import { Storage } from '${new URL('index.ts', import.meta.url)}'
    const ctx = new Context()
    await ctx.plugin(Storage, { home: process.argv[1] })
    for (let count = 0; ; count++) {
      const value = { count, padding: 'x'.repeat(100_000) }
      await ctx.get('storage').writeRecord({ name: 'notes', version: 1 }, { table: 'rows', key: String(count % 20), value })
      if (count === 20) console.log('written')
    }`
  const child = spawn(process.execPath, ['--input-type=module', '-e', script, home], {
    stdio: ['ignore', 'pipe', 'inherit'],
  })
  onTestFinished(() => void child.kill('SIGKILL'))
  await once(child.stdout, 'data')
  child.kill('SIGKILL')
  await once(child, 'exit')
  const { rows } = await open(mount('cordon', { kind: 'builtin' }))
  expect(rows.size).toBe(20)
  expect((await rows.update('0', increase)).count).toBeGreaterThan(20)
})

test.each([
  ['cut short', fixture.slice(0, -9), 'malformed-medium'],
  ['empty', '', 'malformed-medium'],
  ['not UTF-8', Buffer.from(fixture, 'latin1'), 'malformed-medium'],
  ['another unit', fixture.replace('"notes"', '"other"'), 'malformed-medium'],
  ['a newer format', fixture.replace('"format": 1', '"format": 2'), 'version-mismatch'],
  ['another version', fixture.replace('"version":1', '"version":2'), 'version-mismatch'],
])('a file that is %s is named and never written over', async (_name, content, code) => {
  const { mount, write, home } = scratchHome()
  const early = await open(mount())
  await early.rows.put('a', { count: 1 })
  write(file, content)
  await expect(open(mount())).rejects.toMatchObject({ code, message: expect.stringContaining(file) })
  await expect(early.rows.put('b', { count: 1 })).rejects.toEqual(coded(code))
  expect([readFileSync(join(home, file)), [...early.rows.keys()]]).toEqual([Buffer.from(content), ['a']])
})

test('a stored record that the schema refuses is named, and an open domain keeps what it had', async () => {
  const { mount, write } = scratchHome()
  write(file, fixture)
  const { rows, warnings } = await open(mount())
  write(file, fixture.replace('"count":1', '"count":"one"'))
  const { ctx } = await mount()
  await expect(ctx.storageDomain.open(spec)).rejects.toMatchObject({
    code: 'invalid-record',
    detail: { table: 'rows', key: 'first' },
  })
  await eventually(() => expect(warnings.join()).toMatch('count must be a number'))
  expect(rows.get('first').count).toBe(1)
  await rows.put('first', { count: 3 })
  expect((await ctx.storageDomain.open(spec)).table('rows').get('first')).toEqual({ count: 3 })
})

test('a write that could not be read back is refused and changes nothing', async () => {
  const { rows, domain, changes } = await open(scratchHome().mount())
  await rows.put('a', { count: 1, absent: undefined })
  const deep = Array.from({ length: 64 }).reduce((inner) => [inner], 0)
  const refusals = [
    [{ count: 'one' }, 'count must be a number'],
    [undefined, 'the value is Undefined'],
    [{ count: NaN }, '"count" is NaN'],
    [{ count: 1, tags: new Set() }, '"tags" is Set'],
    [{ count: 1, deep }, 'levels deep'],
    [{ count: 1, text: 'é'.repeat(2 ** 19) }, 'limit of 1 MiB'],
  ]
  for (const [value, why] of refusals) await expect(rows.put('a', value)).rejects.toThrow(why)
  await expect(rows.update('a', (row) => Object.assign(row, { count: null }))).rejects.toEqual(coded('invalid-record'))
  await expect(rows.update('b', increase)).rejects.toEqual(coded('missing-key'))
  await expect(domain.global.set(null)).rejects.toThrow('null')
  expect([rows.get('a'), changes.length]).toEqual([{ count: 1 }, 1])
})

test('a full domain and a full plugin can shrink but not grow', async () => {
  const { mount, write, home } = scratchHome()
  const { rows } = await open(mount())
  const large = { count: 0, text: 'x'.repeat(1_000_000) }
  for (let n = 0; n < 8; n++) await rows.put(`${n}`, large)
  await expect(rows.put('8', large)).rejects.toThrow('limit of 8 MiB')
  write('storage/plugin/notes/other.json', '')
  truncateSync(join(home, 'storage/plugin/notes/other.json'), 58 * 2 ** 20)
  await expect(rows.put('8', { count: 0 })).rejects.toThrow('limit of 64 MiB')
  for (const key of '01') await rows.delete(key)
  await rows.put('8', { count: 0 })
})

test('a plugin has at most 64 domains, stored or open', async () => {
  const { mount, write } = scratchHome()
  for (let n = 0; n < 64; n++) write(`storage/plugin/notes/n${n}.json`, '')
  const { rows, ctx } = await open(mount())
  await expect(rows.put('a', { count: 0 })).rejects.toEqual(coded('too-many'))
  for (let n = 1; n < 64; n++) await ctx.storageDomain.open({ ...spec, name: `open${n}` })
  await expect(ctx.storageDomain.open({ ...spec, name: 'more' })).rejects.toEqual(coded('too-many'))
})

test('a domain is open once, and closing waits for its writes', async () => {
  const { ctx, domain, rows } = await open(scratchHome().mount())
  await expect(ctx.storageDomain.open(spec)).rejects.toEqual(coded('already-open'))
  expect(ctx.storageDomain.get('notes')).toBe(domain)
  void rows.put('a', { count: 1 })
  const closed = ctx.storageDomain.closeAll()
  await expect(rows.put('b', { count: 1 })).rejects.toEqual(coded('closed'))
  await closed
  expect(() => rows.get('a')).toThrow('closed')
  expect([...(await ctx.storageDomain.open(spec)).table('rows').keys()]).toEqual(['a'])
})

test("the hub's json backend holds the same data, and what is registered stays with its plugin", async () => {
  const { mount } = scratchHome()
  const { storage } = (await mount()).ctx
  const unit = await storage.backend
    .get('json')
    .kv.open({ name: 'notes', version: 1, tables: ['rows'], hasGlobal: true })
  await unit.putRecord('rows', 'a', { count: 1 })
  expect(await unit.loadAll()).toEqual({ tables: { rows: { a: { count: 1 } } }, global: null })
  await storage.backend.get('json').close()
  expect((await storage.domain.open(spec)).table('rows').get('a')).toEqual({ count: 1 })

  const off = storage.backend.register('memory', {})
  storage.mount('queue', 'mine')
  expect([storage.backend.names(), storage.form('queue')]).toEqual([['json', 'memory'], 'mine'])
  expect(() => storage.backend.register('json', {})).toThrow('exists already')
  const other = (await mount('other')).ctx.storage
  expect(() => other.form('queue')).toThrow('no form')
  off()
  expect(() => storage.backend.get('memory')).toThrow('Use json')
})

describe('a large domain', () => {
  const journal = file.replace('.json', '.journal')
  const large = fixture.replace('café', 'x'.repeat(100_000))

  test('takes a write as one line, which other runs see, and is one file again once it is closed', async () => {
    const { mount, write, read, home } = scratchHome()
    write(file, large)
    const [one, other] = [await open(mount()), await open(mount())]
    await one.rows.put('a', { count: 1 })
    await other.rows.update('a', increase)
    await one.rows.delete('a/b "c"')
    expect([read(file) === large, read(journal).split('\n').length]).toEqual([true, 4])
    expect(statSync(join(home, journal)).mode & 0o777).toBe(0o600)
    await eventually(() => expect([...other.rows.keys()]).toEqual(['first', 'a']))

    await one.stop()
    expect([existsSync(join(home, journal)), JSON.parse(read(file)).tables.rows.a]).toEqual([false, { count: 2 }])
    expect(await other.rows.update('a', increase)).toEqual({ count: 3 })
  })

  test('folds its journal in before that outgrows the file', async () => {
    const { mount, write, read } = scratchHome()
    write(file, large)
    const { rows } = await open(mount())
    for (let count = 0; count < 5; count++) await rows.put('a', { count, text: 'y'.repeat(30_000) })
    expect([JSON.parse(read(file)).tables.rows.a.count, JSON.parse(read(journal)).value.count]).toEqual([3, 4])
  })

  test('drops a torn last line of its journal, and refuses a damaged one', async () => {
    const { mount, write, read } = scratchHome()
    const line = '{"table":"rows","key":"a","value":{"count":1}}\n'
    write(file, large)
    write(journal, `\0${line}`)
    await expect(open(mount())).rejects.toMatchObject({ message: expect.stringContaining(journal) })
    write(journal, line + line.slice(0, 20))
    const { rows } = await open(mount())
    await rows.update('a', increase)
    expect(read(journal)).toBe(line + line.replace('1', '2'))
  })
})
