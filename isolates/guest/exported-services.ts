// Offers the plugin's services to other cells. For each, a small fiber here stands for all its users outside, so the
// kernel's own drain barrier makes the provider wait for them.
import { Context, Service, type Fiber } from '../../kernel/index.ts'
import type { Api } from '../../sdk/contracts/define.ts'
import { catalogue } from '../wire/catalogue.ts'
import type { AnyFunction } from '../wire/codec.ts'
import type { Control } from '../wire/control.ts'
import { noSuchMethod, served, type Served } from '../wire/peer.ts'
import { own } from '../wire/signatures.ts'

export class ExportedServices {
  readonly #standIns = new Map<string, Fiber>()
  readonly #serving = new Map<string, Context>()

  constructor(root: Context, host: Api<Control['mountHost']>) {
    root.on('internal/service', (name) => {
      const provider = root.reflect.providerOf(name)
      if (!provider || provider === root.fiber || this.#standIns.has(name)) return
      const standIn = root.inject([name], (ctx) => {
        // The name has since been taken over by a service from outside.
        if (ctx.fiber.bindings.get(name) === root.fiber) return undefined
        host.provide(name, methodsOf(Reflect.get(ctx, name)))
        this.#serving.set(name, ctx)
        return async () => {
          await host.withdraw(name)
          this.#serving.delete(name)
        }
      })
      this.#standIns.set(name, standIn)
    })
  }

  throwIfRefused(): void {
    for (const { error } of this.#standIns.values()) if (error) throw error
  }

  serve(name: string, method: string): Served {
    const ctx = this.#serving.get(name)
    if (!ctx) throw noSuchMethod(`${name}.${method}`)
    const contract = own(catalogue.services, name)
    if (contract) return served(contract, Reflect.get(ctx, name), method)
    return {
      signature: catalogue.control.custom.call,
      run([args, intercepts]) {
        const caller = (intercepts as unknown[]).reduce<Context>((outer, config) => outer.intercept(name, config), ctx)
        return (Reflect.get(caller, name) as Record<string, AnyFunction>)[method]!(...(args as unknown[]))
      },
    }
  }
}

/** A name that starts with an underscore is private by convention, and stays in its cell. */
function methodsOf(service: unknown): string[] {
  const names = new Set<string>()
  const bases: unknown[] = [null, Object.prototype, Function.prototype, Service.prototype]
  for (let layer = Object(service); !bases.includes(layer); layer = Object.getPrototypeOf(layer)) {
    for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(layer))) {
      if (typeof value === 'function' && name !== 'constructor' && name !== 'then' && !name.startsWith('_'))
        names.add(name)
    }
  }
  return [...names]
}
