// What a plugin written for DSH may name and Cordon does not have.
import { Context, type Plugin } from '../../kernel/index.ts'
import { dshServices } from '../../sdk/dsh/services.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { catalogue } from '../wire/catalogue.ts'
import { own } from '../wire/signatures.ts'
import { isLocal } from './dsh/load.ts'

export function isUnsupported(service: string): boolean {
  return dshServices.includes(service) && !own(catalogue.services, service) && !isLocal(service)
}

const skippables = new WeakSet<object>()

/** The failure of something that no plugin can have. An effect that fails with it is left out. */
export function notSupported(name: string): Error {
  const error = new HarnessError(`${name} is not supported by Cordon`, 'UNSUPPORTED')
  skippables.add(error)
  return error
}

/** The permission sheet repeats this line. */
export function warnOfSkip({ logger }: Context, error: unknown): void {
  logger.warn(`Skipped a part of the plugin: ${(error as Error).message}`)
}

/** Methods that fail with their names. */
export function failing<Name extends string>(service: string, ...methods: Name[]): Record<Name, () => never> {
  const fail = (method: string) => (): never => {
    throw notSupported(`${service}.${method}`)
  }
  return Object.fromEntries(methods.map((method) => [method, fail(method)])) as Record<Name, () => never>
}

/** Plugins set up each of their parts in an effect. One that cannot work here must not take the others with it. */
export function skipImpossibleEffects(root: Context): void {
  function effect(this: Context, ...args: Parameters<Context['effect']>): unknown {
    try {
      return this.fiber.effect(...args)
    } catch (error) {
      if (!skippables.has(error as object)) throw error
      warnOfSkip(this, error)
      return () => {}
    }
  }
  Object.defineProperty(root, 'effect', {
    ...Object.getOwnPropertyDescriptor(Context.prototype, 'effect'),
    get(this: Context) {
      return effect.bind(this)
    },
  })
}

/** Likewise, what a plugin has set up stays when its `apply` comes to something that it cannot have. */
export function keepingWhatStarted(plugin: Plugin): Plugin {
  if (typeof plugin === 'function') return plugin
  const { apply: start } = plugin
  function apply(ctx: Context, config: never): unknown {
    function stop(error: unknown): void {
      if (!skippables.has(error as object)) throw error
      ctx.logger.warn(`Skipped the rest of the plugin's start: ${(error as Error).message}`)
    }
    try {
      const outcome = start.call(plugin, ctx, config)
      return outcome instanceof Promise ? outcome.catch(stop) : outcome
    } catch (error) {
      return stop(error)
    }
  }
  return Object.create(plugin, { apply: { value: apply } })
}

/** Any member of this is a function that fails with its name. */
export function unsupported(name: string): object {
  function call(): never {
    throw notSupported(name)
  }
  return new Proxy(name.includes('.') ? () => {} : {}, {
    apply: call,
    get(target, key) {
      if (key === Symbol.iterator && name.includes('.')) return call
      const isOwn = typeof key === 'symbol' || key in target || ['then', 'toJSON'].includes(key)
      return isOwn ? Reflect.get(target, key) : unsupported(`${name}.${key}`)
    },
  })
}

/** For a plugin that cannot start without the service. No goal can be made, so none is found. */
export function standIn(service: string): object {
  return Object.setPrototypeOf(service === 'goals' ? { get: () => undefined } : {}, unsupported(service))
}
