// The plugin that the model's scenarios mount. It treats every service call as asynchronous and its config is plain
// data, so it runs unchanged in a cell.
import type { Context } from '../index.ts'

export interface Component {
  id: string
  inject: string[]
  provide: string
  /** The names that it resolves, and provides, in the one private realm. A child inherits its parent's. */
  isolate: string[]
  /** Whether its load throws, after it has registered everything. */
  broken: boolean
  /** How many turns of the microtask queue its load, and each of its disposers, takes. */
  ticks: number
  child?: Component | undefined
}

/** A `run` is one load of a component: `<id>/<nonce>`. `saw` has the run behind each injected service. */
export type TraceEvent =
  | { type: 'loading' | 'loaded' | 'acquired' | 'releasing'; run: string }
  | { type: 'bound' | 'released'; run: string; saw: Record<string, string> }

/** Appends to the one trace that all components share. It is awaited, so the trace's order is the true order. */
export type Recorder = (event: TraceEvent) => void | Promise<void>

/** Each loaded component listens to this event, and answers with its id. */
export const rollCall = 'model/roll-call'

export interface ComponentPlugin {
  name: string
  inject: string[]
  apply(ctx: Context): Promise<void>
}

export async function pass(ticks: number): Promise<void> {
  for (let tick = 0; tick < ticks; tick++) await undefined
}

export function componentPlugin(component: Component, record: Recorder): ComponentPlugin {
  const { id, inject, provide, broken, ticks, child } = component
  async function apply(ctx: Context): Promise<void> {
    const run = `${id}/${Math.random().toString(36).slice(2)}`
    const look = async (): Promise<Record<string, string>> => {
      const saw: Record<string, string> = {}
      for (const name of inject) saw[name] = await Reflect.get(ctx, name).identify()
      return saw
    }
    const acquire = async (): Promise<void> => {
      ctx.effect(() => async () => {
        await record({ type: 'releasing', run })
        await pass(ticks)
        await record({ type: 'released', run, saw: await look() })
      })
      await record({ type: 'acquired', run })
    }
    await record({ type: 'loading', run })
    // One resource on each side of `provide`: the barrier must hold for both.
    await acquire()
    ctx.provide(provide, { identify: () => run })
    ctx.events.on(rollCall, () => id)
    if (child) ctx.plugin(componentPlugin(child, record))
    await pass(ticks)
    await record({ type: 'bound', run, saw: await look() })
    await acquire()
    if (broken) throw new Error(`${id} is broken`)
    await record({ type: 'loaded', run })
  }
  return { name: id, inject, apply }
}
