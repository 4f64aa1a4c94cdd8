// Offers the plugin's services to other cells. For each, a small fiber here stands for all its users outside, so the
// kernel's own drain barrier makes the provider wait for them.
import { Context, Service, type Fiber } from '../../kernel/index.ts'
import type { Api } from '../../sdk/contracts/define.ts'
import { catalogue } from '../wire/catalogue.ts'
import type { AnyFunction } from '../wire/codec.ts'
import type { Control } from '../wire/control.ts'
import { noSuchMethod, served, type Served } from '../wire/peer.ts'
import { own } from '../wire/signatures.ts'
import { serveRemoteMethods } from './dsh/attach.ts'

export class ExportedServices {
  readonly #standIns = new Map<string, Fiber>()
  /** A caller is a fiber that owns whatever the service registers for one fiber in another cell. */
  readonly #serving = new Map<string, { ctx: Context; callers: Map<number, Fiber> }>()

  constructor(root: Context, host: Api<Control['mountHost']>) {
    root.on('internal/service', (name) => {
      const provider = root.reflect.providerOf(name)
      if (!provider || provider === root.fiber || this.#standIns.has(name)) return
      const standIn = root.inject([name], (ctx) => {
        // The name has since been taken over by a service from outside.
        if (ctx.fiber.bindings.get(name) === root.fiber) return undefined
        host.provide(name, methodsOf(Reflect.get(ctx, name)))
        serveRemoteMethods(ctx, Reflect.get(ctx, name))
        const callers = new Map<number, Fiber>()
        this.#serving.set(name, { ctx, callers })
        return async () => {
          await host.withdraw(name)
          this.#serving.delete(name)
          await Promise.all(Array.from(callers.values(), unload))
        }
      })
      this.#standIns.set(name, standIn)
    })
  }

  throwIfRefused(): void {
    for (const { error } of this.#standIns.values()) if (error) throw error
  }

  release(name: string, caller: number): void {
    const callers = this.#serving.get(name)?.callers
    const fiber = callers?.get(caller)
    if (!fiber) return
    // A fiber unloads a microtask later, but the caller's next call may be in this same batch of messages.
    const { effects, children, provisions } = fiber.lifecycle
    const waitsForNobody = children.size + provisions.size === 0
    for (const effect of waitsForNobody ? [...effects].reverse() : []) {
      Promise.try(() => effect.dispose()).catch((error: unknown) => fiber.ctx.logger.error(error))
    }
    void unload(fiber).then(() => callers!.delete(caller))
  }

  serve(name: string, method: string): Served {
    const serving = this.#serving.get(name)
    if (!serving) throw noSuchMethod(`${name}.${method}`)
    const { ctx, callers } = serving
    const contract = own(catalogue.services, name)
    if (contract) return served(contract, Reflect.get(ctx, name), method)
    return {
      signature: catalogue.control.custom.call,
      run(sent) {
        const [args, intercepts, id] = sent as [unknown[], unknown[], number]
        const service: Record<PropertyKey, AnyFunction> = Reflect.get(ctx, name)
        if (!(Service.tracker in service)) return service[method]!(...args)
        if (!callers.has(id)) callers.set(id, ctx.root.plugin(remoteCaller))
        const caller = intercepts.reduce<Context>(
          (outer, config) => outer.intercept(name, config),
          callers.get(id)!.ctx,
        )
        return caller.reflect.trace(service)[method]!(...args)
      },
    }
  }
}

const remoteCaller = { name: 'a caller in another cell', apply(): void {} }

/** Unlike `dispose`, it joins a teardown that is under way. */
function unload(fiber: Fiber): Promise<void> {
  void fiber.dispose()
  return fiber.lifecycle.idle()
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
