// The services that one mounting uses. Being offered a service grants nothing: each call is checked on its own.
// For each service that the cell asks for as it runs, a child fiber here stands for the cell's users of it. That fiber
// holds the provider for exactly as long as the cell has the service, so the kernel's drain barrier reaches into cells.
import { catalogue } from '../../isolates/wire/catalogue.ts'
import type { Control, Offer } from '../../isolates/wire/control.ts'
import { wireError } from '../../isolates/wire/errors.ts'
import { noSuchMethod, type Served } from '../../isolates/wire/peer.ts'
import { own } from '../../isolates/wire/signatures.ts'
import { FiberState, type Context } from '../../kernel/index.ts'
import type { Capability } from '../../policies/index.ts'
import { fixedLimits } from '../../sdk/limits.ts'
import type { Api } from '../../sdk/contracts/define.ts'
import { scopeOf } from '../services/caller.ts'
import type { Cell } from './cell.ts'
import { customService, isServiceName, type CustomService, type ProvidedServices } from './provided-services.ts'

const { servicesUsed: maxWatched, serviceCallers: maxCallers } = fixedLimits

type Instance = Record<string, unknown> & Partial<CustomService>

/** One fiber of the cell, as the provider of a service without a contract knows it. */
interface Caller {
  name: string
  id: number
  service: CustomService[typeof customService]
}

let lastCallerId = 0

export class ImportedServices {
  readonly #ctx: Context
  readonly #cell: Cell
  readonly #guest: Api<Control['mount']>
  readonly #provided: ProvidedServices
  readonly #watched = new Set<string>()
  /** Services that were asked for at run time, until the cell's users of them have finished. */
  readonly #held = new Map<string, Instance>()
  /** By the cell's number for a fiber, and the service. Number 0 is the mounting as a whole. */
  readonly #callers = new Map<string, Caller>()
  readonly #closed = Promise.withResolvers<void>()

  constructor(ctx: Context, cell: Cell, guest: Api<Control['mount']>, provided: ProvidedServices) {
    this.#ctx = ctx
    this.#cell = cell
    this.#guest = guest
    this.#provided = provided
  }

  /** The service as `caller` sees it. */
  get(caller: Context, name: string): Instance {
    const service = this.#find(name)
    if (!service) throw wireError('UNAVAILABLE', `Nothing provides the service ${name} now`)
    return caller.reflect.trace(service)
  }

  offerOf(name: string): Offer | undefined {
    const { authority } = this.#cell.owner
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
    if (wanted.some((capability) => authority.decide(capability).effect !== 'deny')) {
      return { name, methods: service[customService]?.methods }
    }
    return { name, denial: authority.refuse(wanted[0]!, scopeOf(this.#ctx)?.id).message }
  }

  watch(name: string): Offer | undefined {
    if (this.#watched.size >= maxWatched) throw wireError('TOO_LARGE', `A plugin may ask for ${maxWatched} services`)
    const ctx = this.#ctx
    const { fiber } = ctx
    const offer = ctx.reflect.providerOf(name) === fiber ? undefined : this.offerOf(name)
    const isNew = isServiceName(name) && !(name in fiber.inject) && !this.#watched.has(name)
    if (!isNew || fiber.state === FiberState.UNLOADING) return offer
    this.#watched.add(name)
    // A plugin that was refused must not be able to hold up the provider either.
    if (offer?.denial !== undefined) return offer
    const user = ctx.inject([name], (inner) => this.#pass(inner, name))
    // The cell has the service from this answer on, even if the provider leaves before the fiber above has run.
    if (offer && user.state === FiberState.LOADING) this.#hold(user.ctx, name)
    // Unlike other children it goes last, since the plugin's disposers may still use the service.
    ctx.effect(() => [user.dispose, () => this.#closed.promise], `cell's use of ${name}`)
    return offer
  }

  serveCustom(ctx: Context, name: string, method: string): Served {
    const { authority } = this.#cell.owner
    const service = this.#find(name)?.[customService]
    if (!service) throw noSuchMethod(`${name}.${method}`)
    const capability = { kind: 'service', name } as const
    return {
      signature: catalogue.control.custom.call,
      run: async ([args, inner, fiber]) => {
        // Without a wait, the call stays ahead of the release of its caller.
        if (!authority.allows(capability)) await authority.obtain(capability, { sessionId: scopeOf(ctx)?.id })
        if (!service.methods.includes(method)) throw noSuchMethod(`${name}.${method}`)
        const intercepts = [...ctx.reflect.intercepts(name), ...(inner as unknown[])]
        return service.call(method, args as unknown[], intercepts, this.#callerId(name, fiber as number, service))
      },
    }
  }

  /** A fiber in the cell has unloaded, and so does whatever its calls registered in the provider's cell. */
  release(name: string, fiber: number): void {
    this.#release(`${fiber} ${name}`)
  }

  /** The cell's side has stopped. */
  close(): void {
    for (const key of this.#callers.keys()) this.#release(key)
    this.#closed.resolve()
  }

  /** Loads for as long as the cell's waiting fibers do, so that whoever waits for the tree to settle waits for them. */
  async #pass(user: Context, name: string): Promise<void> {
    const { fiber } = this.#ctx
    const isUnwanted = user.fiber.bindings.get(name) === fiber || fiber.lifecycle.doomed
    const offer = isUnwanted ? undefined : this.offerOf(name)
    if (!offer) return
    if (offer.denial === undefined) this.#hold(user, name)
    const { promise, resolve } = Promise.withResolvers<void>()
    // Those fibers may be waiting for the provider's own teardown, which waits for this load.
    const stopListening = user.on('internal/service', (changed) => void (changed === name && resolve()))
    this.#guest.offer(offer).then(resolve, () => resolve())
    await promise
    stopListening()
  }

  #hold(user: Context, name: string): void {
    if (this.#held.has(name)) return
    this.#held.set(name, Reflect.get(user, name))
    user.effect(() => async () => {
      await this.#withdraw(name)
      this.#held.delete(name)
      for (const [key, caller] of this.#callers) if (caller.name === name) this.#release(key)
    })
  }

  async #withdraw(name: string): Promise<void> {
    const { disposeDeadlineMs } = this.#cell.owner.authority.limits
    const reason = `it did not let go of ${name} within the limit disposeDeadlineMs (${disposeDeadlineMs})`
    let wasDraining = false
    const timer = setInterval(() => {
      // A cell that waits for its own consumers is not the one who is late, and gets its full time after them.
      if (!wasDraining && !this.#provided.isDraining) this.#cell.kill(reason)
      wasDraining = this.#provided.isDraining
    }, disposeDeadlineMs)
    // If the cell has died, its users have finished too.
    await this.#guest.withdraw(name).catch(() => {})
    clearInterval(timer)
  }

  #callerId(name: string, fiber: number, service: Caller['service']): number {
    const isKnown = this.#callers.has(`${fiber} ${name}`)
    const key = `${isKnown || this.#callers.size < maxCallers ? fiber : 0} ${name}`
    if (this.#callers.get(key)?.service !== service) {
      this.#release(key)
      this.#callers.set(key, { name, service, id: ++lastCallerId })
    }
    return this.#callers.get(key)!.id
  }

  #release(key: string): void {
    const caller = this.#callers.get(key)
    this.#callers.delete(key)
    caller?.service.release(caller.id)
  }

  #find(name: string): Instance | undefined {
    if (!isServiceName(name)) return undefined
    const ctx = this.#ctx
    return this.#held.get(name) ?? ((name in ctx.fiber.inject ? Reflect.get(ctx, name) : ctx.get(name)) as Instance)
  }
}
