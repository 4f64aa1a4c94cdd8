// What a plugin written for DSH may name and Cordon does not have.
import { Context } from '../../kernel/index.ts'
import { dshServices } from '../../sdk/dsh/services.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { catalogue } from '../wire/catalogue.ts'
import { own } from '../wire/signatures.ts'

export function isUnsupported(service: string): boolean {
  return dshServices.includes(service) && !own(catalogue.services, service)
}

const skippables = new WeakSet<object>()

/** Marks the failure of something that no plugin can have. An effect that fails with it is left out. */
export function skippable(error: Error): Error {
  skippables.add(error)
  return error
}

export function notSupported(name: string): Error {
  return skippable(new HarnessError(`${name} is not supported by Cordon`, 'UNSUPPORTED'))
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
      this.logger.warn(`Skipped a part of the plugin: ${(error as Error).message}`)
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

/**
 * Any member of this is a function that fails with its name. A registration only warns: plugins make those as they
 * start, and the rest of the plugin may well work.
 */
export function unsupported(ctx: Context, name: string): object {
  function call(): () => void {
    const error = notSupported(name)
    if (!/\.(register\w*|handle|intercept)$/.test(name)) throw error
    ctx.logger.warn(`${error.message}, and does nothing`)
    return () => {}
  }
  return new Proxy(name.includes('.') ? () => {} : {}, {
    apply: call,
    get(target, key) {
      if (key === Symbol.iterator && name.includes('.')) return call
      const isOwn = typeof key === 'symbol' || key in target || ['then', 'toJSON'].includes(key)
      return isOwn ? Reflect.get(target, key) : unsupported(ctx, `${name}.${key}`)
    },
  })
}
