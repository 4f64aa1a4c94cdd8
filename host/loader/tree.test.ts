import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { UserError } from '../errors.ts'
import { group, row, runningTree } from './fixtures/running-tree.ts'
import { ConfigKeyError, explainPending, ResolveError, rowOf } from './index.ts'

const needsFs = { inject: ['fs'] }

/** Runs `work` to its end on a clock that jumps to each deadline. */
async function skippingTime(work) {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] })
  onTestFinished(() => vi.useRealTimers())
  const [outcome] = await Promise.all([Promise.allSettled([work()]), vi.runAllTimersAsync()])
  vi.useRealTimers()
  return outcome[0].status === 'fulfilled' ? outcome[0].value : Promise.reject(outcome[0].reason)
}

describe('the first mount', () => {
  test('runs the filesystem group as written, and a swap of its provider reloads only its consumer', async () => {
    const { ctx, apply, sources, log, evaluated, problems } = runningTree()
    ctx.provide('tools', {})
    ctx.provide('fs', 'host')
    const provider = (label) => ({ plugin: (ctx, { cwd }) => ctx.provide('fs', `${label} ${cwd}`) })
    sources['@deepseek-ai/dsh-fs-local'] = provider('local')
    sources['@deepseek-ai/dsh-fs-sandbox'] = provider('sandbox')
    sources['@deepseek-ai/dsh-tool-str-replace-editor'] = {
      plugin: (ctx, { maxOutputChars }) => void log.push(`${ctx.fs} ${maxOutputChars}`),
    }
    const text = readFileSync(join(import.meta.dirname, 'fixtures/filesystem.yml'), 'utf8') + row('other', {}, needsFs)

    expect((await apply(text)).sort()).toEqual(['+other', 'local /workspace 16000'])
    expect(await apply(text.replace('fs-local', 'fs-sandbox'))).toEqual(['sandbox /workspace 16000'])
    expect([ctx.get('fs'), evaluated.length, problems]).toEqual(['host', 1, []])
  })

  test('resolves all rows at once, mounts them in order, and evaluates nothing without !!js', async () => {
    const gates = []
    const started = []
    const { apply, evaluated } = runningTree({
      resolve: ({ id }) =>
        new Promise((resolve) => {
          gates.unshift(() => resolve({ plugin: () => void started.push(id), version: '', files: [], release() {} }))
          if (gates.length === 3) gates.forEach((open) => open())
        }),
    })
    await apply(row('a') + row('b') + row('c') + row('off', {}, { disabled: true }))
    expect([started, evaluated]).toEqual([['a', 'b', 'c'], []])
  })

  test('a named realm is shared within a tree and not between trees', async () => {
    const shared = { isolate: { fs: 'mine' } }
    const consumer = row('consumer', {}, { ...shared, ...needsFs })
    const first = runningTree()
    await first.apply(consumer + row('provider', { provide: 'fs' }, shared) + row('outside', {}, needsFs))
    expect(first.states()).toEqual({ consumer: 'active', provider: 'active', outside: 'pending' })
    const second = runningTree({}, first.ctx)
    await second.apply(consumer)
    expect(second.problems[0].error.message).toContain('"fs" (nothing provides it in this realm)')
  })

  test('reports rows that are broken, hang or wait, and starts the rest', async () => {
    const { apply, reports, states } = runningTree()
    const text = `${row('throws', { fail: true })}${row('hangs', { hang: true })}${row('waits', {}, needsFs)}
- {id: absent, name: absent}
- {id: bad-js, name: probe, config: {value: !!js nope}}
- {id: good-js, name: probe, config: {value: !!js 1 + 1}}
- {id: off, name: absent, disabled: !!js 1 < 2, config: !!js nope}`
    expect(await skippingTime(() => apply(text))).toEqual(['+good-js=2'])
    expect(reports()).toEqual(['throws failed', 'hangs timeout', 'waits pending', 'absent failed', 'bad-js failed'])
    expect(states()).toMatchObject({ hangs: 'failed', absent: 'failed', off: 'disabled' })
  })

  test('gives up on code that is slow to resolve, and releases it when it comes', async () => {
    const late = Promise.withResolvers()
    const { apply, reports } = runningTree({ resolve: () => late.promise })
    await skippingTime(() => apply(row('slow')))
    expect(reports()).toEqual(['slow timeout'])
    await new Promise((release) => late.resolve({ release }))
  })

  test("a slow provider does not use up its consumer's time, wherever it is mounted", async () => {
    const { ctx, apply, sources, states } = runningTree()
    const slow = (provide) => async (ctx) => {
      await new Promise((resolve) => setTimeout(resolve, 20_000))
      ctx.provide(provide, {})
    }
    sources.first = { plugin: slow('b') }
    sources.second = { plugin: slow('c') }
    await skippingTime(() => {
      ctx.plugin(slow('a'))
      return apply('- {name: second, inject: [b]}\n- {name: first, inject: [a]}')
    })
    expect(states()).toEqual({ first: 'active', second: 'active' })
  })

  const required = { required: true }
  test.each([
    ['fails', row('r', { fail: true }, required), /yml:2:3: Row "r" \(probe\) failed: r broke\. The row is required/],
    ['hangs', row('r', { hang: true }, required), /did not start within 30 s/],
    ['waits', row('r', {}, { ...required, ...needsFs }), /has not started: It waits for "fs"/],
    ['is not found', '- {name: absent, required: true}', /absent was not found/],
    ['is in a group that waits', group('g', needsFs, row('r', {}, required)), /The group holds a required row/],
    ['is in a required group', group('g', required, row('r', { fail: true })), /r broke/],
    ['is required by its code', '- {name: guard, config: {fail: true}}', /guard broke/],
    ['is required by code that does not load', '- {name: unloadable}', /Bad syntax/],
  ])('rejects and leaves nothing running when a required row %s', async (_, text, message) => {
    const { ctx, apply, sources, held } = runningTree()
    sources.guard = required
    sources.unloadable = new ResolveError('Bad syntax.', required)
    const mounting = skippingTime(() => apply(row('fine') + text))
    await expect(mounting).rejects.toMatchObject({ exitCode: 2, message: expect.stringMatching(message) })
    expect([ctx.fiber.children, held.size]).toEqual([[], 0])
  })

  test("a required row's own exit code is kept", async () => {
    const { apply, sources } = runningTree()
    sources.sandbox = new UserError('No sandbox works.', 4)
    await expect(apply('- {name: sandbox, required: true}')).rejects.toMatchObject({ exitCode: 4 })
  })

  test('rejects an unknown config key even in an optional row', async () => {
    const { apply, sources } = runningTree()
    sources.bash = { plugin: () => Promise.reject(new ConfigKeyError('timeot', ['timeout'])) }
    await expect(apply('- name: bash\n  config: {timeot: 1}')).rejects.toMatchObject({
      exitCode: 2,
      message: expect.stringMatching(
        /yml:2:3: Row "bash" failed: Unknown config key "timeot"\. Did you mean "timeout"/,
      ),
    })
  })

  test("starts the rest when the unknown key is in a package's own bundle", async () => {
    const { tree, rows, sources, states, reports } = runningTree()
    sources.stale = { plugin: () => Promise.reject(new ConfigKeyError('old', ['new'])) }
    const [stale, other] = rows(`- {name: stale, config: {old: 1}}\n${row('other')}`)
    const origin = stale.setBy.config
    stale.setBy.config = { ...origin, layer: { ...origin.layer, owner: 'stale' } }
    await tree.update([stale, other])
    expect(states()).toEqual({ stale: 'failed', other: 'active' })
    expect(reports()).toEqual(['stale failed'])
  })

  test("adds a row's inject to the plugin's own, and tells a nested plugin its row", async () => {
    const { ctx, apply, sources, log } = runningTree()
    ctx.provide('fs', 'fs')
    ctx.provide('tools', 'tools')
    class Outer {
      static inject = ['tools']
      constructor(ctx) {
        ctx.plugin((inner) => void log.push(`${rowOf(inner).id} ${ctx.tools} ${ctx.fs}`))
      }
    }
    sources.outer = { plugin: Outer }
    expect(await apply('- {name: outer, inject: [fs]}')).toEqual(['outer tools fs'])
    expect(rowOf(ctx)).toBeUndefined()
  })

  test('explains a cycle, a row behind it and a failed provider', async () => {
    const { apply, tree } = runningTree()
    await apply(
      row('a', { provide: 'x' }, { inject: ['y'] }) +
        row('b', { provide: 'y' }, { inject: ['x'] }) +
        row('c', {}, { inject: ['x', 'z'] }) +
        row('d', { provide: 'z', fail: true }) +
        group('g', needsFs, row('inner', { provide: 'fs' })),
    )
    expect(explainPending(tree.entries())).toMatchObject([
      { missing: ['y'], cycle: ['a', 'b', 'a'] },
      { missing: ['x'], cycle: ['b', 'a', 'b'] },
      { cycle: undefined, message: expect.stringMatching(/"a" is pending.* "z" \(its provider "d" is failed\)/) },
      { cycle: ['g', 'g'] },
    ])
  })
})

describe('an edit', () => {
  const consumer = row('consumer', {}, needsFs)
  const provider = (config = {}) => row('fs', { provide: 'fs', ...config })

  test('restarts the changed row and its consumers, and nothing else', async () => {
    const { apply } = runningTree()
    await apply(consumer + provider({ value: 1 }) + row('other'))
    const changes = await apply(`# moved\n${row('other')}${provider({ value: 2 })}${consumer}`)
    expect(changes).toEqual(['-consumer', '-fs=1', '+fs=2', '+consumer'])
  })

  test('stops a disabled provider before it starts the replacement', async () => {
    const { apply, reports } = runningTree()
    await apply(consumer + provider())
    const text = consumer + row('remote', { provide: 'fs' }) + row('fs', { provide: 'fs' }, { disabled: true })
    expect(await apply(text)).toEqual(['-consumer', '-fs', '+remote', '+consumer'])
    expect(reports()).toEqual([])
  })

  test('that removes a provider starts the one that had failed beside it', async () => {
    const { apply, reports } = runningTree()
    const remote = row('remote', { provide: 'fs' })
    await apply(consumer + provider() + remote)
    expect(reports()).toEqual(['remote failed'])
    expect(await apply(consumer + remote)).toEqual(['-consumer', '-fs', '+remote', '+consumer'])
  })

  test.each([{ fail: true }, { hang: true }])('to %j is rolled back once, and can then be repaired', async (broken) => {
    const { apply, reports, entry } = runningTree()
    await apply(consumer + provider({ value: 1 }))
    const changes = await skippingTime(() => apply(consumer + provider(broken)))
    expect(changes).toEqual(['-consumer', '-fs=1', '+fs=1', '+consumer'])
    expect([reports(), entry('fs').row.config.value]).toEqual([['fs rolled-back'], 1])
    expect(await apply(consumer + provider(broken) + row('new'))).toEqual(['+new'])
    expect(await apply(consumer + provider({ value: 2 }) + row('new'))).toContain('+fs=2')
    expect([reports(), entry('fs').error]).toEqual([[], undefined])
  })

  test('is rolled back when it fails only once a later row provides what it needs', async () => {
    const { apply, reports } = runningTree()
    await apply(row('a'))
    expect(await apply(row('a', { fail: true }, needsFs) + provider())).toEqual(['-a', '+fs', '+a'])
    expect(reports()).toEqual(['a rolled-back'])
  })

  test('that leaves a row waiting is rolled back only if the row is required', async () => {
    const { apply, reports } = runningTree()
    await apply(row('a') + row('b', {}, { required: true }))
    expect(await apply(row('a', {}, needsFs) + row('b', {}, { required: true, ...needsFs }))).toEqual([
      '-a',
      '-b',
      '+b',
    ])
    expect(reports()).toEqual(['a pending', 'b rolled-back'])
  })

  test("of a group's realm is rolled back when a row in it fails", async () => {
    const { apply, reports, states } = runningTree()
    const text = (isolate) => provider() + group('g', { isolate }, row('inner', { provide: 'fs' }))
    await apply(text({ fs: true }))
    expect(await apply(text({}))).toEqual(['-inner', '+inner'])
    expect([reports(), states().inner]).toEqual([['g rolled-back'], 'active'])
  })

  test('moves a row between groups, and restarts a changed row once when its group restarts too', async () => {
    const { apply } = runningTree()
    await apply(group('g', {}, row('a'), row('b', { value: 1 })) + group('h', {}, row('c')))
    const h = group('h', {}, row('c'), row('a'))
    expect(await apply(group('g', { isolate: { fs: true } }, row('b', { value: 2 })) + h)).toEqual([
      '-a',
      '-b=1',
      '+b=2',
      '+a',
    ])
  })

  test('of an intercept reloads nobody', async () => {
    const { apply, entry } = runningTree()
    const text = (outer, inner) => group('g', { intercept: outer }, row('a', {}, { intercept: inner }))
    const seen = () => entry('a').fiber.ctx.reflect.intercepts('fs')
    await apply(text({}, { fs: 1 }))
    expect(seen()).toEqual([1])
    expect([await apply(text({ fs: 2 }, { fs: 3 })), seen()]).toEqual([[], [2, 3]])
    expect([await apply(text({ fs: 2 }, {})), seen()]).toEqual([[], [2]])
  })

  test('elsewhere does not evaluate an expression again', async () => {
    const { apply } = runningTree()
    const random = '- {name: probe, config: {value: !!js Math.random()}}\n'
    await apply(random)
    expect(await apply(random + row('b'))).toEqual(['+b'])
  })

  test('is not held up for ever by a row that will not stop', async () => {
    const { apply, sources } = runningTree()
    sources.stubborn = { plugin: () => () => new Promise(() => {}) }
    await apply('- name: stubborn')
    expect(await apply(row('next'))).toEqual(['+next'])
  })

  test('waits for the one before it', async () => {
    const { tree, rows, log } = runningTree()
    await Promise.all([1, 2, 3].map((value) => tree.update(rows(row('a', { value })))))
    expect(log).toEqual(['+a=1', '-a=1', '+a=2', '-a=2', '+a=3'])
  })
})

describe('a change of source', () => {
  test('reloads its row only when the digest differs, and releases what is no longer used', async () => {
    const { apply, refresh, sources, held } = runningTree()
    sources.local = { version: '@1' }
    await apply(`- name: local\n${row('other')}`)
    expect(await refresh('local')).toEqual([])
    sources.local = { version: '@2' }
    expect(await refresh('unrelated')).toEqual([])
    expect(await refresh('local')).toEqual(['-local@1', '+local@2'])
    expect([...held].map(({ version }) => version)).toEqual(['', '@2'])
  })

  test('that does not build leaves the row running; one that throws is rolled back', async () => {
    const { apply, refresh, sources, held, reports } = runningTree()
    sources.local = { version: '@1' }
    await apply('- name: local')
    sources.local = new Error('Bad syntax')
    expect([await refresh('local'), reports()]).toEqual([[], ['local rolled-back']])
    sources.local = { version: '@2', plugin: (_, config) => config.value }
    expect([await refresh('local'), reports()]).toEqual([['-local@1', '+local@1'], ['local rolled-back']])
    expect([...held].map(({ version }) => version)).toEqual(['@1'])
    expect(await apply('- {name: local, config: {}}')).toEqual(['-local@1'])
    expect([[...held].map(({ version }) => version), reports()]).toEqual([['@2'], []])
  })

  test('starts a local plugin that was broken from the beginning', async () => {
    const { apply, refresh, sources, tree, root } = runningTree()
    sources['./x.ts'] = new ResolveError('Bad syntax', { files: [join(root, 'helper.ts')] })
    await apply('- name: ./x.ts')
    expect(tree.files()).toEqual([join(root, 'presets/test/x.ts'), join(root, 'helper.ts')])
    sources['./x.ts'] = {}
    expect(await refresh('helper.ts')).toEqual(['+./x.ts'])
  })
})

describe('disposal', () => {
  test('does not wait for a first mount that hangs, which then rejects', async () => {
    const { apply, tree, log, ctx } = runningTree()
    const mounting = expect(apply(row('a') + row('b', { hang: true }))).rejects.toThrow('Stopped before')
    await vi.waitFor(() => expect(log).toEqual(['+a']), 60_000)
    await tree.dispose()
    await mounting
    expect([log, ctx.fiber.getEffects()]).toEqual([['+a', '-a'], []])
  })

  test('follows that of the context, and later edits do nothing', async () => {
    const session = runningTree().ctx.plugin(() => {})
    await session
    const { apply, held } = runningTree({}, session.ctx)
    await apply(row('a'))
    await session.dispose()
    expect([await apply(row('b')), held.size]).toEqual([['-a'], 0])
  })
})
