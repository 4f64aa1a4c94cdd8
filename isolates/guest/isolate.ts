// The entry point of an isolate cell. The runner calls what this exports, and nothing else.
import { load, scope, type FetchReply, type FetchRequest } from '../globals/bridge.ts'
import { installGlobals } from '../globals/index.ts'
import type { Delivery } from '../runner/cell.ts'
import { Guest } from './guest.ts'

declare const __cordonRunner: {
  post(kind: 'message' | 'setTimer' | 'clearTimer', number: number, text?: string | number): void
  ask(channel: number, text: string): string
  call(name: string, args: unknown[]): unknown
}

const runner = __cordonRunner
const evaluate: (code: unknown) => never = eval as never

const { fireTimer } = installGlobals({
  setTimer: (id, delayMs) => runner.post('setTimer', id, delayMs),
  clearTimer: (id) => runner.post('clearTimer', id),
  log: (level, text) => guest.host.log(level, text),
  uncaught: (error) => guest.crash(error),
  native: runner.call,
})

const guest = new Guest({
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

export function receive(kind: 'load' | 'messages' | 'timer' | 'rejection', value: unknown): void {
  if (kind === 'messages') guest.receive(value as Delivery[])
  else if (kind === 'timer') fireTimer(value as number)
  else if (kind === 'load') guest.load(Promise.try(() => evaluate(value)))
  else guest.host.log('warn', `A rejection was not handled: ${value}`)
}
