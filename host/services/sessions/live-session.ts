// An open session. Its state is a fold over its events, the same for events read from the file as for new ones, so a
// resumed session is what the live one was.
import type { Message } from '../../../sdk/contracts/messages.ts'
import type { LoopEvent, Session, SessionEvent, SessionHeader, TurnEnd } from '../../../sdk/contracts/sessions.ts'
import type { FileLock } from '../../files/lock.ts'
import type { Caller, Exposed, Scope } from '../caller.ts'
import { hasShape, toLine } from './format.ts'
import { History } from './history.ts'
import { callIdOf, missingResult, Turns } from './turns.ts'
import { viewOf } from './view.ts'
import type { LogWriter } from './writer.ts'

export interface OpenLog {
  header: SessionHeader
  directory: string
  events: SessionEvent[]
  /** One line for each thing that opening had to put right. */
  repairs: string[]
  writer: LogWriter
  lock: FileLock
}

export interface SessionHooks {
  redact(data: unknown): unknown
  appended(session: LiveSession, event: SessionEvent): void
  closed(session: LiveSession): void
}

/** In the supervisor, the real object stands where a contract has its handle. */
export function asHandle(session: LiveSession): Session {
  return session as unknown as Session
}

export function asLive(session: Session): LiveSession {
  return session as unknown as LiveSession
}

export class LiveSession implements Exposed<Session>, Scope {
  readonly id: string
  readonly header: SessionHeader
  readonly directory: string
  readonly repairs: string[]
  readonly history = new History()
  readonly #log: OpenLog
  readonly #hooks: SessionHooks
  readonly #turns = new Turns()
  readonly #lastOfType = new Map<string, SessionEvent>()
  /** Calls that were given a stand-in result, whose tools may yet answer. */
  readonly #abandoned = new Set<string>()
  readonly #annotated = new Map<string, number>()
  readonly #end = new AbortController()
  #closing: Promise<void> | undefined

  constructor(log: OpenLog, hooks: SessionHooks) {
    this.id = log.header.id
    this.header = Object.freeze(log.header)
    this.directory = log.directory
    this.repairs = log.repairs
    this.#log = log
    this.#hooks = hooks
    for (const event of log.events) this.#fold(event)
  }

  get events(): readonly SessionEvent[] {
    return this.#log.events
  }

  /** The number of the last turn that began, or 0. */
  get lastTurn(): number {
    return this.#turns.lastTurn
  }

  get ended(): AbortSignal {
    return this.#end.signal
  }

  view(caller: Caller): Session {
    return viewOf(this, caller, this.#annotated)
  }

  deriveMessages(): readonly Message[] {
    return this.history.messages
  }

  last(type: string): SessionEvent | undefined {
    return this.#lastOfType.get(type)
  }

  /** The log keeps `data`, so the caller must not change it afterwards. */
  append(type: string, data: unknown, options: { source?: string; ignorable?: boolean } = {}): SessionEvent {
    if (this.#closing) throw new Error(`Session ${this.id} is closed.`)
    const masked = this.#hooks.redact(data ?? null)
    if (!hasShape(type, masked)) throw new Error(`A ${type} event lacks some of its data.`)
    if (this.#abandoned.has(callIdOf(type, masked)!) && !this.#turns.calls.has(callIdOf(type, masked)!)) {
      if (type === 'tool/call') throw new Error('The step of this tool call is over.')
      type = 'tool/late-result'
    }
    const event: SessionEvent = { seq: this.events.length, time: Date.now(), type, data: masked, ...options }
    this.#log.writer.add(toLine(event))
    this.#log.events.push(event)
    this.#fold(event)
    this.#hooks.appended(this, event)
    return event
  }

  /** Appends the loop's events, refusing one that is out of place. An end also ends what it encloses. */
  record(events: readonly LoopEvent[]): void {
    for (const event of events) {
      const objection = this.#turns.objection(event)
      if (objection) throw new Error(`The agent loop cannot log ${event.type}: ${objection}.`)
      if (event.type === 'turn/end') this.closeOpenTurn(event.data.reason)
      else if (event.type === 'step/end') this.#closeOpenStep()
      else this.append(event.type, event.data)
    }
  }

  /** Gives each waiting call its one result and ends the step and the turn. Says what it did, if a turn was open. */
  closeOpenTurn(reason: TurnEnd['reason']): string | undefined {
    const { turn } = this.#turns
    const calls = [...this.#turns.calls.values()]
    this.#closeOpenStep()
    if (turn === undefined) return undefined
    this.append('turn/end', { turn, reason })
    const started = calls.filter((call) => call.started).length
    const outcomes = ` Tool calls without a result: ${started} with outcome unknown, ${calls.length - started} not run.`
    return `Turn ${turn} was interrupted and is now closed.${calls.length > 0 ? outcomes : ''}`
  }

  /** For a fork, whose waiting calls may have run in the original, after the point where the copy ends. */
  assumeCallsStarted(): void {
    for (const call of this.#turns.calls.values()) call.started = true
  }

  /** Resolves when everything appended so far is on the disk. */
  flush(): Promise<void> {
    return this.#closing ?? this.#log.writer.flush()
  }

  /** Frees the session for another writer. It rejects if some of the log was not written, but frees it all the same. */
  close(): Promise<void> {
    return (this.#closing ??= this.#log.writer.close().finally(() => {
      this.#log.lock.release()
      this.#hooks.closed(this)
      this.#end.abort()
    }))
  }

  #closeOpenStep(): void {
    for (const call of [...this.#turns.calls.values()]) {
      this.append('tool/result', missingResult(call))
      this.#abandoned.add(call.callId)
    }
    if (this.#turns.step) this.append('step/end', this.#turns.step)
  }

  #fold(event: SessionEvent): void {
    this.#lastOfType.set(event.type, event)
    this.#turns.apply(event)
    this.history.apply(event)
  }
}
