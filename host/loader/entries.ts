// A running tree as its readers see it.
import { Context, FiberState, fiberStateNames, type Fiber } from '../../kernel/index.ts'
import type { Resolved } from './resolved.ts'
import type { Row } from './rows.ts'
import type { Slot } from './slot.ts'

export interface Entry {
  /** After a rollback, the row as it runs and not as its file has it. */
  readonly row: Row
  readonly state: (typeof fiberStateNames)[number] | 'disabled'
  /** Absent if the row is disabled, could not be loaded, or is in a group that is not running. */
  readonly fiber?: Fiber
  readonly resolved?: Resolved
  /** Why the row failed or was rolled back. */
  readonly error?: Error
  readonly children: Entry[]
}

export function entryOf(row: Row, slots: ReadonlyMap<string, Slot>): Entry {
  const children = (row.children ?? []).map((child) => entryOf(child, slots))
  const slot = slots.get(row.id)
  if (!slot) return { row, state: 'disabled', children }
  const { fiber, current } = slot
  const failed = slot.failure ?? (current ? undefined : slot.rejection)
  return {
    row: current?.row ?? row,
    state: failed ? 'failed' : fiberStateNames[fiber?.state ?? FiberState.PENDING],
    fiber,
    resolved: current?.resolved,
    error: slot.rejection ?? slot.failure,
    children,
  }
}

export interface Pending {
  readonly row: Row
  /** The row's own fiber, or one that its plugin mounted. */
  readonly fiber: Fiber
  readonly missing: string[]
  /** Row ids, each waiting for the next, that start and end with this row. */
  readonly cycle?: string[]
  readonly message: string
}

/** For each pending fiber, what it waits for. Pass the entries of every tree that might provide it. */
export function explainPending(entries: readonly Entry[]): Pending[] {
  const all = everyEntry(entries)
  const candidates = new Map<string, Entry[]>()
  for (const entry of all.filter(({ state, fiber }) => fiber && state !== 'active')) {
    for (const service of wouldProvide(entry)) candidates.set(service, [...(candidates.get(service) ?? []), entry])
  }
  const providersOf = (fiber: Fiber, service: string): Entry[] =>
    (candidates.get(service) ?? []).filter((entry) => realmOf(entry.fiber!, service) === realmOf(fiber, service))
  const awaited = ({ fiber, state }: Entry): Entry[] =>
    state === 'pending' ? fiber!.missing.flatMap((service) => providersOf(fiber!, service)) : []

  function explain(entry: Entry, fiber: Fiber): Pending {
    const { missing } = fiber
    const cycle = fiber === entry.fiber ? cycleThrough(entry, awaited)?.map(({ row }) => row.id) : undefined
    const reasons = missing.map((service) => {
      const [provider] = providersOf(fiber, service)
      if (provider) return `"${service}" (its provider "${provider.row.id}" is ${provider.state})`
      return `"${service}" (nothing provides it${realmOf(fiber, service) ? ' in this realm' : ''})`
    })
    const message = cycle
      ? `It is in a cycle of rows that wait for each other: ${cycle.join(' -> ')}.`
      : `It waits for ${reasons.join(' and ')}.`
    return { row: entry.row, fiber, missing, cycle, message }
  }

  return all.flatMap((entry) => {
    const fibers = !entry.fiber ? [] : entry.row.children ? [entry.fiber] : withDescendants(entry.fiber)
    return fibers.filter((fiber) => fiber.state === FiberState.PENDING).map((fiber) => explain(entry, fiber))
  })
}

export function withDescendants(fiber: Fiber): Fiber[] {
  return [fiber, ...fiber.children.flatMap(withDescendants)]
}

export function everyEntry(entries: readonly Entry[]): Entry[] {
  return entries.flatMap((entry) => [entry, ...everyEntry(entry.children)])
}

/** A group that has not started holds back whatever its rows would offer to its own realm. */
function wouldProvide({ resolved, children }: Entry): string[] {
  const own = [resolved?.provides ?? resolved?.plugin.provide ?? []].flat()
  return [
    ...own,
    ...children.flatMap((child) => wouldProvide(child).filter((service) => !child.row.isolate?.[service])),
  ]
}

function realmOf(fiber: Fiber, service: string): symbol | undefined {
  return fiber.ctx[Context.isolate][service]
}

/** The shortest way from `start` back to itself. */
function cycleThrough(start: Entry, next: (entry: Entry) => Entry[]): Entry[] | undefined {
  const cameFrom = new Map<Entry, Entry | undefined>([[start, undefined]])
  for (const entry of cameFrom.keys()) {
    for (const following of next(entry)) {
      if (!cameFrom.has(following)) cameFrom.set(following, entry)
      if (following !== start) continue
      const cycle = [start]
      for (let step: Entry | undefined = entry; step; step = cameFrom.get(step)) cycle.push(step)
      return cycle.reverse()
    }
  }
  return undefined
}
