// Events and cancellation. Every cell uses signals at once, so these are small and eager. There is no tree of targets.
import { runTask } from './timers.ts'

const legacyCodes: Record<string, number> = { InvalidCharacterError: 5, AbortError: 20, TimeoutError: 23 }

export function createSignals(uncaught: (error: unknown) => void): object {
  class DOMException extends Error {
    readonly code: number

    constructor(message = '', name: string | { name?: string; cause?: unknown } = 'Error') {
      super(message, typeof name === 'string' ? undefined : name)
      this.name = typeof name === 'string' ? name : (name.name ?? 'Error')
      this.code = legacyCodes[this.name] ?? 0
    }
  }

  const stopped = new WeakSet<Event>()

  class Event {
    readonly type: string
    readonly cancelable: boolean
    defaultPrevented = false
    target: EventTarget | null = null
    currentTarget: EventTarget | null = null

    constructor(type: string, init?: { cancelable?: boolean }) {
      this.type = String(type)
      this.cancelable = Boolean(init?.cancelable)
    }

    preventDefault(): void {
      this.defaultPrevented = this.cancelable
    }

    stopPropagation(): void {}

    stopImmediatePropagation(): void {
      stopped.add(this)
    }
  }

  class CustomEvent extends Event {
    readonly detail: unknown

    constructor(type: string, init?: { cancelable?: boolean; detail?: unknown }) {
      super(type, init)
      this.detail = init?.detail ?? null
    }
  }

  type Listener = ((event: Event) => unknown) | { handleEvent(event: Event): unknown }

  class EventTarget {
    /** For each type, its listeners and whether they run only once. */
    readonly #listeners = new Map<string, Map<Listener, boolean>>()

    addEventListener(
      type: string,
      listener: Listener | null,
      options?: { once?: boolean; signal?: AbortSignal },
    ): void {
      const listeners = this.#listeners.get(type) ?? new Map<Listener, boolean>()
      if (!listener || listeners.has(listener) || options?.signal?.aborted) return
      this.#listeners.set(type, listeners.set(listener, Boolean(options?.once)))
      options?.signal?.addEventListener('abort', () => listeners.delete(listener), { once: true })
    }

    removeEventListener(type: string, listener: Listener): void {
      this.#listeners.get(type)?.delete(listener)
    }

    dispatchEvent(event: Event): boolean {
      const listeners = this.#listeners.get(event.type) ?? new Map<Listener, boolean>()
      event.target = event.currentTarget = this
      for (const [listener, once] of [...listeners]) {
        if (!listeners.has(listener)) continue
        if (once) listeners.delete(listener)
        runTask(
          () => (typeof listener === 'function' ? listener.call(this, event) : listener.handleEvent(event)),
          uncaught,
        )
        if (stopped.delete(event)) break
      }
      event.currentTarget = null
      return !event.defaultPrevented
    }
  }

  let abort: (signal: AbortSignal, reason: unknown) => void

  class AbortSignal extends EventTarget {
    #aborted = false
    #reason: unknown
    /** Signals made by `any` that follow this one, and the ones that this one follows. */
    readonly #followers = new Set<AbortSignal>()
    #sources: AbortSignal[] = []
    onabort: ((event: Event) => unknown) | null = null

    static {
      abort = (signal, reason = new DOMException('This operation was aborted', 'AbortError')) => {
        if (signal.#aborted) return
        // Every follower is marked before any listener runs. A Set's iteration also visits what is added meanwhile.
        const affected = new Set([signal])
        for (const each of affected) {
          each.#aborted = true
          each.#reason = reason
          for (const source of each.#sources.splice(0)) source.#followers.delete(each)
          for (const follower of each.#followers) affected.add(follower)
        }
        for (const each of affected) {
          const event = new Event('abort')
          each.dispatchEvent(event)
          runTask(() => each.onabort?.(event), uncaught)
        }
      }
    }

    static abort(reason?: unknown): AbortSignal {
      const signal = new AbortSignal()
      abort(signal, reason)
      return signal
    }

    static timeout(ms: number): AbortSignal {
      const signal = new AbortSignal()
      setTimeout(() => abort(signal, new DOMException('The operation was aborted due to timeout', 'TimeoutError')), ms)
      return signal
    }

    static any(signals: Iterable<AbortSignal>): AbortSignal {
      const sources = [...signals]
      const aborted = sources.find((source) => source.#aborted)
      if (aborted) return AbortSignal.abort(aborted.#reason)
      const signal = new AbortSignal()
      signal.#sources = sources
      for (const source of sources) source.#followers.add(signal)
      return signal
    }

    get aborted(): boolean {
      return this.#aborted
    }

    get reason(): unknown {
      return this.#reason
    }

    throwIfAborted(): void {
      if (this.#aborted) throw this.#reason
    }
  }

  class AbortController {
    readonly signal = new AbortSignal()

    abort(reason?: unknown): void {
      abort(this.signal, reason)
    }
  }

  return { DOMException, Event, CustomEvent, EventTarget, AbortSignal, AbortController }
}
