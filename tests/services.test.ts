// Services and events between plugins that each have a cell of their own.
import { describe, expect, test } from 'vitest'
import { Project } from './support/cli.ts'
import { sharing, startHarness } from './support/harness.ts'

const prelude = `import { Service, Context } from '@deepseek-ai/cordis'
const { log } = console, sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms))
`
const row = (id, fields = {}) => ({ id, name: `./${id}.js`, ...fields })

function projectWith(sources, rows = Object.keys(sources).map((id) => row(id)), limits = {}) {
  const project = new Project()
  project.policy(sharing(limits))
  project.write('../cordon-home/.agent-presets/empty/agent.cordis.yml', '')
  for (const [id, source] of Object.entries(sources)) project.write(`../cordon-home/${id}.js`, prelude + source)
  project.write('../cordon-home/cordis.patch.yml', JSON.stringify([{ insert: rows }]))
  return project
}

async function mount(...args) {
  const running = await startHarness(projectWith(...args), [], { preset: 'empty' })
  const { ctx } = running.harness
  return { ...running, ctx, setRows: (rows) => running.save('cordis.patch.yml', [{ insert: rows }]) }
}

describe('services', () => {
  test("a run's first request has the tool of a chain through children, whatever the order of the rows", async () => {
    const project = projectWith(
      {
        tool: `export const inject = ['tools', 'doubler']
          export function apply(ctx) {
            const output = { schema: { type: 'number' }, render: (_, value) => [{ type: 'text', text: String(value) }] }
            const parameters = { type: 'object', properties: {} }
            ctx.tools.register({ name: 'answer', description: '', parameters, output, execute: () => ctx.doubler.get() })
          }`,
        middle: `export function apply(ctx) {
            ctx.inject(['number'], async (inner) => {
              await sleep(300)
              inner.provide('doubler', { get: async () => 2 * (await inner.number.get()) })
            })
          }`,
        source: `export default async (ctx) => { await sleep(300); ctx.provide('number', { get: () => 21 }) }`,
      },
      [row('tool', { required: true }), row('middle'), row('source')],
    )
    expect(await project.calls([{ name: 'answer', args: {} }])).toMatchObject({ code: 0, results: ['42'] })
  })

  const store = `export default class extends Service {
    static provide = 'store'
    items = new Set()
    constructor(ctx, config) { super(ctx); this.label = config?.label ?? ''; ctx.effect(() => () => log('store unwinds')) }
    add(item) { this.ctx.effect(() => (this.items.add(item), () => this.items.delete(item))) }
    list() { return [...this.items].sort() }
    describe() { return this.label + JSON.stringify(this[Service.resolveConfig]()) }
    fail() { throw Object.assign(new Error('no luck'), { code: 'LUCK' }) }
  }`

  test('what a method registers leaves with the fiber that called it', async () => {
    const user = `export const inject = ['store']
      export async function apply(ctx) {
        await ctx.store.add('parent')
        const child = await ctx.plugin((inner) => inner.store.add('child'))
        log(String(await ctx.store.list()))
        await child.dispose()
        log(String(await ctx.store.list()), await ctx.store.fail().catch((error) => error.code))
      }`
    const { ctx, logged, setRows } = await mount({ user, store })
    expect(logged()).toEqual(['child,parent', 'parent LUCK'])
    await setRows([row('store')])
    await expect.poll(() => ctx.get('store').list()).toEqual([])
  })

  test('realms keep providers apart, and a changed intercept reloads nothing', async () => {
    const user = `export function apply(ctx, { id }) {
      log('load', id)
      ctx.provide(id, { ask: () => ctx.intercept('store', { own: 1 }).store.describe() })
    }`
    const rows = (depth) => [
      row('store', { config: { label: 'shared' } }),
      row('user', { inject: { store: { row: 1 } }, config: { id: 'outer' } }),
      {
        ...{
          id: 'realm',
          group: true,
          name: 'cordis:group',
          isolate: { store: true },
          intercept: { store: { depth } },
        },
        config: [
          { id: 'inner', name: './user.js', inject: ['store'], config: { id: 'inner' } },
          { id: 'private', name: './store.js', config: { label: 'private' } },
        ],
      },
    ]
    const { ctx, logged, setRows } = await mount({ store, user }, rows(1))
    expect(logged().sort()).toEqual(['load inner', 'load outer'])
    expect(await ctx.get('outer').ask()).toBe('shared{"row":1,"own":1}')
    expect(await ctx.get('inner').ask()).toBe('private{"depth":1,"own":1}')
    await setRows(rows(2))
    expect([await ctx.get('inner').ask(), logged()]).toEqual(['private{"depth":2,"own":1}', []])
  })

  test('ctx.get follows the provider, and still works in a disposer', async () => {
    const user = `export function apply(ctx) {
      const look = async () => (await ctx.get('store')?.describe()) ?? 'none'
      ctx.provide('user', { look })
      return async () => log('at last', await look())
    }`
    const { ctx, logged, setRows } = await mount({ store, user }, [row('user')])
    const seen = [await ctx.get('user').look()]
    for (const label of ['a', undefined, 'b']) {
      await setRows([row('user'), row('store', { disabled: !label, config: { label } })])
      seen.push(await ctx.get('user').look())
    }
    expect(seen).toEqual(['none', 'a{}', 'none', 'b{}'])
    await setRows([row('store', { config: { label: 'b' } })])
    expect(logged()).toEqual(['store unwinds', 'at last b{}'])
  })

  const drain = (name) => `async () => { await sleep(50); log('${name} saw', await ctx.store.describe()) }`

  test.each([
    ['a row', store],
    [
      'a child',
      `${store.replace('export default', 'const Store =')}
       export function apply(ctx) { const child = ctx.plugin(Store); ctx.on('leave', () => child.dispose()) }`,
    ],
  ])('the provider in %s unwinds only after its consumers in other cells', async (where, source) => {
    const { ctx, logged, setRows, fibers } = await mount({
      store: source,
      direct: `export const inject = ['store'], apply = (ctx) => ${drain('direct')}`,
      nested: `export const apply = (outer) => void outer.inject(['store'], function waiter(ctx) { return ${drain('nested')} })`,
    })
    expect((await fibers()).waiter).toMatchObject({ state: 'active', bindings: { store: { id: 'store' } } })
    await (where === 'a row' ? setRows([row('direct'), row('nested')]) : ctx.events.parallel('leave'))
    const lines = logged().filter((line) => !line.includes('has not started'))
    expect([lines.pop(), lines.sort()]).toEqual(['store unwinds', ['direct saw {}', 'nested saw {}']])
    expect(await fibers()).toMatchObject({ direct: { state: 'pending' }, waiter: { state: 'pending' } })
  })

  test('a consumer that never lets go is stopped, and one that only waited for it is not', async () => {
    const sources = {
      store,
      middle: `export const apply = (ctx) => void ctx.inject(['store'], (inner) => void inner.provide('relay', {}))`,
      direct: `export const inject = ['relay'], apply = () => () => new Promise(() => {})`,
      nested: `export const apply = (ctx) => void ctx.inject(['store'], () => () => new Promise(() => {}))`,
    }
    const rows = Object.keys(sources).map((id) => row(id))
    const { logged, setRows, fibers } = await mount(sources, rows, { disposeDeadlineMs: 1000 })
    await setRows(rows.slice(1))
    const lines = logged().filter((line) => !line.includes('has not started'))
    expect(lines.pop()).toBe('store unwinds')
    expect(lines.sort()).toEqual([
      expect.stringMatching(/direct.* did not stop within the limit disposeDeadlineMs/),
      expect.stringMatching(/nested.* did not let go of store within the limit disposeDeadlineMs/),
    ])
    await setRows(rows)
    const { middle, direct, nested } = await fibers()
    expect([middle, direct, nested.children[0]].map(({ state }) => state)).toEqual(['active', 'active', 'active'])
  })

  test('a plugin that never finishes starting does not hold up the end', async () => {
    const stuck = `export const apply = () => (log('starting'), new Promise(() => {}))`
    const { harness, notices, setRows } = await mount({ stuck }, [], { disposeDeadlineMs: 100 })
    void setRows([row('stuck')])
    await expect.poll(() => notices, { timeout: 60_000 }).toEqual(['[stuck] starting'])
    const [{ fiber }] = harness.compositions.host.entries()
    await harness.close()
    // The kernel's own, longer deadline would have left an error.
    expect([notices[1], fiber.error]).toEqual([expect.stringContaining('disposeDeadlineMs (100)'), undefined])
  })

  test('without grants a service stays private', async () => {
    const project = projectWith({ store, user: `export const inject = ['store'], apply = () => log('loaded')` })
    project.policy({})
    const { logged } = await startHarness(project, [], { preset: 'empty' })
    expect(logged()).toEqual([
      expect.stringContaining('store stays private'),
      expect.stringContaining('has not started'),
    ])
  })
})

describe('events', () => {
  const far = `export function apply(ctx) {
    ctx.on('note', (value) => log('far', value.n))
    ctx.once('first', () => log('far once'))
    ctx.on('dropped', () => log('never'))()
    ctx.on('work', async () => { await sleep(20); throw new Error('far failed') })
    ctx.on('ask', (n) => (n > 1 ? 'far' : undefined), { prepend: true })
    ctx.on('wrap', async (text, next) => 'far(' + (await next()) + ')', { prepend: true })
  }`
  const near = `export default class extends Service {
    static provide = 'near'
    constructor(ctx) {
      super(ctx)
      ctx.on('note', (value) => void (value.heard = true))
      ctx.on('work', () => { throw new Error('near failed') })
      ctx.on('ask', (n, answer) => answer())
      ctx.on('wrap', async (text, next) => 'near(' + (await next()) + ')')
      ctx.on('alone', () => 'mine')
    }
    async modes() {
      const { ctx } = this, note = { n: 1 }
      ctx.emit('note', note)
      const heardAtOnce = note.heard
      ctx.emit('note', { n: 2 })
      await Promise.all([ctx.parallel('first'), ctx.parallel('first'), ctx.parallel('dropped')])
      return {
        heardAtOnce,
        parallel: await ctx.parallel('work').catch(({ errors }) => errors.map(({ message }) => message).sort()),
        serial: [await ctx.serial('ask', 1, () => 'near'), await ctx.serial('ask', 2, () => 'near')],
        waterfall: await ctx.waterfall('wrap', 'x', (text) => text),
        bail: [ctx.bail('alone'), await (async () => ctx.bail('ask', 2))().catch(({ message }) => message)],
      }
    }
    async filtered() {
      await this.ctx.parallel(this, 'note', { n: 'in the realm' })
      await this.ctx.parallel({ [Context.filter]: (listener) => 'chosen' in listener }, 'note', { n: 'chosen' })
      await this.ctx.parallel('note', { n: 'everyone' })
    }
  }`

  test('cross cells in every mode but bail', async () => {
    const { ctx, logged } = await mount({ near, far })
    expect(await ctx.get('near').modes()).toEqual({
      heardAtOnce: true,
      parallel: ['far failed', 'near failed'],
      serial: ['near', 'far'],
      waterfall: 'far(near(x))',
      bail: ['mine', expect.stringContaining('Use ctx.serial')],
    })
    expect(logged()).toEqual(['far 1', 'far 2', 'far once'])
  })

  test('obey scope filters', async () => {
    const apart = { id: 'apart', name: './far.js', isolate: { near: true } }
    const { ctx, logged } = await mount({ near, far }, [row('near'), row('far'), apart])
    await ctx.get('near').filtered()
    expect(logged()).toEqual(['far in the realm', 'far everyone', 'far everyone'])
  })
})
