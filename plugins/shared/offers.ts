import type { Off } from '../../sdk/index.ts'

/** Keeps a set of registrations in step with what is wanted. One whose key stays is left alone, so it is never missing. */
export class Offers {
  readonly #made = new Map<string, Off>()

  update(wanted: [key: string, register: () => Off][]): void {
    const keys = new Set(wanted.map(([key]) => key))
    for (const [key, off] of this.#made) {
      if (keys.has(key)) continue
      this.#made.delete(key)
      off()
    }
    for (const [key, register] of wanted) if (!this.#made.has(key)) this.#made.set(key, register())
  }
}
