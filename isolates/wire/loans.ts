// Callbacks and signals are lent for the length of one call: until it is answered, its stream ends, or its
// registration is undone. Then the handle is dead, so neither side has anything to collect.
import { convert, fromBase64, idOf, toBase64, type AnyFunction, type Converter } from './codec.ts'
import { errorData, toError, wireError, type ErrorData } from './errors.ts'
import { Histories, type Delta } from './histories.ts'
import type { Shape, Signature } from './signatures.ts'

/** Objects live in the supervisor and outlast calls, so each side has its own table of them. */
export interface ObjectTable {
  /** `whole` asks for the object's state even if it has been sent before. */
  toWire(value: unknown, kind: string, whole: boolean): unknown
  fromWire(reference: unknown, kind: string): unknown
}

export interface LentCallback {
  run: AnyFunction
  signature: Signature
  loan: Loan
  histories?: Histories
}

interface Lender {
  objects?: ObjectTable
  /** Only the supervisor sends histories as deltas, and it accepts none. */
  isSupervisor: boolean
  sendAbort(id: number, reason: ErrorData): void
  callBack(id: number, signature: Signature, args: unknown[], histories: () => Histories): unknown
}

/** The handles between two peers. */
export class Ledger {
  readonly lender: Lender
  readonly callbacks = new Map<number, LentCallback>()
  readonly lentSignals = new Map<number, AbortSignal>()
  readonly borrowedSignals = new Map<number, AbortController>()
  readonly borrowedIds = new Map<AbortSignal, number>()
  lastId = 0

  constructor(lender: Lender) {
    this.lender = lender
  }
}

/** The sending side of a call or of its result. */
export class Loan implements Converter {
  onAbort: (() => void) | undefined
  isAborted = false
  readonly #ledger: Ledger
  readonly #options: { whole?: boolean; lasting?: boolean; histories?: () => Histories }
  #endings: (() => void)[] | undefined
  #running = 0
  #hasRun = false

  /** Unless the loan is `lasting`, a signal crosses as it is now and never changes. */
  constructor(ledger: Ledger, options: { whole?: boolean; lasting?: boolean; histories?: () => Histories }) {
    this.#ledger = ledger
    this.#options = options
  }

  encode(shape: Shape | null, value: unknown): unknown {
    return convert(shape, value, this)
  }

  end(): void {
    for (const ending of this.#endings?.splice(0) ?? []) ending()
  }

  enter(): void {
    this.#running++
  }

  leave(): void {
    this.#running--
    this.#hasRun = true
  }

  /** Whether one of its callbacks is running, or has finished since this was last asked. */
  wasBusy(): boolean {
    const wasBusy = this.#running > 0 || this.#hasRun
    this.#hasRun = false
    return wasBusy
  }

  callback(value: unknown, signature: Signature, holder: unknown): unknown {
    if (typeof value !== 'function') throw wireError('BAD_ARGUMENTS', `A function was expected, not ${typeof value}`)
    const { callbacks } = this.#ledger
    const id = ++this.#ledger.lastId
    callbacks.set(id, { run: value.bind(holder), signature, loan: this })
    ;(this.#endings ??= []).push(() => callbacks.delete(id))
    return { $: id }
  }

  signal(value: unknown): unknown {
    const signal = value as AbortSignal
    if (typeof signal?.addEventListener !== 'function') throw wireError('BAD_ARGUMENTS', 'An AbortSignal was expected')
    const { borrowedIds, lentSignals, lender } = this.#ledger
    // A signal goes home as itself, which tells the supervisor whose work a nested call is.
    const home = lender.isSupervisor ? undefined : borrowedIds.get(signal)
    if (home !== undefined) return { $: -home }
    this.isAborted ||= signal.aborted
    if (signal.aborted) return { $: 0, reason: errorData(signal.reason) }
    if (!this.#options.lasting) return { $: 0 }
    const id = ++this.#ledger.lastId
    const abort = (): void => {
      lender.sendAbort(id, errorData(signal.reason))
      this.onAbort?.()
    }
    signal.addEventListener('abort', abort)
    lentSignals.set(id, signal)
    ;(this.#endings ??= []).push(() => {
      signal.removeEventListener('abort', abort)
      lentSignals.delete(id)
    })
    return { $: id }
  }

  object(value: unknown, kind: string): unknown {
    return objectsOf(this.#ledger).toWire(value, kind, this.#options.whole ?? false)
  }

  bytes(value: unknown): unknown {
    return toBase64(value)
  }

  history(value: unknown): unknown {
    const { histories } = this.#options
    return histories && this.#ledger.lender.isSupervisor ? histories().toDelta(value as unknown[]) : value
  }
}

/** The receiving side of a call or of its result. */
export class Borrowing implements Converter {
  /** One of this side's own signals, if the call brought one back. */
  returnedSignal: AbortSignal | undefined
  readonly #ledger: Ledger
  readonly #target: LentCallback | undefined
  #signals: number[] | undefined

  constructor(ledger: Ledger, target?: LentCallback) {
    this.#ledger = ledger
    this.#target = target
  }

  decode(shape: Shape | null, value: unknown): unknown {
    return convert(shape, value, this)
  }

  end(): void {
    const { borrowedSignals, borrowedIds } = this.#ledger
    for (const id of this.#signals?.splice(0) ?? []) {
      borrowedIds.delete(borrowedSignals.get(id)!.signal)
      borrowedSignals.delete(id)
    }
  }

  callback(reference: unknown, signature: Signature): AnyFunction {
    const id = idOf(reference)
    const { lender } = this.#ledger
    let histories: Histories | undefined
    return (...args) => lender.callBack(id, signature, args, () => (histories ??= new Histories()))
  }

  signal(reference: unknown): AbortSignal {
    const id = idOf(reference)
    const { borrowedSignals, borrowedIds, lentSignals } = this.#ledger
    if (id < 0) {
      return (this.returnedSignal = lentSignals.get(-id) ?? AbortSignal.abort(new Error('The call is already over')))
    }
    const { reason } = reference as { reason?: unknown }
    if (reason) return AbortSignal.abort(toError(reason))
    if (borrowedSignals.has(id)) throw wireError('BAD_HANDLE', 'A signal was lent twice')
    const controller = new AbortController()
    if (id === 0) return controller.signal
    borrowedSignals.set(id, controller)
    borrowedIds.set(controller.signal, id)
    ;(this.#signals ??= []).push(id)
    return controller.signal
  }

  object(reference: unknown, kind: string): unknown {
    return objectsOf(this.#ledger).fromWire(reference, kind)
  }

  bytes(value: unknown): Uint8Array {
    return fromBase64(value)
  }

  history(value: unknown): unknown {
    if (Array.isArray(value) || this.#ledger.lender.isSupervisor) return value
    return (this.#target!.histories ??= new Histories()).fromDelta(value as Delta)
  }
}

function objectsOf({ lender }: Ledger): ObjectTable {
  if (!lender.objects) throw wireError('BAD_HANDLE', 'No objects cross here')
  return lender.objects
}
