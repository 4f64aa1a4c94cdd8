import type { Bus, DispatchMode, EventName, EventOptions, Hook } from './bus.ts'
import type { Context } from './context.ts'
import type { Fiber } from './fiber.ts'
import type { FiberState } from './states.ts'
import * as symbols from './symbols.ts'
import type { Callback } from './values.ts'

/** Every event, by name. Add yours by declaration merging. */
export interface Events {
  /** A fiber was created, or its disposal began (its `uid` is then `null`). */
  'internal/plugin'(fiber: Fiber): void
  'internal/status'(fiber: Fiber, oldState: FiberState): void
  /** A provider was offered or withdrawn in the listener's realm, or in any realm for a `global` listener. */
  'internal/service'(this: Context, name: string, value: unknown): void
  /** Waterfall: gives the raw config of a load, before it is validated. */
  'internal/config'(this: Fiber, config: unknown, next: () => unknown): unknown
  /** Waterfall: `next` restarts the fiber with its new config. */
  'internal/update'(this: Fiber, config: unknown, noSave: boolean, next: () => void): void
  /** Waterfall: a plugin reads `ctx.<name>`. */
  'internal/get'(ctx: Context, name: string, error: Error, next: () => unknown): unknown
  /** Waterfall: a plugin assigns to `ctx.<name>`. */
  'internal/set'(ctx: Context, name: string, value: unknown, error: Error, next: () => boolean): boolean
  /** Bail: a listener is being added. Returning a disposer takes it over. */
  'internal/listener'(this: Context, name: string, listener: Callback, options: EventOptions): unknown
  'internal/dispatch'(mode: DispatchMode, name: string, args: unknown[], thisArg: object | null): void
}

export type EventArguments<K extends keyof Events> = Events[K] extends (...args: infer Args) => unknown ? Args : never
export type EventResult<K extends keyof Events> = Events[K] extends (...args: never) => infer Result ? Result : never
export type EventThis<K extends keyof Events> = NoInfer<ThisParameterType<Events[K]> & object>

/** `ctx.events`: the methods of a context for names that are known only at run time, and a view of the listeners. */
export class EventsService {
  private readonly ctx: Context
  private readonly bus: Bus

  constructor(ctx: Context) {
    this.ctx = ctx
    this.bus = ctx[symbols.kernel].bus
  }

  on(name: EventName, listener: Callback, options?: boolean | EventOptions): () => boolean {
    return this.bus.listen(
      this.ctx,
      name,
      listener,
      typeof options === 'boolean' ? { prepend: options } : (options ?? {}),
    )
  }

  once(name: EventName, listener: Callback, options?: boolean | EventOptions): () => boolean {
    function first(this: unknown, ...args: unknown[]): unknown {
      dispose()
      return Reflect.apply(listener, this, args)
    }
    const dispose = this.on(name, first, options)
    return dispose
  }

  emit(...args: unknown[]): void {
    this.bus.dispatch(this.ctx, 'emit', args)
  }

  async parallel(...args: unknown[]): Promise<void> {
    await this.bus.dispatch(this.ctx, 'parallel', args)
  }

  async serial(...args: unknown[]): Promise<unknown> {
    return this.bus.dispatch(this.ctx, 'serial', args)
  }

  bail(...args: unknown[]): unknown {
    return this.bus.dispatch(this.ctx, 'bail', args)
  }

  waterfall(...args: unknown[]): unknown {
    return this.bus.dispatch(this.ctx, 'waterfall', args)
  }

  /** How many local listeners an event has, in every scope. */
  count(name: EventName): number {
    return this.bus.count(name)
  }

  /** The local listeners that a dispatch with this `thisArg` would call, in order. */
  listeners(name: EventName, thisArg: object | null = null): readonly Hook[] {
    return this.bus.listeners(name, thisArg)
  }
}
