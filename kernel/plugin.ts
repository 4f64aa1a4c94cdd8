import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { Context } from './context.ts'
import { ValidationError } from './errors.ts'
import type { Fiber } from './fiber.ts'
import * as symbols from './symbols.ts'
import { trace } from './trace.ts'
import { isObject, isThenable, type Callback } from './values.ts'

/** Plain `Plugin` is a plugin with any config. */
export type Plugin<T = never> = Plugin.Function<T> | Plugin.Constructor<T> | Plugin.Object<T>

// eslint-disable-next-line @typescript-eslint/no-namespace -- Cordis's names for these types
export declare namespace Plugin {
  interface Base {
    name?: string | undefined
    Config?: StandardSchemaV1 | undefined
    inject?: Inject | undefined
    provide?: string | readonly string[] | undefined
  }
  interface Function<T = never> extends Base {
    (ctx: Context, config: T): unknown
    /** Hides the signature of every function's `apply`, which would stop an object plugin's from being inferred. */
    apply: object
  }
  interface Constructor<T = never> extends Base {
    new (ctx: Context, config: T): unknown
    apply: object
  }
  interface Object<T = never> extends Base {
    apply(ctx: Context, config: T): unknown
  }
  /** What the mountings of one plugin share. */
  interface Runtime {
    name: string | undefined
    callback: Callback
    fibers: Set<Fiber>
  }
}

type DeclaredConfig<P> = P extends (ctx: Context, ...rest: infer Rest) => unknown
  ? Rest
  : P extends new (ctx: Context, ...rest: infer Rest) => unknown
    ? Rest
    : P extends { apply(ctx: Context, ...rest: infer Rest): unknown }
      ? Rest
      : never

/** What `ctx.plugin` takes after the plugin. A schema may fill in defaults, so it makes the config optional. */
export type ConfigArguments<P> = P extends { Config: StandardSchemaV1<infer Input, unknown> }
  ? [config?: Input | Partial<DeclaredConfig<P>[0]>]
  : [DeclaredConfig<P>[0]] extends [never]
    ? [config?: unknown]
    : undefined extends DeclaredConfig<P>[0]
      ? [config?: DeclaredConfig<P>[0]]
      : [config: DeclaredConfig<P>[0]]

/** The services that a plugin needs: their names, or a map from name to intercept config. */
export type Inject = readonly string[] | Readonly<Record<string, unknown>>

/** A decorator. On a class it adds to `inject`; a method runs whenever the service is there. */
export function Inject(name: string, config?: unknown) {
  return (target: object, decorator: ClassDecoratorContext | ClassMethodDecoratorContext): void => {
    if (decorator.kind === 'class') {
      const plugin = target as Plugin.Base
      plugin.inject = { ...Inject.resolve(plugin.inject), [name]: config }
      return
    }
    decorator.addInitializer(function (this: unknown) {
      const instance = this as { [symbols.initHooks]?: Map<Callback, Record<string, unknown>> }
      const methods = (instance[symbols.initHooks] ??= new Map())
      methods.set(target, { ...methods.get(target), [name]: config })
    })
  }
}

Inject.resolve = (inject: Inject | null | undefined): Record<string, unknown> => {
  const resolved: Record<string, unknown> = Object.create(null)
  if (Array.isArray(inject)) for (const name of inject) resolved[name] = null
  else if (isObject(inject)) for (const [name, config] of Object.entries(inject)) resolved[name] = config ?? null
  else if (inject != null) throw new TypeError('invalid inject, expect an array of service names or an object')
  return resolved
}

/** Services that every context has, so that injecting them never waits. */
export function isBuiltIn(name: string): name is 'timer' | 'logger' {
  return name === 'timer' || name === 'logger'
}

/** The function that identifies a plugin, or `undefined` if the value is not a plugin. */
export function callbackOf(plugin: unknown): Callback | undefined {
  const callback = isObject(plugin) && typeof plugin !== 'function' ? plugin.apply : plugin
  return typeof callback === 'function' ? (callback as Callback) : undefined
}

export function resolveConfig({ Config }: Pick<Plugin.Base, 'Config'>, config: unknown): unknown {
  if (!Config) return config
  const result = Config['~standard'].validate(config)
  if ('then' in result) throw new TypeError('Async config validation is not supported')
  if (result.issues) throw new ValidationError(result.issues)
  return result.value
}

/** Runs a plugin and returns its effect. */
export function runPlugin(plugin: Plugin, ctx: Context, config: unknown): unknown {
  const callback = callbackOf(plugin) as Callback
  // Arrows, methods and async functions have no prototype, and a generator's has no constructor of its own.
  if (!callback.prototype || !Object.hasOwn(callback.prototype, 'constructor')) {
    return Reflect.apply(callback, plugin, [ctx, config])
  }
  // A class cannot be told from a `function`, but `new` runs both, and passes on what a function returns.
  const instance: Record<symbol, unknown> = Reflect.construct(callback, [ctx, config])
  const isEffect = typeof instance === 'function' || isThenable(instance)
  if (isEffect && !Object.prototype.isPrototypeOf.call(callback.prototype, instance)) return instance
  for (const [method, inject] of (instance[symbols.initHooks] ?? []) as Iterable<[Callback, Inject]>) {
    ctx.inject(inject, (inner) => Reflect.apply(method, trace(inner, instance), []))
  }
  const init = instance[symbols.init]
  return typeof init === 'function' ? init.call(instance) : undefined
}
