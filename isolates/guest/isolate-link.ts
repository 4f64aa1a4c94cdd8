// Joins a guest in an isolate to its runner, and gives it the web's globals.
import type { Api } from '../../sdk/contracts/define.ts'
import { load, scope, type FetchReply, type FetchRequest } from '../globals/bridge.ts'
import { installGlobals } from '../globals/index.ts'
import type { Delivery } from '../runner/cell.ts'
import type { Control } from '../wire/control.ts'
import type { Platform } from './guest.ts'

declare const __cordonRunner: {
  post(kind: 'message' | 'setTimer' | 'clearTimer', number: number, text?: string | number): void
  ask(channel: number, text: string): string
  call(name: string, args: unknown[]): unknown
}

export interface IsolateGuest {
  host: Api<Control['cellHost']>
  load?(namespace: Promise<unknown>): void
  receive(deliveries: Delivery[]): void
  crash(error: unknown): void
}

export type Receiver = (kind: 'load' | 'messages' | 'timer' | 'rejection', value: unknown) => void

/** Gives the one function that the runner calls. */
export function link(create: (platform: Platform) => IsolateGuest): Receiver {
  const runner = __cordonRunner
  const evaluate: (code: unknown) => never = eval as never

  const { fireTimer } = installGlobals({
    setTimer: (id, delayMs) => runner.post('setTimer', id, delayMs),
    clearTimer: (id) => runner.post('clearTimer', id),
    log: (level, text) => guest.host.log(level, text),
    uncaught: (error) => guest.crash(error),
    native: runner.call,
  })

  const guest = create({
    send: (channel, text) => runner.post('message', channel, text),
    ask: runner.ask,
    defer: (work) => void afterReadyPromises().then(work),
    library: (name) => evaluate(runner.call('library', [name])),
    format: (...args) => load<typeof import('node:util')>('inspect').format(...args),
  })
  scope.__cordon.fetch = brokeredFetch

  /** An isolate has no event loop to wait for, and a timer would cost two trips to the runner. */
  async function afterReadyPromises(): Promise<void> {
    for (let turn = 0; turn < 64; turn++) await undefined
  }

  async function brokeredFetch(request: FetchRequest, signal: AbortSignal): Promise<FetchReply> {
    const parts = guest.host.fetch(request, signal)[Symbol.asyncIterator]()
    const { head } = (await parts.next()).value
    async function* body(): AsyncGenerator<Uint8Array> {
      for await (const { data } of { [Symbol.asyncIterator]: () => parts }) yield data!
    }
    return { ...head, body: body() }
  }

  return (kind, value) => {
    if (kind === 'messages') guest.receive(value as Delivery[])
    else if (kind === 'timer') fireTimer(value as number)
    else if (kind === 'load') guest.load?.(Promise.try(() => evaluate(value)))
    else guest.host.log('warn', `A rejection was not handled: ${value}`)
  }
}
