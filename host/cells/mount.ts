// One mounting of a cell's plugin, as the supervisor holds it. Everything that the cell asks for arrives in `serve`, and
// whatever it registers belongs to this mounting's fiber, so ending the fiber cleans up after any cell.
import { catalogue } from '../../isolates/wire/catalogue.ts'
import type { AnyFunction } from '../../isolates/wire/codec.ts'
import type { Control, FiberReport, MountSpec } from '../../isolates/wire/control.ts'
import { noSuchMethod, served, type Peer, type Served } from '../../isolates/wire/peer.ts'
import { own, type MethodSignature } from '../../isolates/wire/signatures.ts'
import type { Context } from '../../kernel/index.ts'
import type { Api } from '../../sdk/contracts/define.ts'
import type { Authority } from '../authority.ts'
import { ConfigKeyError, rowOf } from '../loader/index.ts'
import { origins, scopeOf, withCaller, withScope, type Scope } from '../services/caller.ts'
import type { Cell } from './cell.ts'
import { customEvents } from './custom-events.ts'
import { MountEvents } from './events.ts'
import { ImportedServices } from './imported-services.ts'
import { HeldObjects } from './objects.ts'
import { ProvidedServices } from './provided-services.ts'

export class Mount {
  readonly cell: Cell
  readonly #ctx: Context
  readonly #authority: Authority
  readonly #channel: { peer: Peer; close(): void }
  readonly #guest: Api<Control['mount']>
  readonly #objects: HeldObjects
  readonly #imported: ImportedServices
  readonly #provided: ProvidedServices
  readonly #events: MountEvents
  readonly #scoped = new WeakMap<Scope, Context>()

  /** `provides` are the reserved services that a built-in's manifest names. */
  constructor(fiberContext: Context, cell: Cell, provides: readonly string[]) {
    const { authority } = cell.owner
    const ctx = withCaller(fiberContext, authority)
    this.cell = cell
    this.#ctx = ctx
    this.#authority = authority
    this.#objects = new HeldObjects(ctx, (id) => this.#guest.revoke(id))
    this.#channel = cell.open({ objects: this.#objects, serve: (...address) => this.#serve(...address) })
    this.#guest = this.#channel.peer.remote<Control['mount']>('mount', catalogue.control.mount)
    this.#provided = new ProvidedServices(ctx, cell, this.#channel.peer, provides)
    this.#imported = new ImportedServices(ctx, cell, this.#guest, this.#provided)
    this.#events = new MountEvents(cell, this.#guest)
  }

  async start(config: unknown, baseUrl: string | undefined): Promise<void> {
    const offers = Object.keys(this.#ctx.fiber.inject).flatMap((name) => this.#imported.offerOf(name) ?? [])
    // DSH ignores a key that a schema lacks, so packages ship them, and the user could not correct that.
    const isLenient = rowOf(this.#ctx)?.setBy.config?.layer.owner !== undefined
    const { kind, name } = this.#authority.principal
    // Half a guard would let calls through. In a dry run every plugin has a guard's grants.
    const isNeededWhole = rowOf(this.#ctx)?.required || (this.#authority.isGuard && !this.#ctx.get('pluginObserver'))
    const mayStartInPart = kind === 'plugin' && !isNeededWhole
    const sharesEvents = this.#authority.may('services:own')
    const spec: MountSpec = { config, offers, baseUrl, isLenient, mayStartInPart, sharesEvents }
    if (kind !== 'builtin') spec.author = name
    const { unknownKey } = await this.#within('loadDeadlineMs', 'start', this.#guest.start(spec))
    if (unknownKey?.length) throw new ConfigKeyError(unknownKey[0]!, unknownKey.slice(1))
  }

  async stop(): Promise<void> {
    // A cell that fails here is dead or has been killed, and that has been reported.
    await this.#within('disposeDeadlineMs', 'stop', this.#guest.stop()).catch(() => {})
    this.#channel.close()
    this.#objects.clear()
    this.#imported.close()
  }

  inspect(): Promise<FiberReport[]> {
    return this.#guest.inspect()
  }

  #within<T>(limit: 'loadDeadlineMs' | 'disposeDeadlineMs', verb: string, work: Promise<T>): Promise<T> {
    const ms = this.#authority.limits[limit]
    const late = (): void => this.cell.kill(`it did not ${verb} within the limit ${limit} (${ms})`)
    return work.finally(this.cell.runner.deadline(ms, late))
  }

  #serve(target: string, method: string, scope: number | undefined): Served {
    const ctx = scope === undefined ? this.#ctx : this.#scopedTo(this.#objects.get(scope, 'Agent').session)
    if (target === 'mountHost') return served(catalogue.control.mountHost, this.#host(ctx), method)
    if (target === 'on') return this.#events.serveListening(ctx, method)
    if (target === 'dispatch') return this.#events.serveDispatch(ctx, method)
    if (target.startsWith('#')) return this.#serveObject(Number(target.slice(1)), method)
    const signature = own(own(catalogue.services, target), method)
    if (!signature) return this.#imported.serveCustom(ctx, target, method)
    return this.#checked(ctx, target, method, signature, (caller, args) =>
      (this.#imported.get(caller, target)[method] as AnyFunction)(...args),
    )
  }

  #serveObject(id: number, method: string): Served {
    const { kind, view, session } = this.#objects.get(id)
    const signature = own(catalogue.objects[kind]!.methods, method)
    if (!signature) throw noSuchMethod(`${kind}.${method}`)
    const members = view as Record<string, AnyFunction>
    return this.#checked(this.#scopedTo(session), kind.toLowerCase(), method, signature, (_caller, args) =>
      signature.mode === 'property' ? members[method] : members[method]!(...args),
    )
  }

  /** The one check of every method in a contract: the plugin's own grant, then that of whoever it is working for. */
  #checked(
    ctx: Context,
    service: string,
    method: string,
    signature: MethodSignature,
    invoke: (caller: Context, args: unknown[]) => unknown,
  ): Served {
    const { permission, mode } = signature
    const capability = { kind: 'method', service, method, permission } as const
    const canWait = mode === 'async' || mode === 'stream'
    const mustAsk = canWait && this.#authority.decide(capability).effect === 'ask'
    if (!mustAsk) this.#authority.demand(capability, scopeOf(ctx)?.id)
    const run: Served['run'] = (args, signal) => {
      const origin = signal && origins.get(signal)
      if (actingPermissions.includes(permission)) origin?.originator.require(permission, `call ${service}.${method}`)
      const caller = canWait && origin?.session && !scopeOf(ctx) ? this.#scopedTo(origin.session) : ctx
      if (!mustAsk) return invoke(caller, args)
      const occasion = { sessionId: scopeOf(caller)?.id, signal }
      return this.#authority.obtain(capability, occasion).then(() => invoke(caller, args))
    }
    return { signature, run }
  }

  #scopedTo(session: Scope): Context {
    if (!this.#scoped.has(session)) this.#scoped.set(session, withScope(this.#ctx, session))
    return this.#scoped.get(session)!
  }

  #host(ctx: Context): Api<Control['mountHost']> {
    return {
      watch: (name) => this.#imported.watch(name),
      provide: (name, methods) => this.#provided.provide(name, methods),
      withdraw: (name) => this.#provided.withdraw(name),
      fail: (message) => void ctx.fiber.fail(new Error(message)),
      release: (name, fiber) => this.#imported.release(name, fiber),
      ...customEvents(ctx, this.#authority),
    }
  }
}

/** What a tool does to the world on its caller's behalf. */
const actingPermissions: readonly string[] = ['shell', 'workspace:read', 'workspace:write']
