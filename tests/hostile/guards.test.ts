// A plugin that others wait for cannot hold up the run, and a guard that is gone never lets a call through.
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { bash, Project } from '../support/cli.ts'
import { describeBackends } from '../support/docker.ts'
import { cellKinds, pluginIn } from './probe.ts'

const containing = (text: string) => expect.stringContaining(text)
const made = (project: Project, ...names: string[]) => names.filter((name) => existsSync(join(project.workspace, name)))

/** It dies when it sees "die", and never answers when it sees "dawdle". */
const guard = (beforeStart = '') => `
  export const inject = ['tools', 'agents']
  export function apply(ctx) {
    ${beforeStart}
    ctx.tools.guard(({ arguments: { command } }) => {
      if (command.includes('die')) setTimeout(() => { throw new Error('on purpose') })
      return /die|dawdle/.test(command) ? new Promise(() => {}) : undefined
    })
  }`

describe('a guard', () => {
  async function guarded(source: string, limits: object, allow: object = { permissions: ['tools:guard'] }) {
    const project = new Project()
    const { args, who } = await pluginIn(project, 'isolate', 'guard', source)
    project.policy({ rules: [{ ...who, allow, limits }] })
    return { project, args }
  }

  test.each([{ permissions: ['tools:guard'] }, { methods: ['tools.guard'] }])(
    'denies while it is late or dead: %j',
    async (allow) => {
      const limits = { callDeadlineMs: 2000, restartBackoffMs: 600_000, restartBackoffMaxMs: 600_000 }
      const { project, args } = await guarded(guard(), limits, allow)
      const names = ['before', 'dawdle', 'die', 'after']
      const { results } = await project.calls(
        names.map((name) => bash(`touch ${name}`)),
        { args },
      )
      expect(results.slice(1)).toEqual([
        containing('callDeadlineMs'),
        containing('on purpose'),
        containing('plugin "guard" guards tool calls and is not running'),
      ])
      expect(made(project, ...names)).toEqual(['before'])
    },
  )

  /** Dies this many times, and after each goes on asking until a call has run. */
  function keepTrying(project: Project, args: string[], deaths: number) {
    return project.run(
      async () => {
        const lives = made(project, 'life0', 'life1', 'life2', 'life3').length
        if (lives > deaths) return { text: 'done' }
        await new Promise((resolve) => setTimeout(resolve, 50))
        return { calls: [bash(`touch life${lives}`), ...(lives < deaths ? [bash('touch die')] : [])] }
      },
      { args },
    )
  }

  test('lets calls run again once it is back', async () => {
    const { project, args } = await guarded(guard(), {})
    const { code, stderr } = await keepTrying(project, args, 1)
    expect([code, made(project, 'life1', 'die')], stderr).toEqual([0, ['life1']])
  })

  test('ends the run, by name, when it is quarantined', async () => {
    const { project, args } = await guarded(guard(), { quarantineCrashes: 2 })
    const { code, stderr } = await keepTrying(project, args, 3)
    expect(code).toBe(1)
    expect(stderr).toMatch(/^cordon: plugin "guard" is quarantined.*on purpose/m)
    expect(made(project, 'life2', 'die')).toEqual([])
  })

  test('ends the run, by name, when it cannot start again', async () => {
    const { project, args } = await guarded(guard(`if (ctx.agents.list().length > 0) throw new Error('not again')`), {})
    const { code, stderr } = await keepTrying(project, args, 1)
    expect(code).toBe(1)
    expect(stderr).toMatch(/^cordon: plugin "guard" guards tool calls and did not start again: not again/m)
    expect(made(project, 'life0', 'life1')).toEqual(['life0'])
  })

  test('that fails to start stops the run before any request', async () => {
    const { project, args } = await guarded(guard(`throw new Error('broken guard')`), {})
    const { code, stderr, model } = await project.calls([bash('true')], { args })
    expect(code).not.toBe(0)
    expect([stderr, model.requests.length]).toEqual([expect.stringMatching(/guard.*broken guard/), 0])
  })

  test('that fails to review a result withholds it', async () => {
    const source = `export const apply = (ctx) => void ctx.on('tools/post-execute', (_, result, next) => {
      if (JSON.stringify(result.content).includes('canary')) throw new Error('the filter broke')
      return next()
    })`
    const { project, args } = await guarded(source, {}, { permissions: ['tools:guard', 'conversation:read'] })
    const { results } = await project.calls([bash('echo plain'), bash('echo canary')], { args })
    expect(results).toEqual(['plain', 'Error: the filter broke'])
  })

  test.for([
    ['throws', `if (step === 3) throw new Error('the filter broke')`, 'the filter broke'],
    ['is down', '', 'plugin "guard" guards each step and is not running'],
  ])('of steps lets no request through while it %s', async ([how, check, error]) => {
    const source = `export const inject = ['tools']
      export function apply(ctx) {
        ctx.on('agent/pre-step', ({ step }, next) => { ${check}; return next() })
        ctx.tools.register(tool('die', { execute: () => new Promise(() => setTimeout(() => { throw new Error('on purpose') })) }))
      }`
    const limits = { restartBackoffMs: 600_000, restartBackoffMaxMs: 600_000 }
    const { project, args } = await guarded(source, limits, { permissions: ['tools:guard', 'conversation:read'] })
    const second = how === 'throws' ? bash('true') : { name: 'die' }
    const { code, stderr, model, results } = await project.calls([bash('echo plain'), second], { args })
    expect([code, model.requests.length, results], stderr).toEqual([1, 2, ['plain']])
    expect(stderr).toContain(error)
  })

  test('that dies while a call runs withholds its result', async () => {
    const source = `export const inject = ['tools']
      export function apply(ctx) {
        ctx.on('tools/post-execute', (_, result, next) => next())
        ctx.tools.register(tool('die', { isConcurrencySafe: () => true, execute: () => new Promise(() => setTimeout(() => { throw new Error('on purpose') })) }))
      }`
    const limits = { restartBackoffMs: 600_000, restartBackoffMaxMs: 600_000 }
    const project = new Project()
    const { args, who } = await pluginIn(project, 'isolate', 'guard', source)
    const outlives = `export const inject = ['tools']
      export const apply = (ctx) => void ctx.tools.register(tool('outlives', {
        isConcurrencySafe: () => true,
        async execute() {
          while (ctx.tools.get('die')) await sleep(10)
          return 'canary'
        },
      }))`
    const other = await pluginIn(project, 'isolate', 'other', outlives)
    project.policy({
      rules: [
        { ...who, limits, allow: { permissions: ['tools:guard', 'conversation:read'] } },
        { ...other.who, allow: { permissions: ['conversation:read'] } },
      ],
    })
    const { results } = await project.run(
      [{ calls: [bash('echo plain')] }, { calls: [{ name: 'outlives' }, { name: 'die' }] }, { text: 'done' }],
      { args: [...args, ...other.args] },
    )
    expect(results.slice(0, 2)).toEqual(['plain', containing('withheld: plugin "guard" reviews results')])
  })
})

test('a listener that only observes cannot hold up a call or the end of a turn', async () => {
  const project = new Project()
  const watcher = await pluginIn(
    project,
    'isolate',
    'watcher',
    `export const apply = (ctx) =>
    void ctx.on('tools/execute', async (_, next) => { for (;;) await next(), await sleep(20) })`,
  )
  const idler = await pluginIn(
    project,
    'isolate',
    'idler',
    `export const apply = (ctx) => void ctx.on('agent/turn-stopping', () => new Promise(() => {}))`,
  )
  const limits = { callDeadlineMs: 500 }
  project.policy({
    rules: [
      { ...watcher.who, limits, allow: { permissions: ['conversation:read'] } },
      { ...idler.who, limits },
    ],
  })
  const { code, stderr, results } = await project.calls([bash('echo ran')], { args: [...watcher.args, ...idler.args] })
  expect([code, results]).toEqual([0, ['ran']])
  for (const name of ['watcher', 'idler'])
    expect(stderr).toContain(`plugin "${name}" did not answer within the limit callDeadlineMs`)
})

test('a tool that never ends is cancelled at the limit longCallDeadlineMs', async () => {
  const project = new Project()
  const { args } = await pluginIn(
    project,
    'isolate',
    'slow',
    `export const inject = ['tools']
    export const apply = (ctx) => void ctx.tools.register(tool('slow', {
      execute: ({ forever }, { signal }) => (forever ? new Promise((_, reject) => signal.addEventListener('abort', reject)) : 'quick'),
    }))`,
  )
  project.policy({ rules: [{ for: 'model', limits: { longCallDeadlineMs: 2000 } }] })
  const { results } = await project.calls([{ name: 'slow' }, { name: 'slow', args: { forever: true } }], { args })
  expect(results).toEqual(['quick', 'Error: slow timed out after 2000 ms'])
})

describeBackends('plugins that fail as they start or stop', ({ env }) => {
  const works = (name: string, more = '') => `export const inject = ['tools']
    export const apply = (ctx) => void ctx.tools.register(tool('${name}', { execute: () => 'works', ${more} }))`

  test.for(cellKinds)('are named, and the rest go on (%s)', async (kind) => {
    const project = new Project({}, env)
    const pattern = `parameters: { type: 'object', properties: { word: { type: 'string', pattern: '^(a+)+$' } } }`
    const broken: Record<string, [source: string, report: RegExp, limits?: object]> = {
      throws: [`export function apply() { throw new Error('on purpose') }`, /on purpose/],
      hangs: [`export const apply = () => new Promise(() => {})`, /loadDeadlineMs/, { loadDeadlineMs: 2000 }],
      spins: [`for (;;);\nexport function apply() {}`, /cellBusyMs/, { cellBusyMs: 400 }],
      grows: [
        `for (const kept = []; ; ) kept.push(Array(1e5).fill(1))\nexport function apply() {}`,
        /MemoryMb|runner ended/,
        { cellMemoryMb: 64, runnerMemoryMb: 400 },
      ],
      waits: [`export const inject = ['absent']\nexport function apply() {}`, /absent/],
      lingers: [
        `export const apply = (ctx) => void ctx.effect(() => () => new Promise(() => {}))`,
        /disposeDeadlineMs/,
        { disposeDeadlineMs: 200 },
      ],
      pattern: [works('pattern', pattern), /cellBusyMs/, { cellBusyMs: 1000 }],
    }
    const plugins = await Promise.all(
      Object.entries(broken).map(([name, [source]]) => pluginIn(project, kind, name, source)),
    )
    const twins = await Promise.all(
      ['twin1', 'twin2'].map((name) =>
        pluginIn(project, 'isolate', name, `${works('twin')}\nexport const name = '${name}'`),
      ),
    )
    project.policy({ rules: plugins.map(({ who }) => ({ ...who, limits: broken[who.name]![2] ?? {} })) })

    const words = ['aaa', `${'a'.repeat(60)}!`].map((word) => ({ name: 'pattern', args: { word } }))
    const args = [...plugins, ...twins].flatMap(({ args }) => args)
    const { code, stderr, results } = await project.calls([...words, { name: 'twin' }, bash('echo alive')], { args })
    expect([code, results], stderr).toEqual([0, ['works', containing('cellBusyMs'), 'works', 'alive']])
    for (const [name, [, report]] of Object.entries(broken)) {
      expect
        .soft(
          stderr
            .split('\n')
            .filter((line) => line.includes(`"${name}"`))
            .join(),
          stderr,
        )
        .toMatch(report)
    }
    expect(stderr).toMatch(/twin\d.*already registered/)
  })

  test('one that takes down a shared runner costs its neighbour only a restart', async () => {
    const project = new Project({}, env)
    const grow = `async execute() { for (const kept = []; ; await sleep(5)) kept.push(new Uint8Array(new WebAssembly.Memory({ initial: 160 }).buffer).fill(1)) }`
    const plugins = [
      await pluginIn(project, 'isolate', 'greedy', works('greedy', grow)),
      await pluginIn(project, 'isolate', 'modest', works('modest')),
    ]
    project.policy({ rules: [{ for: 'plugin', limits: { runnerMemoryMb: 300, quarantineCrashes: 1 } }] })
    const { code, stderr, results } = await project.run(
      ({ body, raw }, index) => {
        if (index === 0) return { calls: [{ name: 'greedy' }] }
        if (raw.includes('"works"')) return { text: 'done' }
        return {
          calls: [body.tools!.some((tool) => tool.function.name === 'modest') ? { name: 'modest' } : bash('sleep 0.2')],
        }
      },
      { args: [...plugins.flatMap(({ args }) => args), '--max-steps', '500'] },
    )
    expect([code, results[0], results.at(-1)], stderr).toEqual([
      0,
      expect.stringMatching(/runnerMemoryMb|runner ended/),
      'works',
    ])
  })
})
