// A dispatch runs the listeners that were registered when it began, whatever they add or remove meanwhile.
import type { Context } from './context.ts'
import { OwnedEffect } from './effect.ts'
import type { Outside } from './kernel.ts'
import * as symbols from './symbols.ts'
import { isTraceable, trace } from './trace.ts'
import { contain, type Callback } from './values.ts'

export type DispatchMode = 'emit' | 'parallel' | 'serial' | 'bail' | 'waterfall'
export type EventName = string | symbol

export interface EventOptions {
  /** Run before the listeners that are already there. */
  prepend?: boolean | undefined
  /** Hear the event whatever its scope filter says. */
  global?: boolean | undefined
  /** For `session/event` in a cell: the types of event that need not be sent to it. */
  except?: string[] | undefined
}

export interface Hook extends EventOptions {
  readonly ctx: Context
  readonly callback: (...args: unknown[]) => unknown
}

interface Table {
  readonly hooks: Set<Hook>
  /** Rebuilt on the first dispatch after a change, so that adding and removing take constant time. */
  ordered: readonly Hook[] | undefined
}

type Self = object | null

/** Whether a listener's result ends a `bail` or `serial` dispatch. */
export function isBailed(value: unknown): boolean {
  return value !== undefined && value !== null && value !== false
}

function isPublic(name: EventName): name is string {
  return typeof name === 'string' && !name.startsWith('internal/')
}

function call({ ctx, callback }: Hook, self: Self, args: unknown[]): unknown {
  return callback.apply(trace(ctx, self), args.some(isTraceable) ? args.map((arg) => trace(ctx, arg)) : args)
}

const modes: Record<DispatchMode, (hooks: readonly Hook[], self: Self, args: unknown[]) => unknown> = {
  emit(hooks, self, args) {
    for (const hook of hooks) {
      const result = call(hook, self, args)
      if (result instanceof Promise) result.catch((error: unknown) => hook.ctx.logger.error(error))
    }
  },
  async parallel(hooks, self, args) {
    const results = await Promise.allSettled(hooks.map(async (hook) => call(hook, self, args)))
    const errors = results.filter((result) => result.status === 'rejected').map((result) => result.reason)
    if (errors.length) throw new AggregateError(errors)
  },
  async serial(hooks, self, args) {
    for (const hook of hooks) {
      const result = await call(hook, self, args)
      if (isBailed(result)) return result
    }
    return undefined
  },
  bail(hooks, self, args) {
    for (const hook of hooks) {
      const result = call(hook, self, args)
      if (isBailed(result)) return result
    }
    return undefined
  },
  waterfall(hooks, self, args) {
    const values = args.slice(0, -1)
    const step = (index: number): unknown => {
      const hook = hooks[index]
      if (!hook) return Reflect.apply(args.at(-1) as Callback, undefined, values)
      return call(hook, self, [...values, () => step(index + 1)])
    }
    return step(0)
  },
}

export class Bus {
  private readonly outside: Outside | undefined
  private readonly tables = new Map<EventName, Table>()

  constructor(outside: Outside | undefined) {
    this.outside = outside
  }

  /** How many events have a listener. */
  get size(): number {
    return this.tables.size
  }

  count(name: EventName): number {
    return this.tables.get(name)?.hooks.size ?? 0
  }

  listeners(name: EventName, self: Self): readonly Hook[] {
    const table = this.tables.get(name)
    if (!table) return []
    const hooks = (table.ordered ??= inOrder([...table.hooks]))
    // A plugin hears of its own updates only.
    if (name === 'internal/update') return hooks.filter((hook) => hook.global || hook.ctx.fiber === self)
    const filter = (self as { [symbols.filter]?: (ctx: Context) => boolean } | null)?.[symbols.filter]
    return filter ? hooks.filter((hook) => hook.global || filter.call(self, hook.ctx)) : hooks
  }

  listen(ctx: Context, name: EventName, callback: Callback, options: EventOptions): () => boolean {
    ctx.fiber.assertActive()
    if (typeof callback !== 'function') throw new TypeError(`the listener for ${String(name)} is not a function`)
    const replacement = modes.bail(this.listeners('internal/listener', ctx), ctx, [name, callback, options])
    if (replacement) return replacement as () => boolean
    const label = `ctx.on(${typeof name === 'string' ? JSON.stringify(name) : String(name)})`
    const { prepend, global } = options
    const local = (): (() => void) => this.add(name, { ctx, callback: callback as Hook['callback'], prepend, global })
    const effect = new OwnedEffect(ctx.fiber.lifecycle, label).start(
      () => (isPublic(name) && this.outside?.listen(name, callback, options, ctx, local)) || local(),
    )
    return effect.tag(() => {
      const wasListening = !effect.disposed
      void effect.dispose()
      return wasListening
    })
  }

  /** `input` is an optional `this`, the event's name and its arguments. It is consumed. */
  dispatch(ctx: Context, mode: DispatchMode, input: unknown[]): unknown {
    const self = typeof input[0] === 'object' || typeof input[0] === 'function' ? (input.shift() as Self) : null
    const name = input.shift() as EventName
    const local = (): unknown => modes[mode](this.listeners(name, self), self, input)
    if (!isPublic(name)) return local()
    if (this.count('internal/dispatch')) this.dispatch(ctx, 'emit', ['internal/dispatch', mode, name, input, self])
    return this.outside ? this.outside.dispatch(mode, name, input, local, ctx, self) : local()
  }

  /** Tells observers about the kernel's own work, which their failures must not disturb. */
  notify(self: Self, name: string, args: unknown[]): void {
    for (const hook of this.listeners(name, self)) {
      contain(
        () => call(hook, self, args),
        (error) => hook.ctx.logger.error(error),
      )
    }
  }

  private add(name: EventName, hook: Hook): () => void {
    const table = this.tables.get(name) ?? { hooks: new Set(), ordered: undefined }
    this.tables.set(name, table)
    table.hooks.add(hook)
    table.ordered = undefined
    return () => {
      table.hooks.delete(hook)
      table.ordered = undefined
      if (!table.hooks.size) this.tables.delete(name)
    }
  }
}

function inOrder(hooks: Hook[]): Hook[] {
  return [...hooks.filter((hook) => hook.prepend).reverse(), ...hooks.filter((hook) => !hook.prepend)]
}
