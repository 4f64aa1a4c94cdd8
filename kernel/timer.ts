import type { Context } from './context.ts'
import type { Disposer } from './effect.ts'
import { contain } from './values.ts'

export type Scheduled<Args extends unknown[]> = ((...args: Args) => void) & { dispose: Disposer }

type Timer = ReturnType<typeof setTimeout>

const disposedError = (): Error => new Error('Context has been disposed')

/** `ctx.timer`: timers that end with their fiber. A callback's failure is logged. */
export class TimerService {
  private readonly ctx: Context

  constructor(ctx: Context) {
    this.ctx = ctx
  }

  setTimeout(callback: () => unknown, delay: number): Disposer {
    const dispose = this.ctx.effect(() => {
      const timer = setTimeout(() => {
        void dispose()
        this.run(callback)
      }, delay)
      return () => clearTimeout(timer)
    }, 'ctx.timeout()')
    return dispose
  }

  setInterval(callback: () => unknown, delay: number): Disposer {
    return this.ctx.effect(() => {
      const timer = setInterval(() => this.run(callback), delay)
      return () => clearTimeout(timer)
    }, 'ctx.interval()')
  }

  /** Without a callback, a promise that is rejected if the fiber unloads first. */
  timeout(callback: () => unknown, delay: number): Disposer
  timeout(delay: number): Promise<void>
  timeout(first: number | (() => unknown), delay = 0): Disposer | Promise<void> {
    if (typeof first === 'function') return this.setTimeout(first, delay)
    const { promise, resolve, reject } = Promise.withResolvers<void>()
    const dispose = this.ctx.effect(() => {
      const timer = setTimeout(resolve, first)
      return () => {
        clearTimeout(timer)
        reject(disposedError())
      }
    }, 'ctx.timeout()')
    return promise.finally(dispose)
  }

  /** Without a callback, an iterator of ticks that throws if the fiber unloads. Ticks that nobody awaits are dropped. */
  interval(callback: () => unknown, delay: number): Disposer
  interval(delay: number): AsyncIterableIterator<void>
  interval(first: number | (() => unknown), delay = 0): Disposer | AsyncIterableIterator<void> {
    if (typeof first === 'function') return this.setInterval(first, delay)
    let waiting: PromiseWithResolvers<IteratorResult<void>> | undefined
    let ending: (() => Promise<IteratorResult<void>>) | undefined
    const tick = (): void => {
      waiting?.resolve(ending?.() ?? { done: false, value: undefined })
      waiting = undefined
    }
    const dispose = this.ctx.effect(() => {
      const timer = setInterval(tick, first)
      return () => {
        clearTimeout(timer)
        ending ??= () => Promise.reject(disposedError())
        tick()
      }
    }, 'ctx.interval()')
    const ticks: AsyncIterableIterator<void> = {
      next: () => ending?.() ?? (waiting ??= Promise.withResolvers()).promise,
      return() {
        ending = async () => ({ done: true, value: undefined })
        return dispose().then(ending)
      },
      [Symbol.asyncIterator]: () => ticks,
    }
    return ticks
  }

  /** Runs at most once per `delay`. The last call in between runs at its end, unless `noTrailing`. */
  throttle<Args extends unknown[]>(
    callback: (...args: Args) => unknown,
    delay: number,
    noTrailing = false,
  ): Scheduled<Args> {
    let last = -Infinity
    return this.schedule('ctx.throttle()', (args) => {
      const fire = (): void => {
        last = Date.now()
        this.run(() => callback(...args))
      }
      const remaining = last + delay - Date.now()
      if (remaining <= 0) return void fire()
      return noTrailing ? undefined : setTimeout(fire, remaining)
    })
  }

  /** Runs once the calls have stopped for `delay`. */
  debounce<Args extends unknown[]>(callback: (...args: Args) => unknown, delay: number): Scheduled<Args> {
    return this.schedule('ctx.debounce()', (args) => setTimeout(() => this.run(() => callback(...args)), delay))
  }

  private schedule<Args extends unknown[]>(label: string, plan: (args: Args) => Timer | undefined): Scheduled<Args> {
    let timer: Timer | undefined
    let disposed = false
    const dispose = this.ctx.effect(
      () => () => {
        disposed = true
        clearTimeout(timer)
      },
      label,
    )
    const call = (...args: Args): void => {
      clearTimeout(timer)
      if (!disposed) timer = plan(args)
    }
    return Object.assign(call, { dispose })
  }

  private run(callback: () => unknown): void {
    contain(callback, (error) => this.ctx.logger.error(error))
  }
}
