import type { Principal } from '../../policies/index.ts'
import { fileError } from '../files/private-file.ts'
import { appendEvents } from './append.ts'
import { auditFile, type AuditEvent, type AuditType } from './format.ts'

export interface AuditEntry {
  type: AuditType
  principal: Principal
  sessionId?: string
  [detail: string]: unknown
}

/** What a module needs in order to be audited. */
export interface Auditor {
  record(entry: AuditEntry): void
}

export const auditLimits = {
  batchMs: 50,
  /** Distinct records of one type and principal in each window. More are only counted, so a flood hides no one else. */
  recordsPerWindow: 1_000,
  windowMs: 10_000,
  queuedRecords: 10_000,
  detailChars: 4_096,
} as const

export class AuditLog implements Auditor {
  readonly file: string
  /** Each hears every entry as it was given, secrets included, and must not throw. */
  readonly onRecord = new Set<(entry: AuditEntry) => void>()
  readonly #redact: (value: unknown) => unknown
  /** Keyed by content, so that repeats within a batch become one record with a count. */
  #queue = new Map<string, AuditEvent>()
  #window = { start: 0, used: new Map<string, number>() }
  #timer: NodeJS.Timeout | undefined
  #writing: Promise<unknown> = Promise.resolve()

  /** `redactor` removes known secrets from every record. */
  constructor(home: string, redactor?: { value<T>(value: T): T }) {
    this.file = auditFile(home)
    this.#redact = (value) => (redactor ? redactor.value(value) : value)
  }

  /** Never blocks and never throws. A failure to write surfaces in `flush`. */
  record(entry: AuditEntry): void {
    for (const listener of this.onRecord) listener(entry)
    const { type, principal: who, sessionId, ...detail } = entry
    const { kind, name, digest } = who
    const principal = { kind, name: name.slice(0, 256), digest: digest?.slice(0, 256) }
    const source = JSON.stringify([type, principal])
    const event = { type, principal, sessionId: sessionId?.slice(0, 256) }
    const used = this.#used(source)
    if (used < auditLimits.recordsPerWindow && this.#queue.size < auditLimits.queuedRecords) {
      const bounded = this.#bounded(detail)
      const key = JSON.stringify([source, event.sessionId, bounded])
      if (!this.#queue.has(key)) this.#window.used.set(source, used + 1)
      this.#enqueue(key, { ...event, detail: bounded })
    } else {
      this.#enqueue(source, { type, principal, detail: { omitted: 'too many records at once' } })
    }
    // A failed batch stays in the queue, and the next `flush` tries it again and reports.
    this.#timer ??= setTimeout(() => this.flush().catch(() => {}), auditLimits.batchMs)
  }

  /** Makes everything recorded so far durable, and gives the head of the chain. */
  flush(): Promise<string> {
    const written = this.#writing.then(() => this.#write())
    this.#writing = written.catch(() => {})
    return written
  }

  async #write(): Promise<string> {
    clearTimeout(this.#timer)
    this.#timer = undefined
    const batch = this.#queue
    this.#queue = new Map()
    try {
      return await appendEvents(this.file, [...batch.values()])
    } catch (cause) {
      const later = this.#queue
      this.#queue = batch
      for (const [key, event] of later) this.#enqueue(key, event)
      throw fileError(this.file, 'written', cause)
    }
  }

  #enqueue(key: string, event: Omit<AuditEvent, 'time'>): void {
    const queued = this.#queue.get(key)
    if (queued) queued.count = (queued.count ?? 1) + (event.count ?? 1)
    else this.#queue.set(key, { time: new Date().toISOString(), ...event })
  }

  #used(source: string): number {
    const now = performance.now()
    if (now - this.#window.start > auditLimits.windowMs) this.#window = { start: now, used: new Map() }
    return this.#window.used.get(source) ?? 0
  }

  /** A copy of bounded size. Secrets go first, so that no cut leaves half of one. */
  #bounded(detail: Record<string, unknown>): Record<string, unknown> {
    try {
      const text = JSON.stringify(this.#redact(JSON.parse(JSON.stringify(detail))))
      return text.length > auditLimits.detailChars ? { cut: text.slice(0, auditLimits.detailChars) } : JSON.parse(text)
    } catch {
      return { omitted: 'the detail is not JSON' }
    }
  }
}
