// Listeners of the events in the contracts live in the supervisor, which owns their order.
import type { Callback, Context, DispatchMode, EventOptions } from '../../kernel/index.ts'
import type { Off } from '../../sdk/contracts/define.ts'
import type { Message } from '../../sdk/contracts/messages.ts'
import { eventsNeverSent } from '../../sdk/dsh/events.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { catalogue } from '../wire/catalogue.ts'
import type { AnyFunction } from '../wire/codec.ts'
import type { Peer } from '../wire/peer.ts'
import { own } from '../wire/signatures.ts'
import { CustomEvents } from './custom-events.ts'
import { asSent } from './facades/llm.ts'
import { inDshShape, whole } from './facades/messages.ts'
import { asMade } from './facades/own-requests.ts'
import { withScope } from './facades/system-prompt.ts'
import { withToken } from './facades/tools.ts'
import { owned, scopeOf } from './objects.ts'

const startEvents = ['agent/created', 'agent/session-start']

/** The events whose answers may hold messages that the listener wrote. */
const messagesIn = new Map([
  ['agent/pre-step', 'messages'],
  ['tools/post-execute', 'additionalContexts'],
])

function withWholeMessages(answer: unknown, field: string): unknown {
  const messages: Message[] | undefined = Object(answer)[field]
  return Array.isArray(messages) ? { ...(answer as object), [field]: messages.map(whole) } : answer
}

export class RemoteEvents {
  isSharing = false
  readonly #peer: Peer
  readonly #custom: CustomEvents
  readonly #unheard = new Set<string>()
  /** The supervisor's word on these may be older than the cell's own listener. */
  readonly #listenedTo = new Set<string>()

  constructor(peer: Peer) {
    this.#peer = peer
    this.#custom = new CustomEvents(peer)
  }

  setHeard(name: string, isHeard: boolean): void {
    if (isHeard) this.#unheard.delete(name)
    else this.#unheard.add(name)
  }

  listen(name: string, callback: Callback, options: EventOptions, ctx: Context, local: () => Off): Off | undefined {
    const { prepend, except } = options
    const listener = callback as AnyFunction
    const event = own(catalogue.events, name)
    if (eventsNeverSent.includes(name)) ctx.logger.warn(`Cordon never sends the event ${name}`)
    if (!event) return this.isSharing ? this.#custom.listen(name, callback, options, ctx, local) : undefined
    this.#listenedTo.add(name)
    const hear: AnyFunction = (...args) => {
      if (name.startsWith('tools/') && args[0]) withToken(args[0] as never)
      if (name === 'session/event') inDshShape(args[1] as never)
      if (name === 'system-prompt/assemble') withScope(args[1] as never)
      const [heard] = args
      if (name === 'llm/stream') args[0] = asMade(heard as never)
      // A listener's promise may be waiting for the agent, which is waiting for the listener.
      if (startEvents.includes(name))
        return void Promise.try(listener, ...args).catch((error) => ctx.logger.error(error))
      if (!event.mode.endsWith('waterfall')) return listener(...args)
      const next = args.pop() as AnyFunction
      const changed = (): unknown => (args[0] === heard ? heard : asSent(args[0] as never))
      const answer = listener(...args, () => (event.mutable ? next(changed()) : next()))
      const field = messagesIn.get(name)
      return field ? Promise.resolve(answer).then((given) => withWholeMessages(given, field)) : answer
    }
    const address = { to: 'on', method: name, scope: scopeOf(ctx) }
    const register = (): Off => this.#peer.call(address, event.on, [hear, { prepend, except }]) as Off
    return address.scope === undefined ? register() : owned(ctx, register, `agent.ctx.on(${name})`)
  }

  dispatch(
    mode: DispatchMode,
    name: string,
    args: unknown[],
    local: () => unknown,
    ctx: Context,
    self: object | null,
  ): unknown {
    const event = own(catalogue.events, name)
    if (!event) return this.isSharing ? this.#custom.dispatch(mode, name, args, local, ctx, self) : local()
    if (!event.dispatch) throw new HarnessError(`Only Cordon itself dispatches ${name}`, 'PERMISSION_DENIED')
    if (mode !== event.mode) throw new TypeError(`The event ${name} is dispatched with ctx.${event.mode}`)
    if (this.#unheard.has(name) && !this.#listenedTo.has(name))
      return mode === 'waterfall' ? Promise.try(local) : undefined
    const address = { to: 'dispatch', method: name, scope: scopeOf(ctx) }
    if (mode !== 'waterfall') return this.#peer.call(address, event.dispatch, args)
    const answer = this.#peer.call(address, event.dispatch, [...args.slice(0, -1), () => local()])
    return (answer as Promise<{ value: unknown } | undefined>).then((heard) => (heard ? heard.value : local()))
  }
}
