// Invariant: every disposer that an effect's body produces runs exactly once, newest first, each after the one before
// it has finished. Teardown stays synchronous for as long as the disposers are.
import * as symbols from './symbols.ts'
import { contain, isThenable } from './values.ts'

export type Disposable<T = unknown> = () => T
type Step = Disposable | void | null
export type SyncEffect = Step | Iterable<Step, Step, void>
export type Effect = SyncEffect | PromiseLike<Step> | AsyncIterable<Step, Step, void>

/** Undoes an effect. Only the first call does anything, or waits, so a disposer can safely call it again. */
export type Disposer = () => Promise<void>
/** Awaiting it waits for the effect's set-up, and gives the plain disposer. */
export type AsyncDisposer = Disposer & PromiseLike<Disposer>

export interface EffectMeta {
  label: string
  children: EffectMeta[]
}

export interface EffectOwner {
  readonly effects: Set<OwnedEffect>
  report(error: unknown): void
}

type Tagged = Disposable & { [symbols.effect]?: OwnedEffect }

export class OwnedEffect {
  readonly label: string
  /** The part of the body that is still running. */
  setup: Promise<void> | undefined
  disposed = false
  private readonly owner: EffectOwner
  private readonly steps: Tagged[] = []
  private interrupted = false
  private teardown: Promise<void> | undefined
  /** The nested effect whose teardown this one is waiting for. */
  private awaited: OwnedEffect | undefined
  private errors: unknown[] | undefined

  constructor(owner: EffectOwner, label: string) {
    this.owner = owner
    this.label = label
    owner.effects.add(this)
  }

  get meta(): EffectMeta {
    return { label: this.label, children: this.steps.flatMap((step) => step[symbols.effect]?.meta ?? []) }
  }

  /** Runs a body, and rolls back what it has done if it fails. */
  start(body: () => unknown): this {
    const report = (error: unknown): void => this.owner.report(error)
    try {
      this.consume(body(), true)
    } catch (error) {
      contain(() => this.dispose(), report)
      throw error
    }
    this.setup?.catch((error: unknown) => {
      report(error)
      if (!this.disposed) contain(() => this.dispose(), report)
    })
    return this
  }

  /** Collects the disposers in what a body returned. Anything else in it is an error if `strict`, or is ignored. */
  consume(result: unknown, strict: boolean): void {
    if (typeof result !== 'object' || result === null) {
      this.collect(result, strict)
    } else if (isThenable(result)) {
      this.setup = Promise.resolve(result).then((step) => this.collect(step, strict))
    } else if (Symbol.iterator in result) {
      const iterator = (result as Iterable<unknown>)[Symbol.iterator]()
      for (let done = false; !done;) {
        const next = iterator.next()
        this.collect(next.value, strict)
        done = next.done === true
      }
    } else if (Symbol.asyncIterator in result) {
      this.setup = this.pull((result as AsyncIterable<unknown>)[Symbol.asyncIterator](), strict)
    } else {
      this.collect(result, strict)
    }
  }

  /** Lets the step of an async iterator that is under way finish, and asks for no more. */
  interrupt(): void {
    this.interrupted = true
  }

  /** Starts the teardown, or joins it. Every disposer runs even if one fails; the failure is then thrown. */
  dispose(): Promise<void> | undefined {
    if (this.disposed) return this.teardown
    this.disposed = this.interrupted = true
    const unwind = (): Promise<void> | undefined => this.unwind()
    return (this.teardown = this.setup ? this.setup.then(unwind, unwind) : unwind())
  }

  /** Stops waiting: runs the remaining disposers now, and any that the body still produces as they come. */
  abandon(): void {
    this.disposed = this.interrupted = true
    this.setup = undefined
    this.owner.effects.delete(this)
    this.awaited?.abandon()
    for (const step of this.steps.splice(0).reverse()) {
      const nested = step[symbols.effect]
      if (nested) nested.abandon()
      else contain(step, (error) => this.owner.report(error))
    }
  }

  /** Marks a function as this effect's disposer, so that an outer effect that yields it takes the effect over. */
  tag<F extends Disposable>(disposer: F): F {
    ;(disposer as Tagged)[symbols.effect] = this
    return disposer
  }

  disposer(): Disposer {
    return this.tag(() => Promise.resolve(this.disposed ? undefined : this.dispose()))
  }

  private async pull(iterator: AsyncIterator<unknown>, strict: boolean): Promise<void> {
    await undefined
    while (!this.interrupted) {
      const next = await iterator.next()
      this.collect(next.value, strict)
      if (next.done) return
    }
    await iterator.return?.()
  }

  private collect(step: unknown, strict: boolean): void {
    if (typeof step !== 'function') {
      if (strict && step != null) throw new TypeError('Invalid effect')
      return
    }
    const nested = (step as Tagged)[symbols.effect]
    if (nested) this.owner.effects.delete(nested)
    this.steps.push(step as Tagged)
    if (this.disposed && !this.setup) this.abandon()
  }

  private unwind(): Promise<void> | undefined {
    const remember = (error: unknown): void => void (this.errors ??= []).push(error)
    for (let step = this.steps.pop(); step; step = this.steps.pop()) {
      const nested = (this.awaited = step[symbols.effect])
      const pending = contain(nested ? () => nested.dispose() : step, remember)
      if (pending) return pending.then(() => this.unwind())
    }
    this.owner.effects.delete(this)
    if (!this.errors) return undefined
    throw this.errors.length > 1 ? new AggregateError(this.errors, 'several disposers failed') : this.errors[0]
  }
}
