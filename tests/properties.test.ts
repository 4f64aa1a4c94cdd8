// The kernel's guarantees, with each component in a real cell in a real sandbox.
import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import * as fc from 'fast-check'
import { expect, onTestFinished, test } from 'vitest'
import { Authority } from '../host/authority.ts'
import { bundlePlugin } from '../host/bundler/index.ts'
import { CellKeeper } from '../host/cells/keeper.ts'
import { customService } from '../host/cells/provided-services.ts'
import { Runners } from '../host/cells/runners.ts'
import { openCore } from '../host/core.ts'
import { cellPlugin, mountOf } from '../host/plugins/cell-plugin.ts'
import { Context, fiberStateNames, type Fiber } from '../kernel/index.ts'
import { checkScenario, type Driver } from '../kernel/testing/checker.ts'
import { callRoll, leftovers } from '../kernel/testing/local-driver.ts'
import { scenarios } from '../kernel/testing/model.ts'
import { Project } from './support/cli.ts'
import { sharing } from './support/harness.ts'

/** Starts cells that mount whichever component their config describes. Each can do so again and again. */
async function componentCells() {
  const project = new Project()
  project.policy(sharing())
  const notices: string[] = []
  const core = await openCore({ ...project, notify: (line) => notices.push(line) })
  const runners = new Runners(core)
  const entry = project.write(
    '../component/index.ts',
    `${readFileSync(join(import.meta.dirname, '../kernel/testing/component.ts'), 'utf8')}
    export const name = 'component'
    export const apply = (ctx, component) => componentPlugin(component, ctx.recorder.record).apply(ctx)`,
  )
  const authority = new Authority(core, { kind: 'plugin', name: 'component' })
  const owner = { core, authority }
  const bundled = (cell) => bundlePlugin({ entry, root: dirname(entry), cell })
  const code = { isolate: (await bundled('isolate')).code, worker: (await bundled('worker')).code }
  const keepers: CellKeeper[] = []
  onTestFinished(async () => {
    for (const keeper of keepers) keeper.release()
    await runners.close()
    await core.audit.flush()
  })
  /** Shared cells are in one runner, where messages come in batches. A private one races with them. */
  function keeper(kind: 'isolate' | 'worker', place: 'shared' | 'private') {
    const runner = () => (place === 'shared' ? runners.community() : runners.private({ authority }))
    keepers.push(new CellKeeper(owner, () => runner().startCell({ kind, code: code[kind] }, owner)))
    return keepers.at(-1)!
  }
  return { keeper, notices }
}

function mountComponent(ctx: Context, keeper: CellKeeper, component): Fiber {
  const description = { inject: [...component.inject, 'recorder'], provide: [] }
  return ctx.plugin({ ...cellPlugin({ keeper, description }), name: component.id }, component)
}

function recorder(record) {
  return { [customService]: { methods: ['record'], call: (_method, [event]) => void record(event), release() {} } }
}

function cellDriver(keepers: CellKeeper[]): Driver {
  const root = new Context()
  const privateRealm = Symbol('private')
  const mounted = new Map<string, { fiber: Fiber; component }>()
  const trace = []
  const stopRecording = root.provide(
    'recorder',
    recorder((event) => trace.push(event)),
  )
  /** To the supervisor, a child's service is its parent's. */
  function providerOf(fiber: Fiber, name: string) {
    const holder = [fiber, ...fiber.children].find(({ bindings }) => bindings.has(name))
    const { component } = mounted.get(holder.bindings.get(name).name)
    return component.provide === name ? component.id : component.child.id
  }
  return {
    mount(component) {
      const ctx = component.isolate.reduce((outer, name) => outer.isolate(name, privateRealm), root)
      mounted.set(component.id, {
        component,
        fiber: mountComponent(ctx, keepers[mounted.size % keepers.length], component),
      })
    },
    unmount: (id) => void mounted.get(id).fiber.dispose(),
    fail: (id) => void mounted.get(id).fiber.fail(new Error('failed from outside')),
    pause: (ticks) => new Promise((resolve) => setTimeout(resolve, ticks / 4)),
    settle: () => root.registry.settled(),
    async fibers() {
      const views = {}
      for (const fiber of root.fiber.children) {
        views[fiber.name] = { state: fiberStateNames[fiber.state], bindings: {} }
        const inner = (await mountOf(fiber)?.inspect()) ?? []
        for (const { depth, name, state, bindings } of inner) {
          const id = depth === 0 ? fiber.name : name
          const providers = Object.entries(bindings).filter(([service]) => service !== 'recorder')
          const named = providers.map(([service, local]) => [
            service,
            local.replace('component', fiber.name) || providerOf(fiber, service),
          ])
          const agrees = depth > 0 || state === views[id].state
          views[id] = { state: agrees ? state : `${state} only in its cell`, bindings: Object.fromEntries(named) }
        }
      }
      return views
    },
    listeners: () => callRoll(root),
    trace: () => trace,
    async close() {
      await Promise.all(root.fiber.children.map((fiber) => fiber.dispose()))
      await root.registry.settled()
      await stopRecording()
      return [
        ...leftovers(root),
        ...keepers.flatMap(({ cell }) => (cell?.handleCount ? `handles of cell ${cell.id}` : [])),
      ]
    },
  }
}

const seeds = (process.env.CORDON_TEST_SEEDS ?? '1').split(',').map(Number)

test.each(seeds)('exact recovery, ordering, progress and confluence hold across cells (seed %i)', async (seed) => {
  const { keeper, notices } = await componentCells()
  const keepers = [...Array.from({ length: 7 }, () => keeper('isolate', 'shared')), keeper('worker', 'private')]
  await Promise.all(keepers.map(async (each) => (await each.running()).control.describe()))
  let bound = 0
  const property = fc.asyncProperty(scenarios(), async (steps) => {
    const driver = cellDriver(keepers)
    await checkScenario(driver, steps)
    bound += driver.trace().filter((event) => event.type === 'bound' && Object.keys(event.saw).length).length
    // A deadline would let a deadlock pass for progress.
    expect(notices.filter((line) => /was stopped|did not stop/.test(line))).toEqual([])
  })
  await fc.assert(property, { seed, numRuns: 25, endOnFailure: true })
  expect(bound).toBeGreaterThan(50)
})

/** A process and all that it has started, as Linux counts them. */
function processes(pid = process.pid) {
  const threads = readdirSync(`/proc/${pid}/task`)
  const children = threads.flatMap((id) => readFileSync(`/proc/${pid}/task/${id}/children`, 'utf8').match(/\d+/g) ?? [])
  const descriptors = readdirSync(`/proc/${pid}/fd`).length
  return [{ pid, descriptors, threads: threads.length }, ...children.map(Number).flatMap((child) => processes(child))]
}

test('1,000 cycles of mounting and unmounting leak no handle, listener, thread or process', async () => {
  const { keeper, notices } = await componentCells()
  const root = new Context()
  let held = 0
  let loads = 0
  root.provide(
    'recorder',
    recorder(({ type }) => {
      held += Number(type === 'acquired') - Number(type === 'released')
      loads += Number(type === 'loaded')
    }),
  )
  const part = (id, inject, child?) => ({ id, provide: id, inject, child, isolate: [], broken: false, ticks: 0 })
  const lasting = keeper('isolate', 'shared')
  const reused = keeper('isolate', 'shared')
  // Realms side by side, each with a consumer that stays, so that the cycles do not wait for each other's messages.
  const realms = Array.from({ length: 20 }, () => root.isolate('store').isolate('user').isolate('waiter'))
  const users = realms.map((realm) => mountComponent(realm, lasting, part('user', [], part('waiter', ['store']))))

  /** One provider in each round has a new cell: an isolate, or now and then a worker in a sandbox of its own. */
  async function round(index: number) {
    const fresh = index % 10 === 9 ? keeper('worker', 'private') : keeper('isolate', 'shared')
    const fibers = realms.map((realm, lane) => mountComponent(realm, lane === 0 ? fresh : reused, part('store', [])))
    await root.registry.settled()
    await Promise.all(fibers.map((fiber) => fiber.dispose()))
    fresh.release()
  }
  const state = async () => ({
    held,
    tables: leftovers(root),
    handles: [lasting, reused].map(({ cell }) => cell.handleCount),
    cells: (await lasting.cell.runner.control.usage()).length,
    inner: await Promise.all(users.map((user) => mountOf(user).inspect())),
    effects: users.flatMap((user) => [user, ...user.children]).map((fiber) => fiber.getEffects()),
  })
  await round(0)
  const before = await state()
  const [system, loadsBefore] = [processes(), loads]
  for (let index = 0; index < 1000 / realms.length; index++) await round(index)
  expect([loads - loadsBefore, notices]).toEqual([2000, []])
  expect(await state()).toEqual(before)
  // isolated-vm's pool of threads grows to the number of isolates that were busy at once. A leak would add 45.
  const within = (most: number) => expect.toSatisfy((count) => count <= most)
  const expected = system.map(({ pid, descriptors, threads }) => ({
    pid,
    descriptors: within(descriptors),
    threads: within(threads + 5),
  }))
  await expect.poll(() => processes(), { timeout: 30_000 }).toEqual(expected)
})
