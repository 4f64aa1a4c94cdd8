// The events that plugins make up. No contract lists them, so they carry JSON, between plugins that hold `services:own`.
import { catalogue } from '../../isolates/wire/catalogue.ts'
import type { Control, CustomDispatch } from '../../isolates/wire/control.ts'
import { noSuchMethod } from '../../isolates/wire/peer.ts'
import { own } from '../../isolates/wire/signatures.ts'
import { Context, type Fiber } from '../../kernel/index.ts'
import type { Api } from '../../sdk/contracts/define.ts'
import type { Authority } from '../authority.ts'
import { overlaps, scopeOf } from '../services/caller.ts'

/** The `this` of a dispatch that a cell began. */
interface Source {
  fiber: Fiber
  id?: number
  [Context.filter](listener: Context): boolean
}

type Host = Pick<Api<Control['mountHost']>, 'listen' | 'isHeardElsewhere' | 'dispatch'>

export function customEvents(ctx: Context, authority: Authority): Host {
  function demand(name: string): void {
    if (name.startsWith('internal/') || own(catalogue.events, name)) throw noSuchMethod(name)
    authority.demand({ kind: 'event', name, permission: 'services:own' }, scopeOf(ctx)?.id)
  }

  function sourceOf({ id, realm }: CustomDispatch): Source {
    const inRealm = (listener: Context): boolean =>
      realm === undefined || listener[Context.isolate][realm] === ctx[Context.isolate][realm]
    const hears = (listener: Context): boolean =>
      listener.fiber === ctx.fiber ? id !== undefined : overlaps(ctx, listener) && inRealm(listener)
    return { fiber: ctx.fiber, id, [Context.filter]: hears }
  }

  return {
    listen(name, callback, { prepend }) {
      demand(name)
      let hasLeft = false
      async function listener(this: Source | null, ...args: unknown[]): Promise<unknown> {
        const next = typeof args.at(-1) === 'function' ? (args.pop() as () => unknown) : undefined
        let rest: Promise<unknown> | undefined
        try {
          const id = this?.fiber === ctx.fiber ? this.id : undefined
          return await callback(args, next && (() => (rest = Promise.try(next))), id)
        } catch (error) {
          // A listener that left while the event was on its way has not failed.
          if (hasLeft && ['BAD_HANDLE', 'UNAVAILABLE'].includes(Object(error).code)) return rest ?? next?.()
          throw error
        }
      }
      const off = ctx.events.on(name, listener, { prepend })
      return () => {
        hasLeft = true
        off()
      }
    },

    isHeardElsewhere(name, dispatch) {
      demand(name)
      return ctx.events.listeners(name, sourceOf(dispatch)).some((hook) => hook.ctx.fiber !== ctx.fiber)
    },

    async dispatch(mode, name, args, next, dispatch) {
      demand(name)
      const innermost = mode === 'waterfall' ? [async () => next?.()] : []
      try {
        return await ctx.events[mode](sourceOf(dispatch), name, ...args, ...innermost)
      } catch (error) {
        // Only a message crosses, and an AggregateError has none.
        if (!(error instanceof AggregateError)) throw error
        throw new Error(error.errors.map(({ message }) => message).join('; '), { cause: error })
      }
    },
  }
}
