// What a plugin written for DSH may name and Cordon does not have.
import type { Context } from '../../kernel/index.ts'
import { dshServices } from '../../sdk/dsh/services.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { catalogue } from '../wire/catalogue.ts'
import { own } from '../wire/signatures.ts'

export function isUnsupported(service: string): boolean {
  return dshServices.includes(service) && !own(catalogue.services, service)
}

/**
 * Any member of this is a function that fails with its name. A registration only warns: plugins make those as they
 * start, and the rest of the plugin may well work.
 */
export function unsupported(ctx: Context, name: string): object {
  function call(): () => void {
    const problem = `${name} is not supported by Cordon`
    if (!/\.(register\w*|handle|intercept)$/.test(name)) throw new HarnessError(problem, 'UNSUPPORTED')
    ctx.logger.warn(`${problem}, and does nothing`)
    return () => {}
  }
  return new Proxy(name.includes('.') ? () => {} : {}, {
    apply: call,
    get: (target, key) =>
      typeof key === 'symbol' || key in target || ['then', 'toJSON'].includes(key)
        ? Reflect.get(target, key)
        : unsupported(ctx, `${name}.${key}`),
  })
}
