// A caller never holds a service itself, but a proxy of it whose `ctx` is the caller's context. Methods run with that
// proxy as `this`, so what they register belongs to the caller, even after an `await`. Everything else, writes
// included, goes to the one real service. JavaScript keeps `#private` members from proxies, so a service cannot use them.
import type { Context } from './context.ts'
import type { Fiber } from './fiber.ts'
import * as symbols from './symbols.ts'
import { isObject, type Callback } from './values.ts'

/** Under `Service.tracker`, it makes any object traceable. */
export interface Tracker {
  /** The property that holds the context. */
  property?: string
}

/** Marks a caller's context as lent to a service, which must still reach the services that it injected itself. */
export interface Shadow {
  origin: Context
  caller: Fiber
}

type Traceable = Record<PropertyKey, unknown> & { [symbols.tracker]: Tracker }

const views = new WeakMap<Context, WeakMap<object, object>>()

export function isTraceable(value: unknown): value is Traceable {
  return isObject(value) && value[symbols.tracker] !== undefined
}

/** A service as `ctx` sees it: the same proxy each time. Any other value is returned as it is. */
export function trace<T>(ctx: Context, value: T): T {
  if (!isTraceable(value)) return value
  const caller: Context = Object.hasOwn(ctx, symbols.shadow) ? Object.getPrototypeOf(ctx) : ctx
  const service = (value[symbols.original] ?? value) as Traceable
  let known = views.get(caller)
  if (!known) views.set(caller, (known = new WeakMap()))
  let view = known.get(service)
  if (!view) known.set(service, (view = createView(caller, service)))
  return view as T
}

function createView(caller: Context, service: Traceable): object {
  const { property } = service[symbols.tracker]
  let lent: Context | undefined
  const lend = (origin: unknown): Context =>
    origin ? caller.extend({ [symbols.shadow]: { origin, caller: caller.fiber } }) : caller
  const view: object = new Proxy(service, {
    get(target, key, receiver) {
      if (key === property) return (lent ??= lend(target[key]))
      if (key === symbols.original) return receiver === view ? target : undefined
      return trace(caller, Reflect.get(target, key, receiver))
    },
    set: (target, key, value, receiver) => key !== property && Reflect.set(target, key, value, receiver),
    apply(target, thisArg, args) {
      const invoke = target[symbols.invoke] as Callback | undefined
      return invoke ? Reflect.apply(invoke, view, args) : Reflect.apply(target as unknown as Callback, thisArg, args)
    },
  })
  return view
}
