// One mounting's listeners and dispatches, on the supervisor's bus.
import { catalogue } from '../../isolates/wire/catalogue.ts'
import type { AnyFunction } from '../../isolates/wire/codec.ts'
import type { Control, ListenOptions } from '../../isolates/wire/control.ts'
import { noSuchMethod, type Served } from '../../isolates/wire/peer.ts'
import { own } from '../../isolates/wire/signatures.ts'
import { FiberState, type Context } from '../../kernel/index.ts'
import type { Api } from '../../sdk/contracts/define.ts'
import type { Permission } from '../../sdk/contracts/permissions.ts'
import { about, scopeOf, type Scope } from '../services/caller.ts'
import type { Cell } from './cell.ts'
import { confineListener } from './listeners.ts'

export class MountEvents {
  readonly #cell: Cell
  readonly #guest: Api<Control['mount']>
  readonly #unheard = new Set<string>()

  constructor(cell: Cell, guest: Api<Control['mount']>) {
    this.#cell = cell
    this.#guest = guest
  }

  serveListening(ctx: Context, name: string): Served {
    const event = own(catalogue.events, name)
    if (!event) throw noSuchMethod(name)
    this.#demand(ctx, name, event.on.permission)
    return {
      signature: event.on,
      run: ([callback, options]) => {
        const { prepend, except } = options as ListenOptions
        const listener = confineListener(name, event, callback as AnyFunction, this.#cell)
        const filtered: AnyFunction = (session, logged) =>
          except!.includes((logged as { type: string }).type) ? undefined : listener(session, logged)
        return ctx.events.on(name, except && name === 'session/event' ? filtered : listener, { prepend })
      },
    }
  }

  serveDispatch(ctx: Context, name: string): Served {
    const event = own(catalogue.events, name)
    if (!event?.dispatch) throw noSuchMethod(name)
    this.#demand(ctx, name, event.dispatch.permission)
    return {
      signature: event.dispatch,
      run: async (args) => {
        if (event.mode !== 'serial') this.#spareUnheard(ctx, name)
        const self = about(sessionAmong(args) ?? scopeOf(ctx))
        if (event.mode !== 'waterfall') return ctx.events[event.mode as 'emit' | 'serial'](self, name, ...args)
        if (ctx.events.listeners(name, self).length === 0) return undefined
        return { value: await ctx.events.waterfall(self, name, ...args) }
      },
    }
  }

  /** The news of a first listener travels ahead of whatever would make the cell dispatch again, so none is missed. */
  #spareUnheard(ctx: Context, name: string): void {
    if (ctx.events.count(name) > 0 || this.#unheard.has(name) || ctx.fiber.state !== FiberState.ACTIVE) return
    const notice = (heard: string): void => {
      if (heard !== name) return
      stopWatching()
      this.#unheard.delete(name)
      this.#guest.setHeard(name, true)
    }
    const stopWatching = ctx.fiber.ctx.on('internal/listener', notice, { global: true })
    this.#unheard.add(name)
    this.#guest.setHeard(name, false)
  }

  #demand(ctx: Context, name: string, permission: Permission): void {
    this.#cell.owner.authority.demand({ kind: 'event', name, permission }, scopeOf(ctx)?.id)
  }
}

/** An event that a cell may dispatch names its agent in its first argument or its last. There it can only be a handle. */
function sessionAmong(args: unknown[]): Scope | undefined {
  const holder = typeof args.at(-1) === 'function' ? args[0] : args.at(-1)
  return (holder as { agent?: { session: Scope } }).agent?.session
}
