// Both ends of a callback remember the last few lists that it was given, so that only what is new has to cross.

interface Delta {
  slot: number
  keep: number
  add: unknown[]
}

/** Two for each session that is at work, its messages and its tools. A list that has lost its slot is merely sent whole. */
const slotCount = 256

export class Histories {
  /** The most recently used comes last. */
  readonly #lists = new Map<number, readonly unknown[]>()

  toDelta(list: readonly unknown[]): Delta {
    const known = this.#lists.entries().find(([, earlier]) => earlier[0] === list[0])
    const slot = known?.[0] ?? (this.#lists.size < slotCount ? this.#lists.size : this.#lists.keys().next().value!)
    const earlier = known?.[1] ?? []
    let keep = 0
    while (keep < earlier.length && earlier[keep] === list[keep]) keep++
    this.#lists.delete(slot)
    this.#lists.set(slot, list.slice())
    return { slot, keep, add: list.slice(keep) }
  }

  fromDelta({ slot, keep, add }: Delta): unknown[] {
    const list = (this.#lists.get(slot) ?? []).slice(0, keep).concat(add)
    this.#lists.set(slot, list)
    return list.slice()
  }
}

export type { Delta }
