// A domain is a copy of its file, so that reads are synchronous. A write reaches the copy only after the file, and only
// if the schema accepts it as it will be read back. Writes and reloads take turns, so the copy never goes backwards.
import type { Context } from '../../../kernel/index.ts'
import type { Off } from '../../../sdk/contracts/define.ts'
import type { Domain, DomainGlobal, DomainSpec, DomainTable } from '../../../sdk/contracts/storage.ts'
import type {
  RecordSchema,
  RecordWrite,
  StorageProvider,
  UnitId,
  WriteOutcome,
} from '../../../sdk/contracts/storage.ts'
import { HarnessError } from '../../../sdk/errors.ts'
import { toStorable } from '../../../sdk/json.ts'
import { Serial } from '../../../sdk/serial.ts'
import { own } from '../../wire/signatures.ts'
import { emitPrivately } from './per-mount.ts'

interface Entry {
  /** As stored. Kept as text, which neither a schema nor the plugin can change in place. */
  json: string
  value: unknown
}

interface Table {
  schema: RecordSchema
  entries: Map<string, Entry>
}

export class OpenDomain implements Domain {
  readonly name: string
  readonly #ctx: Context
  readonly #remote: StorageProvider
  readonly #spec: DomainSpec
  readonly #unit: UnitId
  /** The global is the one record, '', of the table ''. */
  readonly #tables = new Map<string, Table>()
  readonly #handles = new Map<string, DomainTable>()
  readonly #turns = new Serial()
  readonly #onClosed: () => void
  #revision: string | undefined
  #unwatch: Off | undefined
  #closing: Promise<void> | undefined
  #isClosed = false

  constructor(ctx: Context, remote: StorageProvider, spec: DomainSpec, onClosed: () => void) {
    this.name = spec.name
    this.#ctx = ctx
    this.#remote = remote
    this.#spec = spec
    this.#unit = { name: spec.name, version: spec.version }
    this.#onClosed = onClosed
    if (spec.global) this.#tables.set('', { schema: spec.global.schema, entries: new Map() })
    for (const [name, { valueSchema }] of Object.entries(spec.tables)) {
      this.#tables.set(name, { schema: valueSchema, entries: new Map() })
      this.#handles.set(name, this.#handle(name))
    }
  }

  get isLoaded(): boolean {
    return this.#revision !== undefined
  }

  async load(): Promise<void> {
    const reload = (): Promise<void> => this.#turns.run(() => (this.#closing ? undefined : this.#reload()))
    this.#unwatch = this.#remote.watchUnit(this.#unit, () => reload().catch(this.#warn))
    await reload()
  }

  get global(): DomainGlobal {
    const { global } = this.#spec
    if (!global) throw new TypeError(`The domain "${this.name}" declares no global.`)
    return {
      get: () => (this.#entries('').get('') ?? { value: global.initial }).value,
      set: async (value) => {
        if (value === null) throw new TypeError('A global cannot be null, which stands for one that was never set.')
        await this.#put('', '', value)
      },
    }
  }

  table(name: string): DomainTable {
    const handle = this.#handles.get(name)
    if (!handle) throw new TypeError(`The domain "${this.name}" declares no table "${name}".`)
    return handle
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#turns.run(() => {
      this.#isClosed = true
      this.#unwatch?.()
      this.#onClosed()
    }))
  }

  #handle(table: string): DomainTable {
    const entries = (): Map<string, Entry> => this.#entries(table)
    return {
      get size() {
        return entries().size
      },
      get: (key) => entries().get(key)?.value,
      keys: () => [...entries().keys()].values(),
      entries: () => [...entries()].map(([key, { value }]): [string, unknown] => [key, value]).values(),
      put: (key, value) => this.#put(table, key, value),
      delete: (key) => this.#inTurn(async () => (await this.#write({ table, key })) === 'written'),
      update: (key, change) => this.#inTurn(() => this.#update(table, key, change)),
    }
  }

  #entries(table: string): Map<string, Entry> {
    if (this.#isClosed) throw this.#closedError()
    return this.#tables.get(table)!.entries
  }

  async #put(table: string, key: string, value: unknown): Promise<void> {
    const write = { table, key, value: toStorable(value) }
    await this.#inTurn(() => this.#write(write))
  }

  async #update(table: string, key: string, change: (current: unknown) => unknown): Promise<unknown> {
    if (!this.#entries(table).has(key)) await this.#reload()
    for (let entry; (entry = this.#entries(table).get(key));) {
      const expected: unknown = JSON.parse(entry.json)
      // A copy, so that a `change` that works in place leaves no trace if its write fails.
      const next = change(this.#parse(table, key, entry.json).value)
      if ((await this.#write({ table, key, value: toStorable(next), expected })) === 'written') return next
    }
    throw domainError('missing-key', `The table "${table}" of "${this.name}" has no record "${key}" to update.`)
  }

  async #inTurn<T>(job: () => Promise<T>): Promise<T> {
    if (this.#closing) throw this.#closedError()
    return this.#turns.run(job)
  }

  async #write(write: RecordWrite): Promise<WriteOutcome['status']> {
    const { table, key, value } = write
    const entry = value === undefined ? undefined : this.#parse(table, key, JSON.stringify(value))
    const { status, previous, revision } = await this.#remote.writeRecord(this.#unit, write)
    const missedWrites = previous !== this.#revision
    this.#revision = missedWrites ? 'stale' : revision
    if (status === 'written') {
      const { entries } = this.#tables.get(table)!
      if (entry) entries.set(key, entry)
      else entries.delete(key)
      this.#announce(table, key)
    }
    if (status === 'conflict') await this.#reload()
    else if (missedWrites) await this.#reload().catch(this.#warn)
    return status
  }

  /** Takes all of the file or, if a record in it is invalid, none of it. */
  async #reload(): Promise<void> {
    const stored = await this.#remote.readUnit(this.#unit, this.#revision)
    if (!stored) return
    const changed: [table: string, key: string][] = []
    const loaded = [...this.#tables].map(([name, table]) => {
      const records = name ? own(stored.tables, name) : stored.global === null ? {} : { '': stored.global }
      const entries = new Map<string, Entry>()
      for (const [key, record] of Object.entries(records ?? {})) {
        const [json, known] = [JSON.stringify(record), table.entries.get(key)]
        entries.set(key, known?.json === json ? known : this.#parse(name, key, json))
        if (known?.json !== json) changed.push([name, key])
      }
      for (const key of table.entries.keys()) if (!entries.has(key)) changed.push([name, key])
      return { table, entries }
    })
    const wasLoaded = this.isLoaded
    for (const { table, entries } of loaded) table.entries = entries
    this.#revision = stored.revision
    if (wasLoaded) for (const [table, key] of changed) this.#announce(table, key)
  }

  #parse(table: string, key: string, json: string): Entry {
    try {
      return { json, value: this.#tables.get(table)!.schema.parse(JSON.parse(json)) }
    } catch (cause) {
      const what = table ? `The record "${key}" in the table "${table}"` : 'The global'
      const why = cause instanceof Error ? cause.message : String(cause)
      const error = domainError('invalid-record', `${what} of "${this.name}" does not fit its schema: ${why}`, cause)
      throw Object.assign(error, { detail: { table, key } })
    }
  }

  #announce(table: string, key: string): void {
    const entry = this.#tables.get(table)!.entries.get(key)
    const change = entry ? ({ operation: 'put', value: entry.value } as const) : ({ operation: 'deleted' } as const)
    emitPrivately(this.#ctx, 'domain/changed', { domain: this.name, table, key, ...change })
  }

  readonly #warn = (error: Error): void =>
    this.#ctx.logger.warn(`The domain "${this.name}" keeps the records it had. ${error.message}`)

  #closedError(): Error {
    return domainError('closed', `The domain "${this.name}" is closed.`)
  }
}

export function domainError(code: string, message: string, cause?: unknown): Error {
  return Object.assign(new HarnessError(message, code, { cause }), { name: 'DomainError' })
}
