// A context is an ordinary object that inherits from its parent. The root inherits from one proxy, which turns the
// names that no context defines into services.
import type { EventOptions } from './bus.ts'
import type { Disposer } from './effect.ts'
import { EventsService, type EventArguments, type EventResult, type Events, type EventThis } from './events.ts'
import { Fiber } from './fiber.ts'
import { setIntercept } from './intercepts.ts'
import { Kernel, type KernelOptions } from './kernel.ts'
import { loggerOf, type LoggerService } from './logger.ts'
import type { ConfigArguments, Inject, Plugin } from './plugin.ts'
import { ReflectService, serviceProperties } from './reflect.ts'
import { RegistryService, type AwaitableFiber } from './registry.ts'
import * as symbols from './symbols.ts'
import { TimerService } from './timer.ts'
import type { Shadow } from './trace.ts'

/** The methods that a context forwards, by the property that they are forwarded to. */
const forwarded = {
  events: ['on', 'once', 'emit', 'parallel', 'serial', 'bail', 'waterfall'],
  reflect: ['get', 'set', 'provide', 'accessor', 'mixin'],
  registry: ['plugin', 'inject'],
  fiber: ['effect'],
  timer: ['setTimeout', 'setInterval', 'timeout', 'interval', 'throttle', 'debounce'],
} as const

/** The type of a service that has been declared on `Context`, or `Fallback` for any other name. */
export type ServiceOf<Name extends string, Fallback = unknown> = Name extends keyof Context ? Context[Name] : Fallback

/** Add your services by declaration merging. */
// eslint-disable-next-line @typescript-eslint/no-unsafe-declaration-merging -- the class installs what `forwarded` lists
export interface Context
  extends
    Pick<TimerService, (typeof forwarded.timer)[number]>,
    Pick<ReflectService, 'accessor' | 'mixin'>,
    Pick<Fiber, 'effect'> {
  [symbols.shadow]?: Shadow
  /** On a dispatch's `this`: decides, by their context, which listeners hear it. */
  [symbols.filter]?: (listener: Context) => boolean

  /** A service on offer, with no need to inject it. Unless `strict`, also one whose provider is still loading. */
  get<Name extends string>(name: Name, strict?: boolean): ServiceOf<Name> | undefined
  /** Replaces the value of a service that this fiber provides. Its consumers do not reload. */
  set<Name extends string>(name: Name, value: ServiceOf<Name> | undefined): void
  /** Offers a service while this fiber is active. The disposer resolves once its consumers have drained. */
  provide<Name extends string>(name: Name, value?: ServiceOf<Name>, check?: () => boolean): Disposer

  /** Mounts a plugin, which loads whenever the services that it injects are there. */
  plugin<P extends Plugin>(plugin: P, ...config: ConfigArguments<P>): AwaitableFiber
  inject(inject: Inject, apply: Plugin.Function<void>): AwaitableFiber

  /** Listens until this fiber unloads. `true` is short for `{ prepend: true }`. */
  on<K extends keyof Events>(name: K, listener: Events[K], options?: boolean | EventOptions): () => boolean
  once<K extends keyof Events>(name: K, listener: Events[K], options?: boolean | EventOptions): () => boolean
  /** Calls the listeners in order and waits for none. */
  emit<K extends keyof Events>(name: K, ...args: EventArguments<K>): void
  emit<K extends keyof Events>(self: EventThis<K>, name: K, ...args: EventArguments<K>): void
  /** Waits for all the listeners, then throws an AggregateError if any failed. */
  parallel<K extends keyof Events>(name: K, ...args: EventArguments<K>): Promise<void>
  parallel<K extends keyof Events>(self: EventThis<K>, name: K, ...args: EventArguments<K>): Promise<void>
  /** Awaits each listener in turn, until one returns something other than `undefined`, `null` or `false`. */
  serial<K extends keyof Events>(name: K, ...args: EventArguments<K>): Promise<Awaited<EventResult<K>> | undefined>
  serial<K extends keyof Events>(
    self: EventThis<K>,
    name: K,
    ...args: EventArguments<K>
  ): Promise<Awaited<EventResult<K>> | undefined>
  /** `serial` without waiting. */
  bail<K extends keyof Events>(name: K, ...args: EventArguments<K>): EventResult<K> | undefined
  bail<K extends keyof Events>(self: EventThis<K>, name: K, ...args: EventArguments<K>): EventResult<K> | undefined
  /** Each listener wraps the rest, which it runs by calling its last argument. The last argument here is innermost. */
  waterfall<K extends keyof Events>(name: K, ...args: EventArguments<K>): EventResult<K>
  waterfall<K extends keyof Events>(self: EventThis<K>, name: K, ...args: EventArguments<K>): EventResult<K>
}

// eslint-disable-next-line @typescript-eslint/no-unsafe-declaration-merging
export class Context {
  static readonly effect: typeof symbols.effect = symbols.effect
  static readonly filter: typeof symbols.filter = symbols.filter
  static readonly isolate: typeof symbols.isolate = symbols.isolate
  static readonly intercept: typeof symbols.intercept = symbols.intercept

  readonly [symbols.kernel]: Kernel
  /** The realm of each isolated name. */
  readonly [symbols.isolate]: Record<string, symbol> = Object.create(null);
  [symbols.intercept]: Record<string, unknown> = Object.create(null)
  readonly root: Context = this
  /** The fiber that owns whatever is registered through this context. */
  fiber: Fiber
  baseUrl: string | undefined = undefined

  constructor(options: KernelOptions = {}) {
    this[symbols.kernel] = new Kernel(options)
    this.fiber = new Fiber(this)
    Object.setPrototypeOf(this, new Proxy(Object.create(new.target.prototype), serviceProperties(this)))
  }

  static is(value: unknown): value is Context {
    return value instanceof Context
  }

  static {
    for (const [holder, methods] of Object.entries(forwarded)) {
      for (const method of methods) {
        function forward(this: Context, ...args: unknown[]): unknown {
          return Reflect.get(this, holder)[method](...args)
        }
        // Plugins take these off their context, as in `const { on } = ctx`.
        Object.defineProperty(this.prototype, method, {
          get(this: Context) {
            return forward.bind(this)
          },
          set(this: Context, value: unknown) {
            Object.defineProperty(this, method, { value, writable: true, configurable: true })
          },
          configurable: true,
        })
      }
    }
  }

  get events(): EventsService {
    return new EventsService(this)
  }

  get reflect(): ReflectService {
    return new ReflectService(this)
  }

  get registry(): RegistryService {
    return new RegistryService(this)
  }

  get timer(): TimerService {
    return new TimerService(this)
  }

  get logger(): LoggerService {
    return loggerOf(this)
  }

  get runtime(): Plugin.Runtime | null {
    return this.fiber.runtime
  }

  /** A child context with more properties, which its descendants inherit, those of mounted plugins included. */
  extend<Meta extends object = object>(meta?: Meta): this & Meta {
    return Object.create(this, Object.getOwnPropertyDescriptors(meta ?? {}))
  }

  /** A child context in which `name` belongs to a realm of its own. Contexts that pass the same label share one. */
  isolate(name: string, label: symbol = Symbol(name)): this {
    const realms: Record<string, symbol> = Object.create(this[symbols.isolate])
    realms[name] = label
    return this.extend({ [symbols.isolate]: realms })
  }

  /** A child context whose calls to the service `name` carry `config`. */
  intercept<Name extends string>(
    name: Name,
    config: ServiceOf<Name> extends { [symbols.config]: infer T } ? ([T] extends [never] ? unknown : T) : unknown,
  ): this {
    const child = this.extend()
    setIntercept(child, name, config)
    return child
  }

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `Context <${this.fiber.name}>`
  }
}
