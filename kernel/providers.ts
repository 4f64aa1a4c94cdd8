// Invariant: a name has at most one provision in each realm. A provision is offered while it holds its slot and its
// fiber is active; once withdrawn it never returns, so a provision's identity is its consumers' epoch.
import type { Context } from './context.ts'
import type { Kernel } from './kernel.ts'
import type { Lifecycle } from './lifecycle.ts'
import { FiberState } from './states.ts'
import * as symbols from './symbols.ts'
import { trace } from './trace.ts'
import { contain } from './values.ts'

type Realm = symbol | undefined

export interface Provision {
  readonly name: string
  readonly realm: Realm
  readonly owner: Lifecycle
  readonly check: (() => boolean) | undefined
  value: unknown
  /** The fibers that are committed to it, until their teardown has finished. */
  readonly users: Set<Lifecycle>
  announced?: boolean
  drained?: PromiseWithResolvers<void>
}

interface Slot {
  provision: Provision | undefined
  /** The fibers that inject the name in this realm, so that a change visits only them. */
  readonly watchers: Set<Lifecycle>
}

export function realmOf(ctx: Context, name: string): Realm {
  return ctx[symbols.isolate][name]
}

export class Providers {
  private readonly kernel: Kernel
  private readonly slots = new Map<string, Map<Realm, Slot>>()
  private readonly outdated = new Set<Lifecycle>()
  private refreshing = false

  constructor(kernel: Kernel) {
    this.kernel = kernel
  }

  /** How many names are provided or waited for. */
  get size(): number {
    return this.slots.size
  }

  isProvided(name: string): boolean {
    return [...(this.slots.get(name)?.values() ?? [])].some((slot) => slot.provision)
  }

  /** The provision in a context's realm, whether or not it is offered yet. */
  find(ctx: Context, name: string): Provision | undefined {
    return this.slots.get(name)?.get(realmOf(ctx, name))?.provision
  }

  offered(ctx: Context, name: string): Provision | undefined {
    const provision = this.find(ctx, name)
    return provision?.owner.state === FiberState.ACTIVE ? provision : undefined
  }

  /** The provision that a consumer may bind: offered, and passing its own availability check. */
  available(ctx: Context, name: string): Provision | undefined {
    const provision = this.offered(ctx, name)
    if (!provision?.check) return provision
    try {
      return provision.check.call(trace(ctx, provision.value)) ? provision : undefined
    } catch (error) {
      provision.owner.report(error)
      return undefined
    }
  }

  demand(ctx: Context, name: string, how: 'get' | 'inject'): void {
    const { outside } = this.kernel
    if (outside && !this.find(ctx, name)) outside.demand(name, how, ctx)
  }

  watch(fiber: Lifecycle, name: string): void {
    this.slot(name, realmOf(fiber.ctx, name)).watchers.add(fiber)
  }

  unwatch(fiber: Lifecycle, name: string): void {
    const realm = realmOf(fiber.ctx, name)
    this.slot(name, realm).watchers.delete(fiber)
    this.prune(name, realm)
  }

  /** Gives a provision its slot. A fiber on its way out makes room, so that a replacement need not wait for it. */
  claim(provision: Provision): void {
    const { name, realm, owner } = provision
    for (let holder; (holder = this.slot(name, realm).provision); this.withdraw(holder)) {
      if (owner.doomed) return
      if (!holder.owner.doomed) throw new Error(`service "${name}" has been registered at <${holder.owner.fiber.name}>`)
    }
    this.slot(name, realm).provision = provision
  }

  announce(provision: Provision): void {
    if (provision.announced || provision.owner.state !== FiberState.ACTIVE || !this.holds(provision)) return
    provision.announced = true
    this.changed(provision.name, provision.realm, provision.owner.ctx, provision.value)
  }

  withdraw(provision: Provision): void {
    if (!this.holds(provision)) return
    const { name, realm, owner } = provision
    this.slot(name, realm).provision = undefined
    this.prune(name, realm)
    for (const user of provision.users) user.hurry()
    if (provision.announced || provision.users.size) this.changed(name, realm, owner.ctx, undefined)
  }

  /** Resolves when the last user of a withdrawn provision has let go of it. */
  drain(provision: Provision): Promise<void> | undefined {
    return provision.users.size ? (provision.drained ??= Promise.withResolvers()).promise : undefined
  }

  release(provision: Provision, user: Lifecycle): void {
    provision.users.delete(user)
    if (!provision.users.size) provision.drained?.resolve()
  }

  changed(name: string, realm: Realm, source: Context, value: unknown): void {
    for (const fiber of this.slots.get(name)?.get(realm)?.watchers ?? []) this.outdated.add(fiber)
    this.refreshOutdated()
    const { bus } = this.kernel
    if (!bus.count('internal/service')) return
    const scope = source.extend({ [symbols.filter]: (target: Context) => realmOf(target, name) === realm })
    bus.notify(scope, 'internal/service', [name, value])
  }

  // A queue and not recursion: a withdrawal cascades down chains of any length.
  private refreshOutdated(): void {
    if (this.refreshing) return
    this.refreshing = true
    for (const fiber of this.outdated) {
      this.outdated.delete(fiber)
      contain(
        () => fiber.refresh(),
        (error) => fiber.report(error),
      )
    }
    this.refreshing = false
  }

  private holds(provision: Provision): boolean {
    return this.slots.get(provision.name)?.get(provision.realm)?.provision === provision
  }

  private slot(name: string, realm: Realm): Slot {
    let realms = this.slots.get(name)
    if (!realms) this.slots.set(name, (realms = new Map()))
    let slot = realms.get(realm)
    if (!slot) realms.set(realm, (slot = { provision: undefined, watchers: new Set() }))
    return slot
  }

  private prune(name: string, realm: Realm): void {
    const realms = this.slots.get(name)
    const slot = realms?.get(realm)
    if (!realms || !slot || slot.provision || slot.watchers.size) return
    realms.delete(realm)
    if (!realms.size) this.slots.delete(name)
  }
}
