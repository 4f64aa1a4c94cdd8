export interface TimerHost {
  /** Asks for one later call of `fireTimer(id)`. */
  setTimer(id: number, ms: number): void
  clearTimer(id: number): void
  uncaught(error: unknown): void
}

type Callback = (...args: unknown[]) => unknown

const longestDelay = 2 ** 31 - 1

/** Calls back as an event loop does: a throw or a rejection is reported, and never reaches the caller. */
export function runTask(task: () => unknown, uncaught: (error: unknown) => void): void {
  try {
    const result = task()
    if (result instanceof Promise) result.catch(uncaught)
  } catch (error) {
    uncaught(error)
  }
}

export function createTimers(host: TimerHost): { globals: object; fireTimer(id: number): void } {
  const pending = new Map<number, Timeout>()
  let lastId = 0

  /** Shaped like Node's, because plugins call `unref()`. No timer keeps a cell alive, so that does nothing. */
  class Timeout {
    readonly id = ++lastId
    readonly run: () => unknown
    readonly ms: number
    readonly repeats: boolean
    cleared = false

    constructor(callback: Callback, ms: unknown, args: unknown[], repeats: boolean) {
      if (typeof callback !== 'function') throw new TypeError('The callback must be a function')
      const delay = Number(ms)
      this.run = () => callback.apply(this, args)
      this.ms = delay >= 0 && delay <= longestDelay ? Math.trunc(delay) : 0
      this.repeats = repeats
      this.refresh()
    }

    refresh(): this {
      if (this.cleared) return this
      if (pending.has(this.id)) host.clearTimer(this.id)
      pending.set(this.id, this)
      host.setTimer(this.id, this.ms)
      return this
    }

    ref(): this {
      return this
    }

    unref(): this {
      return this
    }

    hasRef(): boolean {
      return false
    }

    [Symbol.toPrimitive](): number {
      return this.id
    }
  }

  function clear(handle: unknown): void {
    const timer = handle instanceof Timeout ? handle : pending.get(Number(handle))
    if (!timer) return
    timer.cleared = true
    if (pending.delete(timer.id)) host.clearTimer(timer.id)
  }

  return {
    globals: {
      setTimeout: (callback: Callback, ms?: number, ...args: unknown[]) => new Timeout(callback, ms, args, false),
      setInterval: (callback: Callback, ms?: number, ...args: unknown[]) => new Timeout(callback, ms, args, true),
      setImmediate: (callback: Callback, ...args: unknown[]) => new Timeout(callback, 0, args, false),
      clearTimeout: clear,
      clearInterval: clear,
      clearImmediate: clear,
      queueMicrotask(callback: () => unknown): void {
        void Promise.resolve().then(() => runTask(callback, host.uncaught))
      },
    },
    fireTimer(id) {
      const timer = pending.get(id)
      if (!timer) return
      pending.delete(id)
      if (timer.repeats) timer.refresh()
      runTask(timer.run, host.uncaught)
    },
  }
}
