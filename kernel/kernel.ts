import type { Context } from './context.ts'
import { Bus, type DispatchMode, type EventOptions } from './bus.ts'
import type { Lifecycle } from './lifecycle.ts'
import type { Exporter } from './logger.ts'
import type { Plugin } from './plugin.ts'
import { Providers } from './providers.ts'
import type { Accessor } from './reflect.ts'
import type { Callback } from './values.ts'

/** How a kernel inside a cell reaches the services and events of the others. */
export interface Outside {
  /** Called before each look-up of a name that has no local provider. It may `provide` one synchronously. */
  demand(name: string, how: 'get' | 'inject', ctx: Context): void
  /** Called for each new listener. If it returns a disposer, the listener joins the local table only by `local`. */
  listen(
    name: string,
    listener: Callback,
    options: EventOptions,
    ctx: Context,
    local: () => () => void,
  ): (() => void) | undefined
  /** Wraps each dispatch; `local` runs the local listeners. A waterfall's `args` end with its innermost `next`. */
  dispatch(
    mode: DispatchMode,
    name: string,
    args: unknown[],
    local: () => unknown,
    ctx: Context,
    thisArg: object | null,
  ): unknown
}

export interface KernelOptions {
  /** How long a consumer may take to stop while its provider waits for it. The default is 10 seconds. */
  drainDeadlineMs?: number | undefined
  /** Never sees `internal/` events. */
  outside?: Outside | undefined
}

/** The state that all the contexts under one root share. */
export class Kernel {
  readonly drainDeadlineMs: number
  readonly outside: Outside | undefined
  readonly bus: Bus
  readonly providers: Providers = new Providers(this)
  readonly accessors = new Map<string, Accessor>()
  readonly runtimes = new Map<object, Plugin.Runtime>()
  readonly exporters = new Set<{ exporter: Exporter }>()
  /** The fibers that are loading or unloading. */
  readonly busy = new Set<Lifecycle>()
  lastUid = 0
  lastMessage = 0

  constructor({ drainDeadlineMs = 10_000, outside }: KernelOptions) {
    // Timers overflow past this bound, and would then fire at once.
    this.drainDeadlineMs = Math.min(drainDeadlineMs, 2 ** 31 - 1)
    this.outside = outside
    this.bus = new Bus(outside)
  }
}
