import { Context, fiberStateNames, symbols, type Fiber } from '../index.ts'
import type { Driver } from './checker.ts'
import { componentPlugin, pass, rollCall, type TraceEvent } from './component.ts'
import type { FiberView } from './model.ts'

/** Runs scenarios in one kernel. */
export function localDriver(): Driver {
  const root = new Context()
  const privateRealm = Symbol('private')
  const mounted = new Map<string, Fiber>()
  const trace: TraceEvent[] = []
  return {
    mount(component) {
      const ctx = component.isolate.reduce((outer, name) => outer.isolate(name, privateRealm), root)
      mounted.set(component.id, ctx.plugin(componentPlugin(component, (event) => void trace.push(event))))
    },
    unmount: (id) => void mounted.get(id)?.dispose(),
    fail: (id) => void mounted.get(id)?.fail(new Error('failed from outside')),
    pause: pass,
    settle: () => root.registry.settled(),
    fibers: () => Object.fromEntries(descendants(root.fiber).map((fiber) => [fiber.name, viewOf(fiber)])),
    listeners: () => callRoll(root),
    trace: () => trace,
    close: () => leftovers(root),
  }
}

export function callRoll(root: Context): Promise<string[]> {
  return Promise.all(root.events.listeners(rollCall).map(({ callback }) => callback() as string))
}

/** What a root still holds. An unused one holds nothing. */
export function leftovers(root: Context): string[] {
  const { providers, bus, runtimes, busy, accessors, exporters } = root[symbols.kernel]
  const { effects, children, provisions } = root.fiber.lifecycle
  const tables = { providers, bus, runtimes, busy, accessors, exporters, effects, children, provisions }
  return Object.entries(tables).flatMap(([name, { size }]) => (size ? `${name}: ${size}` : []))
}

function descendants(fiber: Fiber): Fiber[] {
  return fiber.children.flatMap((child) => [child, ...descendants(child)])
}

function viewOf({ state, bindings }: Fiber): FiberView {
  const providers = Array.from(bindings, ([name, provider]) => [name, provider.name])
  return { state: fiberStateNames[state], bindings: Object.fromEntries(providers) }
}
