// A stream crosses in batches. The sender may be a few batches ahead of the reader and no more, so a slow reader holds
// up the source instead of filling memory.
import { fixedLimits } from '../../sdk/limits.ts'

export const { batchesAhead, batchCharacters } = fixedLimits.stream

export class StreamSender {
  readonly #send: (items: string) => void
  readonly #defer: (work: () => void) => void
  #items: string[] = []
  #size = 0
  #credit: number = batchesAhead
  #stopped = false
  #iterator: AsyncIterator<unknown> | undefined
  #resume: (() => void) | undefined

  constructor(send: (items: string) => void, defer: (work: () => void) => void) {
    this.#send = send
    this.#defer = defer
  }

  async pump(source: unknown, toText: (item: unknown) => string): Promise<void> {
    const iterable = (await source) as AsyncIterable<unknown>
    if (typeof iterable?.[Symbol.asyncIterator] !== 'function') throw new TypeError('An async iterable was expected')
    const iterator = (this.#iterator = iterable[Symbol.asyncIterator]())
    try {
      while (!this.#stopped) {
        const { done, value } = await iterator.next()
        if (done) return
        const text = toText(value)
        this.#size += text.length
        if (this.#items.push(text) === 1) this.#defer(() => this.#flush())
        if (this.#size < batchCharacters) continue
        if (this.#credit === 0 && !this.#stopped) await new Promise<void>((resolve) => (this.#resume = resolve))
        this.#flush()
      }
    } finally {
      // The last batch needs no credit: nothing follows it.
      this.#credit++
      this.#flush()
      this.stop()
    }
  }

  more(): void {
    this.#credit = Math.min(this.#credit + 1, batchesAhead)
    this.#flush()
    this.#resume?.()
  }

  stop(): void {
    this.#stopped = true
    this.#resume?.()
    const iterator = this.#iterator
    this.#iterator = undefined
    // The reader has gone, so there is nobody to tell if the source objects.
    Promise.try(() => iterator?.return?.()).catch(() => {})
  }

  #flush(): void {
    if (this.#items.length === 0 || this.#credit === 0 || this.#stopped) return
    this.#credit--
    this.#size = 0
    this.#send(`[${this.#items.splice(0).join(',')}]`)
  }
}

export interface StreamControls {
  start(): void
  more(): void
  stop(): void
}

/** Nothing is asked of the other side until the first item is. */
export class StreamReader implements AsyncIterableIterator<unknown> {
  readonly #controls: StreamControls
  readonly #batches: unknown[][] = []
  #current: unknown[] = []
  #index = 0
  #started = false
  #ending: { error?: unknown } | undefined
  #arrival: PromiseWithResolvers<void> | undefined

  constructor(controls: StreamControls) {
    this.#controls = controls
  }

  /** False if the sender has run further ahead than it may. */
  add(batch: unknown[]): boolean {
    this.#wake()
    return this.#batches.push(batch) <= batchesAhead + 1
  }

  end(ending: { error?: unknown }): void {
    this.#ending ??= ending
    this.#wake()
  }

  async next(): Promise<IteratorResult<unknown>> {
    if (!this.#started && !this.#ending) {
      this.#started = true
      this.#controls.start()
    }
    while (this.#index === this.#current.length) {
      const batch = this.#batches.shift()
      if (batch) {
        this.#current = batch
        this.#index = 0
        if (!this.#ending) this.#controls.more()
      } else if (this.#ending) {
        const ending = this.#ending
        this.#ending = {}
        if ('error' in ending) throw ending.error
        return { done: true, value: undefined }
      } else {
        await (this.#arrival ??= Promise.withResolvers()).promise
      }
    }
    return { done: false, value: this.#current[this.#index++] }
  }

  async return(): Promise<IteratorResult<unknown>> {
    if (this.#started && !this.#ending) this.#controls.stop()
    this.#batches.length = 0
    this.#index = this.#current.length
    this.#ending = {}
    this.#wake()
    return { done: true, value: undefined }
  }

  [Symbol.asyncIterator](): this {
    return this
  }

  #wake(): void {
    this.#arrival?.resolve()
    this.#arrival = undefined
  }
}
