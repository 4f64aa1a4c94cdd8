// Keeps the fibers under one context in step with a list of rows. Invariants:
// - One reconciliation runs at a time. It resolves everything first, then makes one change at a time, and lets the tree
//   settle and undoes a change that failed before it makes the next.
// - A row that is gone or disabled stops, whatever becomes of the rest of the edit.
// - A `Resolved` is released exactly once: when no row runs it or could go back to it.
import { FiberState, type Context, type Fiber } from '../../kernel/index.ts'
import { exitCodes, UserError } from '../errors.ts'
import { settle, within } from './deadline.ts'
import { entryOf, explainPending, withDescendants, type Entry } from './entries.ts'
import { expressionsOf, ExpressionValues } from './expressions.ts'
import { planRows, type Plan } from './plan.ts'
import { fatalError, problemOf } from './problems.ts'
import type { Problem, Resolved, RowTreeOptions } from './resolved.ts'
import type { Row } from './rows.ts'
import { Slot, type Ground } from './slot.ts'

export class RowTree {
  readonly #ctx: Context
  readonly #options: RowTreeOptions
  readonly #deadlineMs: number
  readonly #values: ExpressionValues
  readonly #ground: Ground
  readonly #held = new Set<Resolved>()
  readonly #detach: () => unknown
  /** Each group comes before its rows. */
  #slots = new Map<string, Slot>()
  /** The slots that the latest change stops first, which a disposal must not overlook. */
  #leaving: ReadonlySet<Slot> = new Set()
  #rows: readonly Row[] = []
  #mounted = false
  #queue: Promise<unknown> = Promise.resolve()
  #disposal: Promise<void> | undefined

  /** The tree is disposed with `ctx`, if not before. */
  constructor(ctx: Context, options: RowTreeOptions) {
    this.#ctx = ctx
    this.#options = options
    this.#deadlineMs = options.deadlineMs ?? 30_000
    this.#values = new ExpressionValues((expressions) => options.evaluate(expressions), this.#deadlineMs)
    // Named realms belong to the tree, so two sessions of one preset share none.
    const realms = new Map<string, symbol>()
    this.#ground = { ctx, realm: (name) => realms.get(name) ?? realms.set(name, Symbol(name)).get(name)! }
    this.#detach = ctx.effect(() => () => (this.#disposal ??= this.#clear()), 'rows')
  }

  /**
   * Mounts `rows`, or brings the running tree in line with them. Only the first mount rejects: when a required row does
   * not start or a config key is unknown. It then leaves nothing running.
   */
  update(rows: readonly Row[]): Promise<void> {
    return this.#enqueue(() => this.#reconcile(rows, new Set()))
  }

  /** Reloads the rows whose code is made of any of these files and has changed. */
  refresh(changedFiles: Iterable<string>): Promise<void> {
    const changed = new Set(changedFiles)
    return this.#enqueue(async () => {
      if (this.files().some((file) => changed.has(file))) await this.#reconcile(this.#rows, changed)
    })
  }

  /**
   * Evaluates a package's `!!js` again. If it has lost sight of something, the rows that hold its values stop at once
   * and are mounted afresh, so that neither a restart nor a roll-back hands those values over again.
   */
  reevaluate(owner: string, hasLost: boolean): Promise<void> {
    const isStale = ({ current }: Slot): boolean =>
      hasLost && !!current && expressionsOf(current.row).some(({ layer }) => layer.owner === owner)
    const stopStale = (): Promise<unknown> =>
      Promise.all([...this.#slots.values()].filter(isStale).map((slot) => slot.stop()))
    if (this.#mounted) stopStale().catch(() => {})
    return this.#enqueue(async () => {
      if (!this.#mounted) return
      // A change that was under way may have started one again.
      await stopStale()
      for (const [id, slot] of this.#slots) if (isStale(slot)) this.#slots.delete(id)
      this.#values.forget(owner)
      await this.#reconcile(this.#rows, new Set())
    })
  }

  entries(): Entry[] {
    return this.#rows.map((row) => entryOf(row, this.#slots))
  }

  /** The sources to watch, those of broken rows included. */
  files(): string[] {
    return [...new Set(this.#slots.values().flatMap((slot) => slot.files))]
  }

  /** Stops every row without waiting for a reconciliation that is under way. */
  async dispose(): Promise<void> {
    this.#disposal ??= this.#clear()
    await this.#detach()
    await this.#disposal
  }

  #enqueue(work: () => Promise<void>): Promise<void> {
    const done = this.#queue.then(work)
    this.#queue = done.catch(() => {})
    return done
  }

  async #reconcile(rows: readonly Row[], changedFiles: ReadonlySet<string>): Promise<void> {
    const plans = this.#disposal ? [] : await this.#plan(rows, changedFiles)
    if (!this.#disposal) await (this.#mounted ? this.#change(rows, plans) : this.#mount(rows, plans))
    if (!this.#mounted) throw new UserError('Stopped before the plugins had started.', exitCodes.failed)
  }

  #plan(rows: readonly Row[], changedFiles: ReadonlySet<string>): Promise<Plan[]> {
    this.#values.load(rows)
    return planRows(rows, {
      values: this.#values,
      resolve: (row) => this.#options.resolve(row),
      hold: (resolved) => (this.#disposal ? resolved.release() : this.#held.add(resolved)),
      deadlineMs: this.#deadlineMs,
      known: this.#slots,
      changedFiles,
    })
  }

  async #mount(rows: readonly Row[], plans: Plan[]): Promise<void> {
    for (const [slot, plan] of this.#arrange(rows, plans).planned) slot.adopt(plan)
    if (!fatalError(this.#problems())) {
      for (const slot of this.#topSlots()) slot.start()
      await this.#settle()
      await this.#waitForOtherProviders()
    }
    if (this.#disposal) return
    const problems = this.#problems()
    const fatal = fatalError(problems)
    if (fatal) {
      // Another row's failure may be why the required one waits; the other rows that wait would only be noise.
      this.#report(new Map([...problems].filter(([slot, { kind }]) => slot !== fatal.slot && kind !== 'pending')))
      try {
        await this.#options.beforeGivingUp?.()
      } finally {
        await this.#clear()
      }
      throw fatal.error
    }
    this.#mounted = true
    this.#report(problems)
    this.#releaseUnused()
  }

  async #change(rows: readonly Row[], plans: Plan[]): Promise<void> {
    const wasActive = new Set(this.#slots.values().filter((slot) => slot.active))
    const { planned, leaving } = this.#arrange(rows, plans)
    // A row may have failed only because a service's name was taken, so freeing one earns it another try.
    const fibers = [...leaving].flatMap((slot) => (slot.fiber ? withDescendants(slot.fiber) : []))
    const freesService = fibers.some((fiber) => fiber.provided.length > 0)
    const retried = new Set(planned.keys().filter((slot) => freesService && slot.worthRetrying))
    for (const slot of [...leaving].reverse()) await slot.stop()

    for (const [slot, plan] of planned) {
      if (this.#disposal) return
      if (!slot.adopt(plan) && !leaving.has(slot) && !retried.has(slot)) continue
      await slot.stop()
      if (this.#disposal) return
      // A group restarts its rows anyway, so they take their own changes in the same step.
      for (const inner of descendants(slot)) {
        inner.adopt(planned.get(inner)!)
        planned.delete(inner)
      }
      slot.start()
      await this.#settleAndRollBack(wasActive, (other) => other.failure)
    }

    // A required row may wait for a provider further down the same edit, but not beyond its end.
    await this.#settle()
    await this.#waitForOtherProviders()
    await this.#settleAndRollBack(wasActive, (slot) => {
      const waiting = slot.required && wasActive.has(slot) ? this.#waiting().get(slot.fiber) : undefined
      return slot.failure ?? (waiting === undefined ? undefined : new Error(waiting))
    })
    if (this.#disposal) return
    for (const slot of this.#slots.values()) slot.fallback = undefined
    this.#report(this.#problems())
    this.#releaseUnused()
  }

  /** Gives each plan its slot. `leaving` holds the slots that have lost their place or moved to another group. */
  #arrange(rows: readonly Row[], plans: Plan[]): { planned: Map<Slot, Plan>; leaving: Set<Slot> } {
    const planned = new Map<Slot, Plan>()
    const leaving = new Set(this.#slots.values())
    const slots = new Map<string, Slot>()
    const place = (plan: Plan, parent: Slot | undefined): Slot => {
      const { row } = plan.definition
      let slot = this.#slots.get(row.id)
      if (slot?.isGroup !== (row.children !== undefined)) slot = new Slot(this.#ground, plan.definition)
      if (slot.parent === parent) leaving.delete(slot)
      slots.set(row.id, slot)
      planned.set(slot, plan)
      slot.parent = parent
      slot.children = plan.children.map((child) => place(child, slot))
      return slot
    }
    for (const plan of plans) place(plan, undefined)
    this.#leaving = leaving
    this.#slots = slots
    this.#rows = rows
    return { planned, leaving }
  }

  /** Undoes the changes that are to blame for a fault: the row's own, or else that of the nearest group around it. */
  async #settleAndRollBack(wasActive: ReadonlySet<Slot>, faultOf: (slot: Slot) => Error | undefined): Promise<void> {
    for (let undone = true; undone;) {
      await this.#settle()
      undone = false
      for (const slot of this.#slots.values()) {
        const fault = faultOf(slot)
        let blamed: Slot | undefined = slot
        while (blamed && !blamed.fallback) blamed = wasActive.has(slot) ? blamed.parent : undefined
        if (!fault || !blamed || this.#disposal) continue
        await blamed.stop()
        if (this.#disposal) return
        blamed.rollBack(fault)
        undone = true
        break
      }
    }
  }

  #settle(): Promise<void> {
    return settle(() => this.#topSlots().flatMap((slot) => slot.fiber ?? []), this.#deadlineMs)
  }

  /** Only a tree with a waiting row looks beyond itself, so that one session's slow plugin holds up no other session. */
  async #waitForOtherProviders(): Promise<void> {
    const waits = this.#slots.values().some((slot) => slot.fiber?.state === FiberState.PENDING)
    // From inside a plugin that is still starting, this would wait for itself.
    if (!waits || this.#ctx.fiber.state !== FiberState.ACTIVE) return
    await within(this.#deadlineMs, 'settle', this.#ctx.registry.settled()).catch(() => {})
    await this.#settle()
  }

  #topSlots(): Slot[] {
    return [...this.#slots.values()].filter((slot) => !slot.parent)
  }

  #waiting(): Map<Fiber | undefined, string> {
    return new Map(explainPending(this.entries()).map(({ fiber, message }) => [fiber, message]))
  }

  #problems(): Map<Slot, Problem> {
    const waiting = this.#waiting()
    const problems = new Map<Slot, Problem>()
    for (const slot of this.#slots.values()) {
      const problem = problemOf(slot, waiting.get(slot.fiber))
      if (problem) problems.set(slot, problem)
    }
    return problems
  }

  /** A problem is reported when it appears, not again at every later edit. */
  #report(problems: ReadonlyMap<Slot, Problem>): void {
    for (const slot of this.#slots.values()) {
      const problem = problems.get(slot)
      const summary = problem && `${problem.kind} ${(problem.error.cause as Error).message}`
      if (problem && summary !== slot.reported) this.#options.report(problem)
      slot.reported = summary
    }
  }

  #releaseUnused(): void {
    const inUse = new Set(this.#slots.values().map((slot) => slot.current?.resolved))
    for (const resolved of this.#held) {
      if (!inUse.has(resolved) && this.#held.delete(resolved)) resolved.release()
    }
  }

  async #clear(): Promise<void> {
    const slots = new Set([...this.#leaving, ...this.#slots.values()])
    this.#slots = new Map()
    this.#rows = []
    await Promise.all([...slots].reverse().map((slot) => slot.stop()))
    this.#releaseUnused()
  }
}

function descendants(slot: Slot): Slot[] {
  return slot.children.flatMap((child) => [child, ...descendants(child)])
}
