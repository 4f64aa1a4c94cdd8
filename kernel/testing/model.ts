// Random scenarios, and the state that each must end in, worked out with no kernel.
import * as fc from 'fast-check'
import type { Component } from './component.ts'

/** A row holds one component at a time, so a `mount` on a taken row is a swap. */
export type Step =
  | { type: 'mount'; row: number; component: Component }
  | { type: 'unmount' | 'fail'; row: number }
  | { type: 'pause'; ticks: number }
  | { type: 'settle' }

export interface FiberView {
  state: string
  /** The id of each injected service's provider. */
  bindings: Record<string, string>
}

const serviceCount = 4
/** Each service has a row in the shared realm and one in the private realm. */
const rowCount = serviceCount * 2
const names = Array.from({ length: serviceCount }, (_, index) => [`service${index}`, `nested${index}`]).flat()

const behaviour = fc.record({
  // Mostly on earlier rows, which gives deep graphs; otherwise on anything, which gives cycles and gaps.
  needs: fc.array(fc.record({ pick: fc.nat(names.length - 1), anywhere: rarely() }), { maxLength: 2 }),
  broken: rarely(),
  ticks: fc.nat(12),
})

function rarely(): fc.Arbitrary<boolean> {
  return fc.nat(7).map((value) => value === 7)
}

type Behaviour = typeof behaviour extends fc.Arbitrary<infer T> ? T : never

function build(row: number, own: Behaviour, nested: Behaviour | undefined, privateNames: string[]): Component {
  const index = row % serviceCount
  const provided = [`service${index}`, `nested${index}`] as const
  const isolate = privateNames.filter((name) => !provided.some((each) => each === name))
  if (row >= serviceCount) isolate.push(...provided)
  const part = ({ needs, broken, ticks }: Behaviour, provide: string, reach: number): Component => {
    const picks = needs.flatMap(({ pick, anywhere }) => names[anywhere ? pick : pick % reach] ?? [])
    return { id: '', inject: [...new Set(picks)], provide, isolate, broken, ticks }
  }
  const child = nested && part(nested, provided[1], index * 2 + 1)
  return { ...part(own, provided[0], index * 2), child }
}

function mountOn(row: number): fc.Arbitrary<Step> {
  return fc
    .tuple(behaviour, fc.option(behaviour, { nil: undefined }), fc.subarray(names, { maxLength: 3 }))
    .map((parts) => ({ type: 'mount', row, component: build(row, ...parts) }))
}

/** Scenarios that fill every row in a random order, then make up to `maxChanges` random changes. */
export function scenarios(maxChanges = 30): fc.Arbitrary<Step[]> {
  const rows = Array.from({ length: rowCount }, (_, row) => row)
  const row = fc.nat(rowCount - 1)
  const start = fc.shuffledSubarray(rows, { minLength: rowCount }).chain((order) => fc.tuple(...order.map(mountOn)))
  const change = fc.oneof(
    { weight: 4, arbitrary: row.chain(mountOn) },
    { weight: 1, arbitrary: fc.record({ type: fc.constant('unmount' as const), row }) },
    { weight: 1, arbitrary: fc.record({ type: fc.constant('fail' as const), row }) },
    { weight: 5, arbitrary: fc.record({ type: fc.constant('pause' as const), ticks: fc.nat(60) }) },
    { weight: 2, arbitrary: fc.constant({ type: 'settle' as const }) },
  )
  return fc
    .tuple(start, fc.array(change, { maxLength: maxChanges, size: 'max' }))
    .map((steps) => steps.flat().map(withIds))
}

function withIds(step: Step, index: number): Step {
  if (step.type !== 'mount') return step
  const { component } = step
  const child = component.child && { ...component.child, id: `child${index}` }
  return { ...step, component: { ...component, id: `plugin${index}`, child } }
}

/** What loading these components from scratch, in dependency order, gives. */
export function expectedFibers(mounted: readonly Component[], failed: ReadonlySet<string>): Record<string, FiberView> {
  const fibers: Record<string, FiberView> = {}
  const providers = new Map<string, string>()
  const keyOf = ({ isolate }: Component, name: string): string => (isolate.includes(name) ? `private ${name}` : name)
  const waiting = new Set(mounted.filter(({ id }) => !failed.has(id)))
  const isReady = (each: Component): boolean => each.inject.every((name) => providers.has(keyOf(each, name)))

  for (let next; (next = [...waiting].find(isReady));) {
    const component = next
    waiting.delete(component)
    if (component.broken) {
      fibers[component.id] = { state: 'failed', bindings: {} }
      continue
    }
    const bindings = component.inject.map((name) => [name, providers.get(keyOf(component, name))])
    fibers[component.id] = { state: 'active', bindings: Object.fromEntries(bindings) }
    providers.set(keyOf(component, component.provide), component.id)
    if (component.child) waiting.add(component.child)
  }
  for (const { id } of waiting) fibers[id] = { state: 'pending', bindings: {} }
  for (const { id } of mounted) fibers[id] ??= { state: 'failed', bindings: {} }
  return fibers
}
