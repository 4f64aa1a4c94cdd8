import type { Context } from './context.ts'
import { OwnedEffect, type AsyncDisposer, type Disposer } from './effect.ts'
import type { Effect, EffectMeta, SyncEffect } from './effect.ts'
import { CordisError } from './errors.ts'
import { Lifecycle } from './lifecycle.ts'
import { Inject, isBuiltIn, resolveConfig, runPlugin, type Plugin } from './plugin.ts'
import { setIntercept } from './intercepts.ts'
import { FiberState } from './states.ts'
import * as symbols from './symbols.ts'

/** One mounting of a plugin: its config, its context, and everything that it has registered. */
export class Fiber {
  /** 0 for the root, `null` once disposal has begun. */
  uid: number | null = 0
  /** The context that the plugin was mounted from. */
  readonly parent: Context
  /** The context that the plugin runs in. */
  readonly ctx: Context
  readonly runtime: Plugin.Runtime | null
  /** The injected names, each with its intercept config or `null`. */
  readonly inject: Record<string, unknown>
  /** The validated config of the latest load. */
  config: unknown
  /** Unloads the plugin for good. The root instead unloads everything and stays usable. */
  readonly dispose: Disposer
  /** The kernel's own side of this fiber; not for plugins. */
  readonly lifecycle: Lifecycle
  private readonly plugin: Plugin | undefined
  private rawConfig: unknown
  private resolving = false

  constructor(parent: Context, mounted?: { plugin: Plugin; runtime: Plugin.Runtime; config: unknown }) {
    this.parent = parent
    this.plugin = mounted?.plugin
    this.runtime = mounted?.runtime ?? null
    this.rawConfig = mounted?.config
    this.inject = Inject.resolve(mounted?.plugin.inject)
    if (!mounted) {
      this.ctx = parent
      this.lifecycle = new Lifecycle(this, undefined, () => {})
      this.dispose = () => this.restart()
      return
    }
    const { plugin, runtime } = mounted
    const kernel = parent[symbols.kernel]
    const owner = parent.fiber.lifecycle
    this.uid = ++kernel.lastUid
    this.ctx = Object.create(parent) as Context
    this.ctx.fiber = this
    this.lifecycle = new Lifecycle(this, owner, () => {
      this.config = this.validate(this.rawConfig)
      return runPlugin(plugin, this.ctx, this.config)
    })
    const mount = new OwnedEffect(owner, 'ctx.plugin()').start(() => () => this.unmount(runtime))
    this.dispose = mount.disposer()
    owner.children.set(this.lifecycle, mount)
    runtime.fibers.add(this)
    kernel.runtimes.set(runtime.callback, runtime)

    // An observer may add to `inject`, so it is read afterwards.
    kernel.bus.notify(null, 'internal/plugin', [this])
    const names = Object.keys(this.inject)
    for (const name of names) if (this.inject[name] != null) setIntercept(this.ctx, name, this.inject[name])
    this.lifecycle.watch(names.filter((name) => !isBuiltIn(name)))
  }

  get state(): FiberState {
    return this.lifecycle.state
  }

  /** The plugin's name, or else that of its nearest named ancestor. */
  get name(): string {
    if (!this.plugin) return 'root'
    const { name } = this.plugin
    return name && name !== 'apply' ? name : this.parent.fiber.name
  }

  get error(): unknown {
    return this.lifecycle.failure?.error
  }

  /** The load or unload that is under way. */
  get inertia(): Promise<void> | undefined {
    return this.lifecycle.inertia
  }

  get children(): Fiber[] {
    return Array.from(this.lifecycle.children.keys(), (child) => child.fiber)
  }

  /** The provider of each injected service, from the start of a load to the end of its teardown. */
  get bindings(): Map<string, Fiber> {
    return new Map(Array.from(this.lifecycle.bindings ?? [], ([name, { owner }]) => [name, owner.fiber]))
  }

  /** The injected services that nobody offers. */
  get missing(): string[] {
    return this.lifecycle.needs.filter((name) => !this.ctx[symbols.kernel].providers.available(this.ctx, name))
  }

  get provided(): string[] {
    return Array.from(this.lifecycle.provisions, ({ name }) => name)
  }

  assertActive(): void {
    if (!this.lifecycle.acceptsEffects) throw new CordisError('INACTIVE_EFFECT')
  }

  /** Runs `body` now, and the disposers that it produces when the fiber unloads or the result is called. */
  effect(body: () => SyncEffect, label?: string): Disposer
  effect(body: () => Effect, label?: string): AsyncDisposer
  effect(body: () => Effect, label = 'anonymous'): Disposer {
    this.assertActive()
    const effect = new OwnedEffect(this.lifecycle, label).start(body)
    const { setup } = effect
    if (!setup) return effect.disposer()
    const then: AsyncDisposer['then'] = (resolve, reject) => setup.then(() => effect.disposer()).then(resolve, reject)
    return Object.assign(effect.disposer(), { then })
  }

  getEffects(): EffectMeta[] {
    const { effects, body } = this.lifecycle
    return [...effects].flatMap((effect) => (effect === body ? effect.meta.children : effect.meta))
  }

  /** Waits until the fiber is neither loading nor unloading, and throws its error if it has failed. */
  await(): Promise<Fiber> {
    return new Promise((resolve, reject) => void this.whenStable(resolve, reject))
  }

  async restart(): Promise<void> {
    if (this.uid === null) throw new CordisError('INACTIVE_EFFECT')
    this.lifecycle.restart()
    await this.await()
  }

  /** Restarts with a new config. An active fiber validates it first: it throws and carries on if that fails. */
  update(config: unknown, noSave = false): Promise<void> {
    if (this.uid === null) throw new CordisError('INACTIVE_EFFECT')
    let restarted = Promise.resolve()
    const restart = (): void => {
      restarted = this.restart()
      // The failure is logged and kept in `error`, so callers need not await.
      restarted.catch(() => {})
    }
    if (this.state === FiberState.ACTIVE) {
      const validated = this.validate(config)
      this.rawConfig = config
      this.ctx.events.waterfall(this, 'internal/update', validated, noSave, restart)
    } else {
      this.rawConfig = config
      restart()
    }
    return restarted
  }

  /** Unloads the plugin and leaves it failed until `restart` or `update`. */
  fail(error: unknown): Promise<void> {
    this.lifecycle.fail(error)
    return this.lifecycle.idle()
  }

  // A promise cannot resolve to a thenable, so `then` hides while the fiber hands itself over. That way
  // `ctx.plugin()`, awaiting it and `ctx.fiber` all give the same object.
  static {
    Object.defineProperty(this.prototype, 'then', {
      get(this: Fiber) {
        return this.resolving ? undefined : this.whenStable
      },
    })
  }

  private async whenStable(
    resolve?: (fiber: Fiber) => unknown,
    reject?: (error: unknown) => unknown,
  ): Promise<unknown> {
    do await this.inertia
    while (this.inertia)
    const { failure } = this.lifecycle
    if (failure) return reject ? reject(failure.error) : Promise.reject(failure.error)
    if (!resolve) return this.await()
    this.resolving = true
    try {
      return resolve(this)
    } finally {
      this.resolving = false
    }
  }

  private validate(raw: unknown): unknown {
    const heard = this.ctx[symbols.kernel].bus.count('internal/config')
    return resolveConfig(this.plugin ?? {}, heard ? this.ctx.waterfall(this, 'internal/config', raw, () => raw) : raw)
  }

  private unmount(runtime: Plugin.Runtime): Promise<void> {
    const kernel = this.ctx[symbols.kernel]
    this.uid = null
    runtime.fibers.delete(this)
    if (!runtime.fibers.size) kernel.runtimes.delete(runtime.callback)
    kernel.bus.notify(null, 'internal/plugin', [this])
    this.lifecycle.retire()
    return this.lifecycle.idle()
  }
}
