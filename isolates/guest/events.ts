// Listeners of the events in the contracts live in the supervisor, which owns their order. A plugin's own events stay
// in its cell, with any values and no delay, unless another cell listens too.
import type { Callback, Context, DispatchMode, EventOptions } from '../../kernel/index.ts'
import type { Api, Off } from '../../sdk/contracts/define.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { catalogue } from '../wire/catalogue.ts'
import type { AnyFunction } from '../wire/codec.ts'
import type { Control } from '../wire/control.ts'
import type { Peer } from '../wire/peer.ts'
import { own } from '../wire/signatures.ts'
import { withToken } from './facades/tools.ts'
import { owned, scopeOf } from './objects.ts'

export class RemoteEvents {
  isSharing = false
  readonly #peer: Peer
  readonly #host: Api<Control['mountHost']>

  constructor(peer: Peer, host: Api<Control['mountHost']>) {
    this.#peer = peer
    this.#host = host
  }

  listen(name: string, callback: Callback, options: EventOptions, ctx: Context): Off | undefined {
    const { prepend, except } = options
    const listener = callback as AnyFunction
    const event = own(catalogue.events, name)
    if (!event) {
      const shared = (args: unknown[], next?: AnyFunction): unknown => listener(...args, ...(next ? [next] : []))
      if (this.isSharing) owned(ctx, () => this.#host.listen(name, shared, { prepend }), `shared ${name}`)
      return undefined
    }
    const hear: AnyFunction = (...args) => {
      if (name.startsWith('tools/') && args[0]) withToken(args[0] as { callId: string })
      if (!event.mode.endsWith('waterfall')) return listener(...args)
      const next = args.pop() as AnyFunction
      return listener(...args, () => (event.mutable ? next(args[0]) : next()))
    }
    const address = { to: 'on', method: name, scope: scopeOf(ctx) }
    const register = (): Off => this.#peer.call(address, event.on, [hear, { prepend, except }]) as Off
    return address.scope === undefined ? register() : owned(ctx, register, `agent.ctx.on(${name})`)
  }

  dispatch(mode: DispatchMode, name: string, args: unknown[], local: () => unknown, ctx: Context): unknown {
    const event = own(catalogue.events, name)
    if (!event) return this.isSharing && this.#host.isHeardElsewhere(name) ? this.#share(mode, name, args) : local()
    if (!event.dispatch) throw new HarnessError(`Only Cordon itself dispatches ${name}`, 'PERMISSION_DENIED')
    if (mode !== event.mode) throw new TypeError(`The event ${name} is dispatched with ctx.${event.mode}`)
    const address = { to: 'dispatch', method: name, scope: scopeOf(ctx) }
    if (mode !== 'waterfall') return this.#peer.call(address, event.dispatch, args)
    const answer = this.#peer.call(address, event.dispatch, [...args.slice(0, -1), () => local()])
    return (answer as Promise<{ value: unknown } | undefined>).then((heard) => (heard ? heard.value : local()))
  }

  #share(mode: DispatchMode, name: string, args: unknown[]): Promise<unknown> {
    if (mode === 'bail') {
      throw new TypeError(`Another plugin listens to ${name}, and bail cannot wait for another cell. Use ctx.serial.`)
    }
    const values = mode === 'waterfall' ? args.slice(0, -1) : args
    const next = mode === 'waterfall' ? () => (args.at(-1) as AnyFunction)(...values) : undefined
    return this.#host.dispatch(mode, name, values, next)
  }
}
