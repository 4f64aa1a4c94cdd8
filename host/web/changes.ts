/** Lets readers sleep until something has changed. Nothing is kept for a reader, so a slow one costs nothing. */
export class Changes {
  /** A reader notes it before reading, and so misses no change that comes while it reads. */
  revision = 0
  readonly #sleepers = new Set<() => void>()

  announce(): void {
    this.revision++
    for (const wake of this.#sleepers) wake()
  }

  /** Also resolves after `atMostMs`, for what other processes change, and when the signal aborts. */
  async after(revision: number, atMostMs: number, signal: AbortSignal): Promise<void> {
    if (revision !== this.revision || signal.aborted) return
    const { promise, resolve } = Promise.withResolvers<void>()
    const wake = (): void => resolve()
    const timer = setTimeout(wake, atMostMs)
    this.#sleepers.add(wake)
    signal.addEventListener('abort', wake)
    await promise
    clearTimeout(timer)
    this.#sleepers.delete(wake)
    signal.removeEventListener('abort', wake)
  }
}
