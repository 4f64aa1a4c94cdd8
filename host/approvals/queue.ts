interface Turn<T> {
  result: Promise<T | undefined>
  withdrawn: AbortController
  waiters: number
}

/** Runs one job at a time in each lane. Callers with the same key share a job, which is withdrawn when the last of them leaves. */
export class MergingQueue<T> {
  readonly #turns = new Map<string, Turn<T>>()
  readonly #lastOfLane = new Map<string | undefined, Promise<unknown>>()

  get size(): number {
    return this.#turns.size
  }

  has(key: string): boolean {
    return this.#turns.has(key)
  }

  /** Gives undefined as soon as `signal` aborts. */
  async run(
    key: string,
    job: (withdrawn: AbortSignal) => Promise<T>,
    signal?: AbortSignal,
    lane?: string,
  ): Promise<T | undefined> {
    const turn = this.#turns.get(key) ?? this.#add(key, job, lane)
    turn.waiters++
    try {
      return await untilAborted(turn.result, signal)
    } finally {
      if (--turn.waiters === 0) turn.withdrawn.abort()
      if (turn.waiters === 0 && this.#turns.get(key) === turn) this.#turns.delete(key)
    }
  }

  #add(key: string, job: (withdrawn: AbortSignal) => Promise<T>, lane: string | undefined): Turn<T> {
    const withdrawn = new AbortController()
    const { signal } = withdrawn
    const result = Promise.resolve(this.#lastOfLane.get(lane))
      .then(() => (signal.aborted ? undefined : untilAborted(job(signal), signal)))
      // A caller who arrives after the answer has not been answered.
      .finally(() => this.#turns.get(key) === turn && this.#turns.delete(key))
    const turn: Turn<T> = { result, withdrawn, waiters: 0 }
    const leave = (): unknown => this.#lastOfLane.get(lane) === last && this.#lastOfLane.delete(lane)
    const last: Promise<unknown> = result.then(leave, leave)
    this.#lastOfLane.set(lane, last)
    this.#turns.set(key, turn)
    return turn
  }
}

function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const stop = (): void => resolve(undefined)
    if (signal?.aborted) stop()
    signal?.addEventListener('abort', stop, { once: true })
    work.then(resolve, reject).finally(() => signal?.removeEventListener('abort', stop))
  })
}
