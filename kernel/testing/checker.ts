// Plays a scenario through a driver and checks the four properties each time that the system comes to rest.
import type { Component, TraceEvent } from './component.ts'
import { expectedFibers, type FiberView, type Step } from './model.ts'

/** A system under test. `mount`, `unmount` and `fail` only start their change, so that changes overlap. */
export interface Driver {
  /** Mounts `componentPlugin(component, ...)`, with `component.isolate` in the driver's one private realm. */
  mount(component: Component): void | Promise<void>
  unmount(id: string): void | Promise<void>
  /** Fails a component from outside, for good. */
  fail(id: string): void | Promise<void>
  pause(ticks: number): Promise<void>
  /** Resolves when nothing is loading or unloading. */
  settle(): Promise<void>
  /** Every component's fiber, children included, by id. */
  fibers(): Record<string, FiberView> | Promise<Record<string, FiberView>>
  /** The ids of the components that answer `rollCall`. */
  listeners(): Promise<string[]>
  trace(): readonly TraceEvent[]
  /** Called once everything is unmounted: describes whatever is left, and shuts the system down. */
  close(): string[] | Promise<string[]>
}

type Property = 'exact recovery' | 'ordering' | 'progress' | 'confluence'

/** Throws an error that names the property that the driver broke. A driver that never settles makes it hang. */
export async function checkScenario(driver: Driver, steps: readonly Step[]): Promise<void> {
  const rows = new Map<number, Component>()
  const failed = new Set<string>()
  const vacate = async (row: number): Promise<void> => {
    const component = rows.get(row)
    rows.delete(row)
    if (component) await driver.unmount(component.id)
  }
  const checkAtRest = async (): Promise<void> => {
    await driver.settle()
    const fibers = await driver.fibers()
    const moving = Object.keys(fibers).filter((id) => fibers[id]?.state.endsWith('loading'))
    expectSame('progress', 'fibers still in transition', moving, [])
    expectSame('confluence', 'fibers', fibers, expectedFibers([...rows.values()], failed))
    checkOrdering(driver.trace())
    const active = Object.keys(fibers).filter((id) => fibers[id]?.state === 'active')
    expectSame('exact recovery', 'listeners', (await driver.listeners()).toSorted(), active.toSorted())
    expectSame('exact recovery', 'resources', resources(driver.trace()), [...active, ...active].sort())
  }

  let leftovers: string[]
  try {
    for (const step of steps) {
      if (step.type === 'settle') await checkAtRest()
      else if (step.type === 'pause') await driver.pause(step.ticks)
      else if (step.type === 'unmount') await vacate(step.row)
      else if (step.type === 'mount') {
        await vacate(step.row)
        rows.set(step.row, step.component)
        await driver.mount(step.component)
      } else {
        const id = rows.get(step.row)?.id
        if (id === undefined) continue
        failed.add(id)
        await driver.fail(id)
      }
    }
    await checkAtRest()
    for (const row of [...rows.keys()]) await vacate(row)
    await checkAtRest()
  } finally {
    leftovers = await driver.close()
  }
  expectSame('exact recovery', 'leftovers', leftovers, [])
}

/** The owner of each resource that is still held. A loaded component holds two. */
function resources(trace: readonly TraceEvent[]): string[] {
  const held = new Map<string, number>()
  for (const { type, run } of trace) {
    const count = (held.get(run) ?? 0) + Number(type === 'acquired') - Number(type === 'released')
    if (count < 0) violated('exact recovery', `${run} released a resource twice`)
    held.set(run, count)
  }
  return [...held].flatMap(([run, count]) => Array<string>(count).fill(run.replace(/\/.*/, ''))).sort()
}

/** A provider has loaded before its consumer starts, and unwinds nothing until that consumer's last disposer is done. */
function checkOrdering(trace: readonly TraceEvent[]): void {
  const firstAt = new Map<string, number>()
  const committed = new Map<string, Record<string, string>>()
  for (const [at, event] of trace.entries()) {
    const { type, run } = event
    if (!firstAt.has(`${type} ${run}`)) firstAt.set(`${type} ${run}`, at)
    if (!('saw' in event)) continue
    if (!committed.has(run)) committed.set(run, event.saw)
    expectSame('ordering', `the providers that ${run} saw`, event.saw, committed.get(run))
    for (const provider of Object.values(event.saw)) {
      const loadedAt = firstAt.get(`loaded ${provider}`) ?? Infinity
      if (loadedAt > (firstAt.get(`loading ${run}`) ?? -1))
        violated('ordering', `${run} began before ${provider} loaded`)
      if (firstAt.has(`releasing ${provider}`)) violated('ordering', `${provider} unwound before ${run} was done`)
    }
  }
}

function expectSame(property: Property, what: string, actual: unknown, expected: unknown): void {
  const [found, wanted] = [actual, expected].map((value) => JSON.stringify(value, sortKeys))
  if (found !== wanted) violated(property, `${what}: found ${found}, expected ${wanted}`)
}

function sortKeys(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => a.localeCompare(b)))
}

function violated(property: Property, detail: string): never {
  throw new Error(`${property} is violated: ${detail}`)
}
