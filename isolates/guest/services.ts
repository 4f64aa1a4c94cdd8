// Other cells' and the supervisor's services, as local ones. Each is provided in this kernel while it is on offer outside.
import { Context, Inject, Service, type Disposer, type Fiber, type Plugin } from '../../kernel/index.ts'
import type { Api, Off } from '../../sdk/contracts/define.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { catalogue } from '../wire/catalogue.ts'
import type { AnyFunction } from '../wire/codec.ts'
import type { Control, Offer } from '../wire/control.ts'
import type { Peer } from '../wire/peer.ts'
import { own } from '../wire/signatures.ts'
import { Callers } from './callers.ts'
import { dshLibrary, isLocal, type LocalService } from './dsh/load.ts'
import { facades } from './facades/index.ts'
import { owned, scopeOf } from './objects.ts'
import { isUnsupported, standIn, unsupported } from './unsupported.ts'

type Methods = Record<string, AnyFunction>

export class RemoteServices {
  readonly #root: Context
  readonly #peer: Peer
  readonly #host: Api<Control['mountHost']>
  readonly #callers: Callers
  readonly #watched = new Set<string>()
  readonly #denials = new Map<string, Offer>()
  readonly #provided = new Map<string, Disposer>()

  constructor(root: Context, peer: Peer, host: Api<Control['mountHost']>) {
    this.#root = root
    this.#peer = peer
    this.#host = host
    this.#callers = new Callers(host)
  }

  demand(name: string, how: 'get' | 'inject', ctx: Context): void {
    // A realm that the plugin made is its own business.
    if (ctx[Context.isolate][name]) return
    if (!this.#watched.has(name)) {
      this.#watched.add(name)
      const offer = this.#host.watch(name)
      if (offer) this.offer(offer)
      else if (isLocal(name) && !this.#root.reflect.providerOf(name)) this.#provideLocal(name)
    }
    // An optional request that was refused finds nothing. One that cannot be done without is told why, when it calls.
    const denied = how === 'inject' && this.#denials.get(name)
    if (denied) this.#provide(denied)
  }

  /** The supervisor does not wait for a service of DSH's that Cordon lacks, and neither must the plugin. */
  standInFor({ inject }: Pick<Plugin, 'inject'>): void {
    const root = this.#root
    for (const name of Object.keys(Inject.resolve(inject)).filter(isUnsupported)) {
      this.demand(name, 'inject', root)
      if (!root.reflect.providerOf(name)) root.provide(name, standIn(name))
    }
  }

  /** A child that asks only for what Cordon lacks is an optional part, and stays out. Any other has more to do. */
  standInForChild({ uid, inject }: Fiber): void {
    const names = Object.keys(inject)
    if (uid !== null && !names.every(isUnsupported)) this.standInFor({ inject: names })
  }

  offer(offer: Offer): void {
    this.#watched.add(offer.name)
    if (offer.denial === undefined) this.#provide(offer)
    else this.#denials.set(offer.name, offer)
  }

  async withdraw(name: string): Promise<void> {
    const dispose = this.#provided.get(name)
    this.#provided.delete(name)
    this.#denials.delete(name)
    await dispose?.()
  }

  #provideLocal(name: LocalService): void {
    const root = this.#root
    const service = { ...dshLibrary()[name](root), [Service.tracker]: { property: 'ctx' }, ctx: root }
    root.provide(name, Object.setPrototypeOf(service, unsupported(name)))
  }

  #provide(offer: Offer): void {
    const { name } = offer
    if (this.#provided.has(name) || this.#root.reflect.providerOf(name)) return
    const root = this.#root
    const remotes = new WeakMap<Context, Methods>()
    const remoteFor = (ctx: Context): Methods => {
      if (!remotes.has(ctx)) remotes.set(ctx, this.#remote(offer, ctx))
      return remotes.get(ctx)!
    }
    const facade = own(facades, name)
    const service: Record<PropertyKey, unknown> = { [Service.tracker]: { property: 'ctx' }, ctx: root }
    for (const method of Object.keys({ ...remoteFor(root), ...facade })) {
      const member = own(facade, method) as AnyFunction | { get: AnyFunction } | undefined
      const adapt = typeof member === 'object' ? member.get : member
      const run = function (this: { ctx?: Context } | undefined, ...args: unknown[]): unknown {
        const ctx = this?.ctx ?? root
        return adapt ? adapt.call({ ctx }, remoteFor(ctx), ...args) : remoteFor(ctx)[method]!(...args)
      }
      if (typeof member === 'object') Object.defineProperty(service, method, { get: run, enumerable: true })
      else service[method] = run
    }
    const isOpaque = offer.denial !== undefined && !own(catalogue.services, name)
    this.#provided.set(name, root.provide(name, isOpaque ? refusing(offer.denial!) : service))
  }

  /** The service's methods as they cross the wire, on behalf of one context. */
  #remote({ name, methods = [] }: Offer, ctx: Context): Methods {
    const scope = scopeOf(ctx)
    const remote: Methods = {}
    for (const method of methods) {
      const call = catalogue.control.custom.call
      remote[method] = (...args) =>
        this.#peer.call({ to: name, method, scope }, call, [
          withoutTrailingUndefined(args),
          ctx.reflect.intercepts(name),
          this.#callers.numberOf(ctx, name),
        ])
    }
    for (const [method, signature] of Object.entries(own(catalogue.services, name) ?? {})) {
      const call: AnyFunction = (...args) => this.#peer.call({ to: name, method, scope }, signature, args)
      const register: AnyFunction = (...args) => owned(ctx, () => call(...args) as Off, `${name}.${method}()`)
      remote[method] = signature.mode === 'register' ? register : call
    }
    return remote
  }
}

/** In a list, JSON would turn them into nulls. */
function withoutTrailingUndefined(args: unknown[]): unknown[] {
  return args.slice(0, args.findLastIndex((arg) => arg !== undefined) + 1)
}

/** Stands in for a service whose very methods the plugin may not know. */
function refusing(denial: string): object {
  const refuse = (): never => {
    throw new HarnessError(denial, 'PERMISSION_DENIED')
  }
  return new Proxy({}, { get: (_target, key) => (typeof key === 'string' && key !== 'then' ? refuse : undefined) })
}
