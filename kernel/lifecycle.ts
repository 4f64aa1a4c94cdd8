// The state machine behind a Fiber. Invariants:
// - One transition runs at a time. A change that arrives during one only marks the load stale, and a stale load goes
//   to unloading without ever being offered.
// - A load commits to one provision per injected name, and holds them all until its teardown has finished.
// - Unloading withdraws the fiber's provisions, waits for their users and for its children, and only then unwinds its
//   effects. Users and children always began loading later than the fiber that waits for them, so these waits cannot
//   form a cycle, and the deadline needs to bound only a fiber's own code.
import type { Context } from './context.ts'
import { OwnedEffect, type EffectOwner } from './effect.ts'
import { CordisError } from './errors.ts'
import type { Fiber } from './fiber.ts'
import type { Kernel } from './kernel.ts'
import type { Provision } from './providers.ts'
import { FiberState } from './states.ts'
import * as symbols from './symbols.ts'
import { contain } from './values.ts'

type Bindings = ReadonlyMap<string, Provision>

interface Failure {
  error: unknown
  /** The providers that the load failed with: others earn a new try. Without them only a restart does. */
  bindings?: Bindings | undefined
}

export class Lifecycle implements EffectOwner {
  readonly fiber: Fiber
  readonly ctx: Context
  readonly parent: Lifecycle | undefined
  readonly effects = new Set<OwnedEffect>()
  readonly provisions = new Set<Provision>()
  /** Each child, with the effect that mounted it. */
  readonly children = new Map<Lifecycle, OwnedEffect>()
  state: FiberState = FiberState.PENDING
  needs: readonly string[] = []
  bindings: Bindings | undefined
  failure: Failure | undefined
  inertia: Promise<void> | undefined
  /** Holds the disposers that the plugin itself returned. */
  body: OwnedEffect | undefined
  retired = false
  private readonly kernel: Kernel
  private readonly run: () => unknown
  private started = false
  private stale = false
  private hurried = false
  private startDeadline: (() => void) | undefined

  constructor(fiber: Fiber, parent: Lifecycle | undefined, run: () => unknown) {
    this.fiber = fiber
    this.ctx = fiber.ctx
    this.kernel = fiber.ctx[symbols.kernel]
    this.parent = parent
    this.run = run
    if (!parent) this.activateRoot()
  }

  /** Whether this load is certain to be unloaded. */
  get doomed(): boolean {
    return this.stale || (this.parent?.doomed ?? false)
  }

  /** Once a load has been unwound, what its leftover callbacks register would belong to nothing. */
  get acceptsEffects(): boolean {
    if (this.retired) return false
    if (this.state === FiberState.PENDING) return !this.started
    return this.state === FiberState.LOADING || this.state === FiberState.ACTIVE
  }

  report(error: unknown): void {
    this.ctx.logger.error(error)
  }

  watch(needs: readonly string[]): void {
    if (this.retired) return
    this.needs = needs
    for (const name of needs) this.kernel.providers.watch(this, name)
    this.refresh()
  }

  /** Loads or unloads, if the providers on offer call for it. */
  refresh(): void {
    if (this.bindings) {
      if (!this.stale && !this.isCurrent(this.bindings)) this.invalidate()
      return
    }
    if (this.inertia || this.retired) return
    if (this.failure?.bindings && !this.isCurrent(this.failure.bindings)) this.failure = undefined
    const bindings = this.failure || this.parent?.state === FiberState.PENDING ? undefined : this.resolve()
    // Resolving runs other people's code, which may have moved this fiber on already.
    if (this.inertia || this.retired) return
    if (bindings) this.beginLoad(bindings)
    else this.setState(this.failure ? FiberState.FAILED : FiberState.PENDING)
  }

  restart(): void {
    this.failure = undefined
    if (this.bindings) this.invalidate()
    else this.refresh()
  }

  fail(error: unknown): void {
    if (this.retired) return
    this.failure = { error }
    this.invalidate()
    this.hurry()
  }

  retire(): void {
    this.retired = true
    for (const name of this.needs) this.kernel.providers.unwatch(this, name)
    this.invalidate()
  }

  /** Someone is waiting for this fiber to stop: from now on its own code runs against the deadline. */
  hurry(): void {
    this.hurried = true
    this.startDeadline?.()
    for (const child of this.children.keys()) child.hurry()
  }

  async idle(): Promise<void> {
    while (this.inertia) await this.inertia
  }

  private isCurrent(bindings: Bindings): boolean {
    return this.needs.every((name) => this.kernel.providers.available(this.ctx, name) === bindings.get(name))
  }

  private resolve(): Bindings | undefined {
    const { providers } = this.kernel
    try {
      for (const name of this.needs) providers.demand(this.ctx, name, 'inject')
    } catch (error) {
      this.report(error)
      this.failure = { error }
      return undefined
    }
    const bindings = new Map<string, Provision>()
    for (const name of this.needs) {
      const provision = providers.available(this.ctx, name)
      if (!provision) return undefined
      bindings.set(name, provision)
    }
    return bindings
  }

  private invalidate(): void {
    this.stale = true
    this.body?.interrupt()
    if (!this.inertia) this.beginUnload()
  }

  private beginLoad(bindings: Bindings): void {
    this.bindings = bindings
    this.started = true
    for (const provision of bindings.values()) provision.users.add(this)
    this.begin(FiberState.LOADING, () => this.load())
    for (const child of this.children.keys()) child.refresh()
  }

  private async load(): Promise<void> {
    try {
      if (!this.stale) {
        const body = (this.body = new OwnedEffect(this, 'plugin'))
        body.consume(this.run(), false)
        if (body.setup) await this.withDeadline(body.setup, () => (body.setup = undefined))
      }
    } catch (error) {
      this.report(error)
      // The failure of an overtaken load says nothing about the next one.
      if (!this.stale) this.failure = { error, bindings: this.bindings }
      this.stale = true
    }
    // What the plugin returned is its newest effect, and so the first to unwind.
    if (this.body && this.effects.delete(this.body)) this.effects.add(this.body)
    if (this.stale) return this.beginUnload()
    this.end()
    this.setState(FiberState.ACTIVE)
    for (const provision of this.provisions) this.kernel.providers.announce(provision)
  }

  private beginUnload(): void {
    // A child whose disposer an effect has yielded keeps its place in that effect's order.
    const leaving = [...this.children].filter(([, mount]) => this.effects.has(mount)).reverse()
    this.begin(FiberState.UNLOADING, () => this.unload(leaving.map(([child]) => child)))
    if (this.hurried) this.hurry()
    for (const [, mount] of leaving) void this.unwind(mount)
    for (const provision of this.provisions) this.kernel.providers.withdraw(provision)
  }

  private async unload(children: readonly Lifecycle[]): Promise<void> {
    for (const child of children) await child.idle()
    for (const provision of this.provisions) await this.kernel.providers.drain(provision)

    const effects = [...this.effects].reverse()
    const pending = effects.map((effect) => this.unwind(effect)).filter(Boolean)
    if (pending.length) await this.withDeadline(Promise.all(pending), () => effects.forEach((each) => each.abandon()))

    for (const provision of this.bindings?.values() ?? []) this.kernel.providers.release(provision, this)
    this.provisions.clear()
    this.bindings = this.body = undefined
    this.stale = this.hurried = false
    this.end()
    if (this.retired) {
      this.parent?.children.delete(this)
      this.setState(FiberState.DISPOSED)
    } else if (this.parent) {
      this.refresh()
    } else {
      this.activateRoot()
    }
  }

  private activateRoot(): void {
    this.bindings = new Map()
    this.state = FiberState.ACTIVE
  }

  private unwind(effect: OwnedEffect): Promise<unknown> | undefined {
    return contain(
      () => effect.dispose(),
      (error) => this.report(error),
    )
  }

  /** Waits for the fiber's own code: for ever, unless it is hurried. A fiber that runs out of time has failed. */
  private withDeadline(work: Promise<unknown>, giveUp: () => void): Promise<unknown> {
    const { drainDeadlineMs } = this.kernel
    const { promise, resolve, reject } = Promise.withResolvers<unknown>()
    let timer: ReturnType<typeof setTimeout> | undefined
    const expire = (): void => {
      const error = new CordisError('DRAIN_DEADLINE', `<${this.fiber.name}> did not stop within ${drainDeadlineMs} ms`)
      this.report(error)
      if (!this.failure || this.failure.bindings) this.failure = { error }
      giveUp()
      resolve(undefined)
    }
    this.startDeadline = () => void (timer ??= setTimeout(expire, drainDeadlineMs))
    if (this.hurried) this.startDeadline()
    work.then(resolve, reject)
    return promise.finally(() => {
      if (timer !== undefined) clearTimeout(timer)
      this.startDeadline = undefined
    })
  }

  // The work starts a microtask later, so plugin code never runs in the middle of the change that caused it.
  private begin(state: FiberState, work: () => Promise<void>): void {
    this.inertia = Promise.resolve().then(work)
    this.kernel.busy.add(this)
    this.setState(state)
  }

  private end(): void {
    this.inertia = undefined
    this.kernel.busy.delete(this)
  }

  private setState(state: FiberState): void {
    const oldState = this.state
    if (state === oldState) return
    this.state = state
    this.kernel.bus.notify(null, 'internal/status', [this.fiber, oldState])
  }
}
