// One end of a channel. The same code runs in the supervisor, in runners and in cells; the supervisor's end also has
// a `Guard`, and believes nothing that has not passed it.
import type { Api, Methods, Off } from '../../sdk/contracts/define.ts'
import { isDeeperThan, type AnyFunction } from './codec.ts'
import { errorData, toError, wireError } from './errors.ts'
import type { Histories } from './histories.ts'
import { Borrowing, Ledger, Loan, type ObjectTable } from './loans.ts'
import { isMessage, type Call, type Message } from './messages.ts'
import { own, type Signature, type Slot } from './signatures.ts'
import { StreamReader, StreamSender } from './streams.ts'

export interface Served {
  signature: Signature
  /** `returnedSignal` is one of this side's own signals that came back among the arguments. */
  run(args: unknown[], returnedSignal: AbortSignal | undefined): unknown
}

export interface Guard {
  /** Names the other side in errors. */
  label: string
  limits: { frameDepth: number; handles: number; pendingCalls: number; heldBytes: number; callDeadlineMs: number }
  /** What is wrong with a value, if anything. */
  check(slot: Slot, value: unknown): string | undefined
  /** The other side has broken the protocol or a limit, and must be stopped. */
  violated(reason: string): void
}

export interface PeerOptions {
  send(text: string): void
  /** Blocks until the answer is there. Only a cell has it. */
  ask?(text: string): string
  /** Throws if there is no such method, or if the caller may not use it. */
  serve(target: string, method: string, scope: number | undefined): Served
  /** Runs work once the promises that are ready have run. */
  defer(work: () => void): void
  /** A call that expects no answer has failed. */
  report(error: unknown): void
  objects?: ObjectTable
  guard?: Guard
}

export type Address = Pick<Call, 'to' | 'method' | 'scope'>

interface Outgoing {
  signature: Signature
  loan: Loan
  resolve(value: unknown): void
  reject(error: unknown): void
  reader?: StreamReader
  timer?: ReturnType<typeof setTimeout>
}

interface Incoming {
  borrowing: Borrowing
  sender?: StreamSender
}

const blockingModes = ['sync', 'property', 'register']

export class Peer {
  readonly #options: PeerOptions
  readonly #ledger: Ledger
  readonly #outgoing = new Map<number, Outgoing>()
  readonly #incoming = new Map<number, Incoming>()
  readonly #registrations = new Map<number, { off: Off; size: number }>()
  /** The size of the open calls and registrations that the other side has made. */
  #heldBytes = 0
  #lastCall = 0
  #closed: Error | undefined

  constructor(options: PeerOptions) {
    this.#options = options
    this.#ledger = new Ledger({
      objects: options.objects,
      isSupervisor: options.guard !== undefined,
      sendAbort: (id, reason) => this.#post({ type: 'abort', id, reason }),
      callBack: (to, signature, args, histories) => this.call({ to }, signature, args, histories),
    })
  }

  /** Everything that is lent, borrowed or registered. */
  get handleCount(): number {
    const { callbacks, lentSignals, borrowedSignals } = this.#ledger
    return callbacks.size + lentSignals.size + borrowedSignals.size + this.#registrations.size
  }

  /** The methods of a target on the other side, as an object. */
  remote<C extends Methods>(to: string, signatures: Record<keyof C, Signature>): Api<C> {
    const methods = Object.entries(signatures).map(([method, signature]) => [
      method,
      (...args: unknown[]) => this.call({ to, method }, signature, args),
    ])
    return Object.fromEntries(methods) as Api<C>
  }

  /** Gives what the signature's mode says: a value, a disposer, a promise, an async iterable or nothing. */
  call(address: Address, signature: Signature, args: unknown[], histories?: () => Histories): unknown {
    const { mode } = signature
    const id = mode === 'notify' ? 0 : ++this.#lastCall
    const loan = new Loan(this.#ledger, { lasting: id !== 0, histories })
    const write = (): string => {
      if (this.#closed) throw this.#closed
      const encoded: Call['args'] = {}
      signature.params.forEach(({ shape }, index) => (encoded[index] = loan.encode(shape, args[index])))
      return JSON.stringify({ type: 'call', id, ...address, args: encoded } satisfies Call)
    }
    if (mode === 'notify') return this.#closed ? undefined : this.#options.send(write())
    if (blockingModes.includes(mode)) return this.#callBlocking(id, signature, loan, write)

    const start = (outgoing: Outgoing): void => {
      this.#outgoing.set(id, outgoing)
      try {
        this.#options.send(write())
        this.#watchDeadline(id, outgoing)
      } catch (error) {
        this.#finish(id)?.reject(error)
      }
    }
    if (mode === 'async') return new Promise((resolve, reject) => start({ signature, loan, resolve, reject }))
    const reader: StreamReader = new StreamReader({
      start: () =>
        start({ signature, loan, reader, resolve: () => reader.end({}), reject: (error) => reader.end({ error }) }),
      more: () => this.#post({ type: 'more', id }),
      stop: () => this.#finish(id) && this.#post({ type: 'stop', id }),
    })
    return reader
  }

  /** With `answer`, the other side is blocked until that has been called. */
  receive(text: string, answer?: (text: string) => void): void {
    if (this.#closed) return answer?.(JSON.stringify({ type: 'error', id: 0, error: errorData(this.#closed) }))
    const message = this.#parse(text)
    if (message?.type === 'call') return this.#serve(message, text.length, answer)
    if (answer) return this.#options.guard?.violated('it waited for an answer to something that is not a call')
    switch (message?.type) {
      case 'ok':
      case 'items':
        return this.#takeResult(message)
      case 'error':
        return this.#finish(message.id)?.reject(toError(message.error))
      case 'more':
      case 'stop':
        return this.#incoming.get(message.id)?.sender?.[message.type]()
      case 'undo':
        return this.#undo(message.id)
      case 'abort':
        return this.#ledger.borrowedSignals.get(message.id)?.abort(toError(message.reason))
    }
  }

  /** Fails every open call in both directions, and undoes what the other side has registered. */
  close(reason: Error): void {
    if (this.#closed) return
    this.#closed = reason
    for (const id of [...this.#outgoing.keys()]) this.#finish(id)?.reject(reason)
    for (const controller of [...this.#ledger.borrowedSignals.values()]) controller.abort(reason)
    for (const { sender } of this.#incoming.values()) sender?.stop()
    for (const id of [...this.#registrations.keys()].reverse()) this.#undo(id)
    this.#ledger.callbacks.clear()
  }

  #post(message: Message): void {
    if (!this.#closed) this.#options.send(JSON.stringify(message))
  }

  #parse(text: string): Message | undefined {
    const { guard } = this.#options
    if (!guard) return JSON.parse(text) as Message
    let message: unknown
    try {
      message = JSON.parse(text)
    } catch {
      return void guard.violated('it sent a message that is not JSON')
    }
    const { frameDepth } = guard.limits
    if (text.length > 2 * frameDepth && isDeeperThan(frameDepth, message)) {
      return void guard.violated(`it sent a message nested deeper than the limit frameDepth (${frameDepth})`)
    }
    return isMessage(message) ? message : void guard.violated('it sent a malformed message')
  }

  #callBlocking(id: number, signature: Signature, loan: Loan, write: () => string): unknown {
    let isKept = false
    try {
      const reply = JSON.parse(this.#options.ask!(write())) as Message & { type: 'ok' | 'error' }
      if (reply.type === 'error') throw toError(reply.error)
      if (signature.mode !== 'register') return new Borrowing(this.#ledger).decode(signature.returns.shape, reply.value)
      isKept = true
      return () => {
        loan.end()
        this.#post({ type: 'undo', id })
      }
    } finally {
      if (!isKept) loan.end()
    }
  }

  #watchDeadline(id: number, outgoing: Outgoing): void {
    const { guard } = this.#options
    if (!guard) return
    const { loan, signature } = outgoing
    const { callDeadlineMs } = guard.limits
    const arm = (): void => void (outgoing.timer ??= setTimeout(expire, callDeadlineMs))
    const expire = (): void => {
      // A listener that is waiting in `next` is not the one who is late.
      if (loan.wasBusy()) return void outgoing.timer!.refresh()
      if (outgoing.reader) this.#post({ type: 'stop', id })
      const limit = `the limit callDeadlineMs (${callDeadlineMs})`
      this.#finish(id)?.reject(wireError('DEADLINE', `${guard.label} did not answer within ${limit}`))
    }
    if (!signature.patient || loan.isAborted) arm()
    else loan.onAbort = arm
  }

  #finish(id: number): Outgoing | undefined {
    const outgoing = this.#outgoing.get(id)
    this.#outgoing.delete(id)
    if (outgoing?.timer) clearTimeout(outgoing.timer)
    outgoing?.loan.end()
    return outgoing
  }

  #takeResult(message: Message & { type: 'ok' | 'items' }): void {
    const { id } = message
    const outgoing = this.#outgoing.get(id)
    if (!outgoing) return
    const { reader, signature } = outgoing
    const { guard } = this.#options
    const borrowing = new Borrowing(this.#ledger)
    const decode = (value: unknown): unknown => {
      const problem = guard?.check(signature.returns, value)
      if (problem) throw wireError('BAD_RESULT', `${guard!.label} gave an invalid answer: ${problem}`)
      return borrowing.decode(signature.returns.shape, value)
    }
    try {
      if (message.type === 'ok') {
        const value = reader ? undefined : decode(message.value)
        this.#finish(id)!.resolve(value)
      } else if (!reader?.add(message.items.map(decode))) {
        guard?.violated('it sent items that nobody asked for')
      }
    } catch (error) {
      if (reader) this.#post({ type: 'stop', id })
      this.#finish(id)?.reject(error)
    } finally {
      borrowing.end()
    }
  }

  #serve(call: Call, size: number, answer: ((text: string) => void) | undefined): void {
    const { id, to } = call
    const { guard, report } = this.#options
    const excess = guard && this.#excess(id, size, guard)
    if (excess) return guard.violated(excess)
    const callback = typeof to === 'number' ? this.#ledger.callbacks.get(to) : undefined
    const incoming: Incoming = { borrowing: new Borrowing(this.#ledger, callback) }
    const respond = (reply: () => Message): void => {
      const send = answer ?? ((text: string) => void (this.#closed || this.#options.send(text)))
      try {
        send(JSON.stringify(reply()))
      } catch (error) {
        send(JSON.stringify({ type: 'error', id, error: errorData(error) }))
      }
    }
    const end = (): void => {
      this.#incoming.delete(id)
      this.#heldBytes -= size
      incoming.borrowing.end()
      callback?.loan.leave()
    }
    const fail = (error: unknown): void => {
      end()
      if (id !== 0 || answer) respond(() => ({ type: 'error', id, error: errorData(error) }))
      else if (callback || typeof to === 'string') report(error)
    }

    this.#heldBytes += size
    callback?.loan.enter()
    try {
      if (typeof to === 'number' && !callback) throw wireError('BAD_HANDLE', 'That callback is no longer held')
      const { signature, run }: Served = callback
        ? { signature: callback.signature, run: (args) => callback.run(...args) }
        : this.#options.serve(to as string, call.method!, call.scope)
      const { mode, returns } = signature
      if (blockingModes.includes(mode) !== (answer !== undefined) || (mode === 'notify') !== (id === 0)) {
        throw wireError('BAD_ARGUMENTS', `This is a call of mode ${mode}`)
      }
      const result = run(this.#argumentsOf(call, signature, incoming.borrowing), incoming.borrowing.returnedSignal)
      // An answer overtakes the messages that wait for a blocked cell, so it cannot build on them.
      const encode = (value: unknown): unknown =>
        new Loan(this.#ledger, { whole: !!answer }).encode(returns.shape, value)
      const succeed = (value?: unknown): void => {
        end()
        if (id !== 0) respond(() => ({ type: 'ok', id, value: encode(value) }))
      }
      if (mode === 'register') {
        this.#registrations.set(id, { off: result as Off, size })
        this.#heldBytes += size
        // Registering may itself have ended the other side, and then nobody else would undo this.
        if (this.#closed) this.#undo(id)
        return succeed()
      }
      if (answer) return succeed(result)
      if (id !== 0) this.#incoming.set(id, incoming)
      if (mode !== 'stream') return void Promise.resolve(result).then(succeed, fail)
      const sendItems = (items: string): void => this.#options.send(`{"type":"items","id":${id},"items":${items}}`)
      incoming.sender = new StreamSender(sendItems, this.#options.defer)
      incoming.sender.pump(result, (item) => JSON.stringify(encode(item)) ?? 'null').then(succeed, fail)
    } catch (error) {
      fail(error)
    }
  }

  #excess(id: number, size: number, { limits }: Guard): string | undefined {
    if (this.#incoming.has(id) || this.#registrations.has(id)) return 'it used the id of an open call again'
    if (this.#incoming.size >= limits.pendingCalls) return `it passed the limit pendingCalls (${limits.pendingCalls})`
    if (this.#heldBytes + size > limits.heldBytes) return `it passed the limit heldBytes (${limits.heldBytes})`
    return this.handleCount > limits.handles ? `it passed the limit handles (${limits.handles})` : undefined
  }

  #argumentsOf({ to, method, args }: Call, { params }: Signature, borrowing: Borrowing): unknown[] {
    return params.map((slot, index) => {
      const problem = this.#options.guard?.check(slot, args[index])
      const name = typeof to === 'string' ? `${to}.${method}` : 'a callback'
      if (problem) throw wireError('BAD_ARGUMENTS', `Argument ${index + 1} of ${name} is invalid: ${problem}`)
      return borrowing.decode(slot.shape, args[index])
    })
  }

  #undo(id: number): void {
    const { off, size = 0 } = this.#registrations.get(id) ?? {}
    this.#registrations.delete(id)
    this.#heldBytes -= size
    Promise.try(() => off?.()).catch(this.#options.report)
  }
}

/** Serves one method of an object that implements a table of signatures. */
export function served(signatures: Record<string, Signature>, implementation: object, method: string): Served {
  const signature = own(signatures, method)
  if (!signature) throw noSuchMethod(method)
  return { signature, run: (args) => (implementation as Record<string, AnyFunction>)[method]!(...args) }
}

export function noSuchMethod(name: string): Error {
  return wireError('NO_SUCH_METHOD', `There is no ${JSON.stringify(name.slice(0, 200))} to call`)
}
