import type { Context } from '../../kernel/index.ts'
import type { Off } from '../../sdk/contracts/define.ts'
import { covers, overlaps, type Scope } from './caller.ts'

export interface Registration<T> {
  ctx: Context
  item: T
}

/** What plugins have added to a service. Each item lasts as long as its plugin, and applies to that plugin's sessions. */
export class Registrations<T> {
  readonly #all = new Set<Registration<T>>()
  readonly #changed: ((ctx: Context) => void) | undefined

  constructor(changed?: (ctx: Context) => void) {
    this.#changed = changed
  }

  add(ctx: Context, item: T, label: string): Off {
    const entry = { ctx, item }
    return ctx.effect(() => {
      this.#all.add(entry)
      this.#changed?.(ctx)
      return () => {
        this.#all.delete(entry)
        this.#changed?.(ctx)
      }
    }, label)
  }

  /** Oldest first. */
  for(session: Scope | undefined): Registration<T>[] {
    return [...this.#all].filter(({ ctx }) => covers(ctx, session))
  }

  /** One that matches, and shares a session with `ctx`. */
  rivalOf(ctx: Context, matches: (item: T) => boolean): Registration<T> | undefined {
    return this.#all.values().find((entry) => matches(entry.item) && overlaps(entry.ctx, ctx))
  }
}
