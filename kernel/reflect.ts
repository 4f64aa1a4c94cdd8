import type { Context } from './context.ts'
import type { Disposer } from './effect.ts'
import type { Fiber } from './fiber.ts'
import { interceptsOf, setIntercept } from './intercepts.ts'
import type { Lifecycle } from './lifecycle.ts'
import { isBuiltIn } from './plugin.ts'
import { realmOf, type Provision } from './providers.ts'
import { FiberState } from './states.ts'
import * as symbols from './symbols.ts'
import { trace } from './trace.ts'
import { isObject, type Callback } from './values.ts'

export interface Accessor {
  get(this: Context): unknown
  set?(this: Context, value: unknown): boolean
}

/** `ctx.reflect`: services as one context sees them. */
export class ReflectService {
  readonly ctx: Context

  constructor(ctx: Context) {
    this.ctx = ctx
  }

  /** A service on offer, with no need to inject it. Unless `strict`, also one whose provider is still loading. */
  get(name: string, strict = true): unknown {
    const { ctx } = this
    if (isBuiltIn(name)) return ctx[name]
    const { providers } = ctx[symbols.kernel]
    providers.demand(ctx, name, 'get')
    return trace(ctx, (strict ? providers.offered(ctx, name) : providers.find(ctx, name))?.value)
  }

  /** Replaces the value of a service that this fiber provides. Its consumers do not reload. */
  set(name: string, value: unknown): boolean {
    const { ctx } = this
    const { lifecycle } = ctx.fiber
    const provision = ownProvision(lifecycle, ctx, name) ?? ctx[symbols.kernel].providers.find(ctx, name)
    if (!provision) throw new Error(`cannot set property "${name}" without provide`)
    if (provision.owner !== lifecycle) throw new Error(`cannot set property "${name}" in multiple fibers`)
    provision.value = value
    return true
  }

  /** Offers a service while this fiber is active. The disposer resolves once its consumers have drained. */
  provide(name: string, value?: unknown, check?: () => boolean): Disposer {
    const { ctx } = this
    const { providers, accessors } = ctx[symbols.kernel]
    const owner = ctx.fiber.lifecycle
    const provision: Provision = { name, realm: realmOf(ctx, name), owner, value, check, users: new Set() }
    // During an unload the fiber's other disposers may still read its own service, so it is forgotten only afterwards.
    const forget = (): void => void (owner.state === FiberState.UNLOADING || owner.provisions.delete(provision))
    return ctx.fiber.effect(
      () => {
        if (accessors.has(name)) throw new Error(`property "${name}" is already declared as accessor`)
        providers.claim(provision)
        owner.provisions.add(provision)
        providers.announce(provision)
        return () => {
          providers.withdraw(provision)
          const drained = providers.drain(provision)
          return drained ? drained.then(forget) : forget()
        }
      },
      `ctx.provide(${JSON.stringify(name)})`,
    )
  }

  /** The fiber that offers a service in this context's realm. */
  providerOf(name: string): Fiber | undefined {
    return this.ctx[symbols.kernel].providers.offered(this.ctx, name)?.owner.fiber
  }

  /** Makes the consumers of these services look again, after the answer of a provider's `check` has changed. */
  notify(names: readonly string[]): void {
    const { ctx } = this
    const { providers } = ctx[symbols.kernel]
    for (const name of names) providers.changed(name, realmOf(ctx, name), ctx, providers.offered(ctx, name)?.value)
  }

  /** Changes this very context's intercept config, for its descendants too; `undefined` removes it. Nothing reloads. */
  setIntercept(name: string, config: unknown): void {
    setIntercept(this.ctx, name, config)
  }

  /** The intercept configs that apply to a service here, outermost first. */
  intercepts(name: string): unknown[] {
    return interceptsOf(this.ctx, name)
  }

  /** Adds a computed property to every context. */
  accessor(name: string, accessor: Accessor): Disposer {
    const { providers, accessors } = this.ctx[symbols.kernel]
    return this.ctx.fiber.effect(
      () => {
        const taken = accessors.has(name) ? 'accessor' : providers.isProvided(name) && 'service'
        if (taken) throw new Error(`property "${name}" is already declared as ${taken}`)
        accessors.set(name, accessor)
        return () => accessors.delete(name)
      },
      `ctx.accessor(${JSON.stringify(name)})`,
    )
  }

  /** Makes members of a service, or of an object, properties of every context. A map renames them. */
  mixin(source: string | object, members: readonly string[] | Readonly<Record<string, string>>): Disposer {
    const pairs = Array.isArray(members) ? members.map((key) => [key, key]) : Object.entries(members)
    const holder = (ctx: Context): unknown => (typeof source === 'string' ? Reflect.get(ctx, source) : source)
    const forward = (key: string): Accessor => ({
      get() {
        const service = holder(this)
        const value = isObject(service) ? service[key] : undefined
        return typeof value === 'function' ? value.bind(service) : value
      },
      set(value) {
        return Reflect.set(holder(this) as object, key, value)
      },
    })
    const label = `ctx.mixin(${typeof source === 'string' ? JSON.stringify(source) : ''})`
    return this.ctx.fiber.effect(() => pairs.values().map(([key, alias]) => this.accessor(alias, forward(key))), label)
  }

  trace<T>(value: T): T {
    return trace(this.ctx, value)
  }

  /** Wraps a callback so that services among its arguments, and its `this`, are seen from this context. */
  bind<F extends Callback>(callback: F): F {
    const see = (value: unknown): unknown => this.trace(value)
    return new Proxy(callback, { apply: (target, self, args) => Reflect.apply(target, see(self), args.map(see)) })
  }
}

/** The handler of the proxy at the end of every context's prototype chain: it turns unknown properties into services. */
export function serviceProperties(root: Context): ProxyHandler<object> {
  const { accessors, providers, bus } = root[symbols.kernel]
  return {
    get(target, key, ctx: Context) {
      if (key in target || !isServiceName(key)) return Reflect.get(target, key, ctx)
      const accessor = accessors.get(key)
      if (accessor) return accessor.get.call(ctx)
      // The root injects nothing and may read anything.
      if (!ctx.fiber.runtime && !(ctx[symbols.shadow] && reach(ctx, key))) return ctx.get(key, false)
      if (!bus.count('internal/get')) return readInjected(ctx, key)
      return ctx.waterfall('internal/get', ctx, key, notInjected(ctx, key), () => readInjected(ctx, key))
    },
    set(target, key, value, ctx: Context) {
      if (key in target || !isServiceName(key)) return Reflect.set(target, key, value, ctx)
      const accessor = accessors.get(key)
      if (accessor) return accessor.set?.call(ctx, value) ?? false
      if (!ctx.fiber.runtime && !providers.find(ctx, key)) return Reflect.set(target, key, value, ctx)
      const error = new Error(`cannot set property "${key}" without provide`)
      return ctx.waterfall('internal/set', ctx, key, value, error, () => ctx.reflect.set(key, value))
    },
    has: (target, key) => key in target || (isServiceName(key) && (accessors.has(key) || providers.isProvided(key))),
  }
}

// Promises, inspectors and serialisers probe objects for the others, and must get a quiet `undefined`.
function isServiceName(key: string | symbol): key is string {
  return typeof key === 'string' && key !== 'then' && key !== 'prototype' && key !== 'toJSON' && !/^[_$\d]/.test(key)
}

function readInjected(ctx: Context, name: string): unknown {
  const provision = reach(ctx, name)
  if (!provision) throw notInjected(ctx, name)
  return trace(ctx, provision.value)
}

function notInjected(ctx: Context, name: string): Error {
  if (name in ctx.fiber.inject) return new Error(`cannot get required service "${name}" in inactive context`)
  return new Error(`cannot get property "${name}" without inject`)
}

/** In a service's method its own dependencies come first; in a plugin that the method mounted, the plugin's do. */
function reach(ctx: Context, name: string): Provision | undefined {
  const shadow = ctx[symbols.shadow]
  if (!shadow) return held(ctx, name)
  if (shadow.caller === ctx.fiber) return reach(shadow.origin, name) ?? held(ctx, name)
  return held(ctx, name) ?? reach(shadow.origin, name)
}

/** What the fiber or an ancestor has injected or provides: those are the provisions that are sure to outlive it. */
function held(ctx: Context, name: string): Provision | undefined {
  const realm = realmOf(ctx, name)
  for (let fiber: Lifecycle | undefined = ctx.fiber.lifecycle; fiber; fiber = fiber.parent) {
    const bound = fiber.bindings?.get(name)
    if (bound && bound.realm === realm) return bound
    const own = ownProvision(fiber, ctx, name)
    if (own) return own
    if (!bound && fiber.needs.includes(name)) break
  }
  return undefined
}

function ownProvision(fiber: Lifecycle, ctx: Context, name: string): Provision | undefined {
  const current = ctx[symbols.kernel].providers.find(ctx, name)
  if (current?.owner === fiber) return current
  const realm = realmOf(ctx, name)
  return fiber.provisions.values().find((provision) => provision.name === name && provision.realm === realm)
}
