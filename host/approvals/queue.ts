interface Turn<T> {
  result: Promise<T | undefined>
  withdrawn: AbortController
  waiters: number
}

/** Runs one job at a time. Callers with the same key share a job, which is withdrawn when the last of them leaves. */
export class MergingQueue<T> {
  readonly #turns = new Map<string, Turn<T>>()
  #last: Promise<unknown> = Promise.resolve()

  get size(): number {
    return this.#turns.size
  }

  has(key: string): boolean {
    return this.#turns.has(key)
  }

  /** Gives undefined as soon as `signal` aborts. */
  async run(key: string, job: (withdrawn: AbortSignal) => Promise<T>, signal?: AbortSignal): Promise<T | undefined> {
    const turn = this.#turns.get(key) ?? this.#add(key, job)
    turn.waiters++
    try {
      return await untilAborted(turn.result, signal)
    } finally {
      if (--turn.waiters === 0) turn.withdrawn.abort()
      if (turn.waiters === 0 && this.#turns.get(key) === turn) this.#turns.delete(key)
    }
  }

  #add(key: string, job: (withdrawn: AbortSignal) => Promise<T>): Turn<T> {
    const withdrawn = new AbortController()
    const { signal } = withdrawn
    const result = this.#last
      .then(() => (signal.aborted ? undefined : untilAborted(job(signal), signal)))
      // A caller who arrives after the answer has not been answered.
      .finally(() => this.#turns.get(key) === turn && this.#turns.delete(key))
    const turn: Turn<T> = { result, withdrawn, waiters: 0 }
    this.#last = result.catch(() => {})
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
