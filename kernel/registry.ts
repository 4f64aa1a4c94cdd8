import type { Context } from './context.ts'
import { Fiber } from './fiber.ts'
import { callbackOf, type Inject, type Plugin } from './plugin.ts'
import * as symbols from './symbols.ts'

/** Awaiting it waits until the fiber is neither loading nor unloading, and throws if it has failed. */
export type AwaitableFiber = Fiber & PromiseLike<Fiber>

/** `ctx.registry`: the mounted plugins, keyed by their function, class or `apply`. */
export class RegistryService {
  readonly ctx: Context
  private readonly runtimes: Map<object, Plugin.Runtime>

  constructor(ctx: Context) {
    this.ctx = ctx
    this.runtimes = ctx[symbols.kernel].runtimes
  }

  get size(): number {
    return this.runtimes.size
  }

  plugin(plugin: Plugin, config?: unknown): AwaitableFiber {
    const callback = callbackOf(plugin)
    if (!callback) {
      throw new Error(`invalid plugin, expect function or object with an "apply" method, received ${typeof plugin}`)
    }
    this.ctx.fiber.assertActive()
    const runtime = this.runtimes.get(callback) ?? { name: plugin.name, callback, fibers: new Set() }
    return new Fiber(this.ctx, { plugin, runtime, config }) as AwaitableFiber
  }

  inject(inject: Inject, apply: Plugin.Function<void>): AwaitableFiber {
    return this.plugin({ name: apply.name, inject, apply })
  }

  /** Resolves when no fiber is loading or unloading. A plugin that awaits it while loading waits for itself. */
  async settled(): Promise<void> {
    const { busy } = this.ctx[symbols.kernel]
    while (busy.size) await Promise.all(Array.from(busy, (fiber) => fiber.inertia))
  }

  resolve(plugin: Plugin): object | undefined {
    return callbackOf(plugin)
  }

  get(plugin: Plugin): Plugin.Runtime | undefined {
    return this.runtimes.get(callbackOf(plugin) ?? plugin)
  }

  has(plugin: Plugin): boolean {
    return this.get(plugin) !== undefined
  }

  /** Disposes every mounting of a plugin. */
  delete(plugin: Plugin): Plugin.Runtime | undefined {
    const runtime = this.get(plugin)
    for (const fiber of [...(runtime?.fibers ?? [])]) void fiber.dispose()
    return runtime
  }

  keys(): MapIterator<object> {
    return this.runtimes.keys()
  }

  values(): MapIterator<Plugin.Runtime> {
    return this.runtimes.values()
  }

  entries(): MapIterator<[object, Plugin.Runtime]> {
    return this.runtimes.entries()
  }

  forEach(visit: (runtime: Plugin.Runtime, key: object) => void): void {
    this.runtimes.forEach(visit)
  }
}
