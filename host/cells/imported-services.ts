// The services that one mounting uses. Being offered a service grants nothing: each call is checked on its own.
import { catalogue } from '../../isolates/wire/catalogue.ts'
import type { Control, Offer } from '../../isolates/wire/control.ts'
import { wireError } from '../../isolates/wire/errors.ts'
import { noSuchMethod, type Served } from '../../isolates/wire/peer.ts'
import { own } from '../../isolates/wire/signatures.ts'
import { FiberState, type Context } from '../../kernel/index.ts'
import type { Capability } from '../../policies/index.ts'
import type { Api } from '../../sdk/contracts/define.ts'
import type { Authority } from '../authority.ts'
import { scopeOf } from '../services/caller.ts'
import { customService, isServiceName, type CustomService } from './provided-services.ts'

const maxWatched = 1000

type Instance = Record<string, unknown> & Partial<CustomService>

export class ImportedServices {
  readonly #ctx: Context
  readonly #authority: Authority
  readonly #guest: Api<Control['mount']>
  readonly #watched = new Set<string>()
  /** Services that were asked for at run time, until the cell's users of them have finished. */
  readonly #held = new Map<string, Instance>()

  constructor(ctx: Context, authority: Authority, guest: Api<Control['mount']>) {
    this.#ctx = ctx
    this.#authority = authority
    this.#guest = guest
  }

  /** The service as `caller` sees it. */
  get(caller: Context, name: string): Instance {
    const service = this.#find(name)
    if (!service) throw wireError('UNAVAILABLE', `Nothing provides the service ${name} now`)
    return caller.reflect.trace(service)
  }

  offerOf(name: string): Offer | undefined {
    const service = this.#find(name)
    const contract = own(catalogue.services, name)
    if (!service || !(contract || service[customService])) return undefined
    const wanted: Capability[] = contract
      ? Object.entries(contract).map(([method, { permission }]) => ({
          kind: 'method',
          service: name,
          method,
          permission,
        }))
      : [{ kind: 'service', name }]
    if (wanted.some((capability) => this.#authority.decide(capability).effect !== 'deny')) {
      return { name, methods: service[customService]?.methods }
    }
    return { name, denial: this.#authority.refuse(wanted[0]!, scopeOf(this.#ctx)?.id).message }
  }

  watch(name: string): Offer | undefined {
    if (this.#watched.size >= maxWatched) throw wireError('TOO_LARGE', `A plugin may ask for ${maxWatched} services`)
    const { fiber } = this.#ctx
    const offer = this.offerOf(name)
    const isNew = isServiceName(name) && !(name in fiber.inject) && !this.#watched.has(name)
    if (!isNew || fiber.state === FiberState.UNLOADING) return offer
    this.#watched.add(name)
    // A plugin that was refused must not be able to hold up the provider either.
    if (offer?.denial !== undefined) return offer
    this.#ctx.inject([name], (user) => {
      const isOwn = user.fiber.bindings.get(name) === fiber
      const current = isOwn ? undefined : this.offerOf(name)
      if (current) this.#guest.offer(current)
      if (!current || current.denial !== undefined) return undefined
      this.#held.set(name, Reflect.get(user, name))
      return async () => {
        // If the cell has died, its users have finished too.
        await this.#guest.withdraw(name).catch(() => {})
        this.#held.delete(name)
      }
    })
    return offer
  }

  serveCustom(ctx: Context, name: string, method: string): Served {
    const service = this.#find(name)?.[customService]
    if (!service) throw noSuchMethod(`${name}.${method}`)
    const capability = { kind: 'service', name } as const
    return {
      signature: catalogue.control.custom.call,
      run: async ([args, intercepts]) => {
        await this.#authority.obtain(capability, { sessionId: scopeOf(ctx)?.id })
        if (!service.methods.includes(method)) throw noSuchMethod(`${name}.${method}`)
        return service.call(method, args as unknown[], [...ctx.reflect.intercepts(name), ...(intercepts as unknown[])])
      },
    }
  }

  #find(name: string): Instance | undefined {
    if (!isServiceName(name)) return undefined
    const ctx = this.#ctx
    return this.#held.get(name) ?? ((name in ctx.fiber.inject ? Reflect.get(ctx, name) : ctx.get(name)) as Instance)
  }
}
