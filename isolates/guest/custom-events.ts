// A plugin's own events. Its own listeners always get the real `this` and arguments; other cells get a copy as JSON.
// `emit` and `parallel` run the local listeners at once. In `serial` and `waterfall` the order matters, so when another
// cell listens too, the supervisor calls every listener in turn.
import { Context, Service, type Callback, type DispatchMode, type EventOptions } from '../../kernel/index.ts'
import type { Off } from '../../sdk/contracts/define.ts'
import { catalogue } from '../wire/catalogue.ts'
import type { AnyFunction } from '../wire/codec.ts'
import type { CustomDispatch } from '../wire/control.ts'
import type { Peer } from '../wire/peer.ts'
import { owned, scopeOf } from './objects.ts'

type Self = { [Context.filter]?(listener: Context): boolean } | null

export class CustomEvents {
  readonly #peer: Peer
  /** The dispatches of this cell that the supervisor is running. */
  readonly #running = new Map<number, { self: Self; values: unknown[] }>()
  #lastId = 0

  constructor(peer: Peer) {
    this.#peer = peer
  }

  listen(name: string, listener: Callback, { prepend, global }: EventOptions, ctx: Context, local: () => Off): Off {
    const shared = (copy: unknown[], next?: AnyFunction, id?: number): unknown => {
      const { self = null, values = copy } = this.#running.get(id!) ?? {}
      if (!global && !hears(self, ctx)) return next?.()
      return Reflect.apply(listener, ctx.reflect.trace(self), [...values, ...(next ? [next] : [])])
    }
    const share = (): Off => this.#call(ctx, 'listen', name, shared, { prepend }) as Off
    const offs = [scopeOf(ctx) === undefined ? share() : owned(ctx, share, `agent.ctx.on(${name})`), local()]
    return () => offs.forEach((off) => off())
  }

  dispatch(mode: DispatchMode, name: string, args: unknown[], local: () => unknown, ctx: Context, self: Self): unknown {
    // To a filter, every other cell looks like the root.
    const audience: CustomDispatch = { realm: self instanceof Service ? self.name : undefined }
    if (!hears(self, ctx.root) || !this.#call(ctx, 'isHeardElsewhere', name, audience)) return local()
    if (mode === 'bail') {
      throw new TypeError(`Another plugin listens to ${name}, and bail cannot wait for another cell. Use ctx.serial.`)
    }
    const values = mode === 'waterfall' ? args.slice(0, -1) : args
    const next = mode === 'waterfall' ? () => (args.at(-1) as AnyFunction)(...values) : undefined
    const send = (id?: number): Promise<unknown> =>
      this.#call(ctx, 'dispatch', mode, name, values, next, { ...audience, id }) as Promise<unknown>
    if (mode === 'emit') {
      send().catch((error: unknown) => ctx.logger.error(error))
      return local()
    }
    if (mode === 'parallel') return together(send(), local() as Promise<unknown>)
    const id = ++this.#lastId
    this.#running.set(id, { self, values })
    return send(id).finally(() => this.#running.delete(id))
  }

  #call(ctx: Context, method: 'listen' | 'isHeardElsewhere' | 'dispatch', ...args: unknown[]): unknown {
    return this.#peer.call({ to: 'mountHost', method, scope: scopeOf(ctx) }, catalogue.control.mountHost[method], args)
  }
}

function hears(self: Self, listener: Context): boolean {
  return self?.[Context.filter]?.(listener) ?? true
}

async function together(...dispatches: Promise<unknown>[]): Promise<void> {
  const failures = (await Promise.allSettled(dispatches)).filter((outcome) => outcome.status === 'rejected')
  if (failures.length > 0) throw new AggregateError(failures.flatMap(({ reason }) => reason.errors ?? reason))
}
