// The policy of a running supervisor. Only the stored grants are read again. The policy's files stay as they were at
// the start, since one of them may lie where the session can write.
import { statSync } from 'node:fs'
import type { GrantStore } from './grant-store.ts'
import type { LoadedPolicy } from './load.ts'

const pollMs = 250

export class LivePolicy {
  /** Told once `current` has been replaced. */
  readonly onChange = new Set<() => void>()
  /** Never changed in place, so whatever was worked out from it may be kept for as long as it is current. */
  current: LoadedPolicy
  readonly #store: GrantStore
  readonly #warn: (message: string) => void
  #stamp: string | undefined

  constructor(policy: LoadedPolicy, store: GrantStore, warn: (message: string) => void) {
    this.current = policy
    this.#store = store
    this.#warn = warn
  }

  /** Takes in what this or another process has granted or revoked. When nothing was, it costs one `stat`. */
  refresh(): void {
    const stamp = this.#stampNow()
    if (stamp === this.#stamp) return
    this.#stamp = stamp
    let next: LoadedPolicy
    try {
      next = this.#store.applyTo(this.current)
    } catch (error) {
      this.#warn(`No stored grant applies for now: ${(error as Error).message}`)
      next = this.#store.applyTo(this.current, [])
    }
    if (JSON.stringify(next.rules) === JSON.stringify(this.current.rules)) return
    this.current = next
    for (const listener of [...this.onChange]) listener()
  }

  /** Refreshes until the returned function is called. It does not keep the process alive. */
  follow(): () => void {
    const timer = setInterval(() => this.refresh(), pollMs).unref()
    return () => clearInterval(timer)
  }

  #stampNow(): string {
    try {
      const stats = statSync(this.#store.file, { bigint: true, throwIfNoEntry: false })
      return stats ? `${stats.ino} ${stats.size} ${stats.ctimeNs}` : 'missing'
    } catch {
      return 'unreadable'
    }
  }
}
