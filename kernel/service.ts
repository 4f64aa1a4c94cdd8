import type { Context } from './context.ts'
import { interceptsOf } from './intercepts.ts'
import { realmOf } from './providers.ts'
import * as symbols from './symbols.ts'
import type { Callback } from './values.ts'

interface Hooks<T> {
  [symbols.invoke]?: Callback
  [symbols.check]?: () => boolean
  Config?: { merge?(...configs: unknown[]): T }
}

/**
 * A class that provides itself under a name. In a method reached through `ctx.<name>`, `this.ctx` is the caller's
 * context and `this` is a proxy: use `private` members, not `#private` ones, and methods, not arrow functions.
 * `T` is the type of its intercept config.
 */
export abstract class Service<T = never> {
  /** A method that runs after the constructor. It is an effect, and the service is offered once it has finished. */
  static readonly init: typeof symbols.init = symbols.init
  /** A method that says whether consumers may load. Call `ctx.reflect.notify([name])` when its answer changes. */
  static readonly check: typeof symbols.check = symbols.check
  /** A method that makes the service itself callable. */
  static readonly invoke: typeof symbols.invoke = symbols.invoke
  static readonly config: typeof symbols.config = symbols.config
  static readonly extend: typeof symbols.extend = symbols.extend
  static readonly tracker: typeof symbols.tracker = symbols.tracker
  static readonly resolveConfig: typeof symbols.resolveConfig = symbols.resolveConfig

  declare readonly [symbols.config]: T
  declare readonly name: string
  declare protected readonly ctx: Context

  /** `name` defaults to the class's static `provide`. */
  constructor(ctx: Context, name?: string) {
    name ??= (new.target as { provide?: string }).provide
    if (!name) throw new TypeError(`${new.target.name} needs a service name: call super(ctx, name)`)
    const hooks = this as Hooks<T>
    const self = hooks[symbols.invoke] ? (callable(new.target.prototype) as this) : this
    Object.defineProperties(self, {
      ctx: { value: ctx, writable: true, configurable: true },
      name: { value: name, writable: true, configurable: true, enumerable: true },
      [symbols.tracker]: { value: { property: 'ctx' } },
    })
    ctx.provide(name, self, hooks[symbols.check])
    return self
  }

  /** The caller's intercept configs merged, nearest last, between `base` and `head`. */
  [symbols.resolveConfig](base?: T, head?: T): T {
    const configs = [base, ...interceptsOf(this.ctx, this.name), head].filter((config) => config != null)
    const { Config } = this as Hooks<T>
    return Config?.merge ? Config.merge(...configs) : Object.assign({}, ...configs)
  }

  /** An event dispatched with a service as its `this` reaches only the listeners in that service's realm. */
  protected [symbols.filter](ctx: Context): boolean {
    return realmOf(ctx, this.name) === realmOf(this.ctx, this.name)
  }

  /** A variant of this service that shares its state and overrides some properties. */
  protected [symbols.extend](props: object = {}): this {
    const variant = ((this as Hooks<T>)[symbols.invoke] ? callable(this) : Object.create(this)) as this
    return Object.defineProperties(variant, {
      name: { value: this.name, writable: true, configurable: true },
      ...Object.getOwnPropertyDescriptors(props),
    })
  }
}

function callable(prototype: object): object {
  const self = (...args: unknown[]): unknown => Reflect.apply(Reflect.get(self, symbols.invoke), self, args)
  const { apply, bind, call } = Function.prototype
  // Its prototype is no longer Function's, so it needs its own copy of whichever of these the class does not define.
  for (const [key, value] of Object.entries({ apply, bind, call })) {
    if (!(key in prototype)) Object.defineProperty(self, key, { value, writable: true, configurable: true })
  }
  return Object.setPrototypeOf(self, prototype)
}
