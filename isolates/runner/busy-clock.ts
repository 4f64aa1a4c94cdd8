// How long a cell has been at work. CPU time alone would miss a loop of blocking calls, in which the cell's own thread
// is asleep for nearly all of the time.

/** A longer pause between two calls may be idleness, or a machine that is overloaded. */
const longestPauseMs = 2

export class BusyClock {
  #busyMs = 0
  #cpuMs = 0
  #callingMs = 0
  #lastCall = -Infinity

  /** Does the runner's part of a call that the cell waits for. */
  serve<T>(work: () => T): T {
    const began = performance.now()
    this.#callingMs += Math.min(began - this.#lastCall, longestPauseMs)
    try {
      return work()
    } finally {
      this.#lastCall = performance.now()
      this.#callingMs += this.#lastCall - began
    }
  }

  /** The two measures overlap, so of each period between readings the larger counts. */
  read(cpuMs: number): number {
    this.#busyMs += Math.max(cpuMs - this.#cpuMs, this.#callingMs)
    this.#cpuMs = cpuMs
    this.#callingMs = 0
    return this.#busyMs
  }
}
