import { Type, type Static } from '@sinclair/typebox'
import { Callback, Count, Json, JsonObject, method, Nothing, OneOf } from './define.ts'
import type { Api, Off } from './define.ts'

const namePattern = '[a-z][a-z0-9_]{0,63}'
const Revision = Type.String({ maxLength: 64 })

/** One file of the calling plugin. No argument can name another plugin's. */
export const UnitId = Type.Object({ name: Type.String({ pattern: `^${namePattern}$` }), version: Count })
export type UnitId = Static<typeof UnitId>

export const UnitContent = Type.Object({ tables: Type.Record(Type.String(), JsonObject), global: Json })
export type UnitContent = Static<typeof UnitContent>

/** The table '' stands for the global. No `value` deletes. With `expected`, the record must still have that value. */
export const RecordWrite = Type.Object({
  table: Type.String({ pattern: `^(${namePattern})?$` }),
  key: Type.String({ maxLength: 4096 }),
  value: Type.Optional(Json),
  expected: Type.Optional(Json),
})
export type RecordWrite = Static<typeof RecordWrite>

/** A writer that last saw another revision than `previous` has missed somebody else's write. */
export const WriteOutcome = Type.Object({
  status: OneOf('written', 'absent', 'conflict'),
  previous: Revision,
  revision: Revision,
})
export type WriteOutcome = Static<typeof WriteOutcome>

/** `storage` and `storageDomain` both cross the wire as this. Schemas and tables live in the plugin's cell. */
export const storage = {
  /** Gives nothing if the unit is still at the revision named. */
  readUnit: method(
    'async',
    'basic',
    [UnitId, Type.Optional(Revision)],
    Type.Optional(Type.Object({ ...UnitContent.properties, revision: Revision })),
  ),
  writeRecord: method('async', 'basic', [UnitId, RecordWrite], WriteOutcome),
  watchUnit: method('register', 'basic', [UnitId, Callback([], Nothing, { mode: 'notify' })]),
}
export type StorageProvider = Api<typeof storage>

/** Anything with zod's `parse`. */
export interface RecordSchema<Value = unknown> {
  parse(value: unknown): Value
}

export interface DomainSpec {
  name: string
  version: number
  tables: Record<string, { valueSchema: RecordSchema }>
  global?: { schema: RecordSchema; initial: unknown }
}

export interface DomainTable<Value = unknown> {
  readonly size: number
  get(key: string): Value | undefined
  keys(): IterableIterator<string>
  entries(): IterableIterator<[string, Value]>
  put(key: string, value: Value): Promise<void>
  /** Whether there was such a record. */
  delete(key: string): Promise<boolean>
  /** `change` runs again if another session changed the record meanwhile. */
  update(key: string, change: (current: Value) => Value): Promise<Value>
}

export interface DomainGlobal<Value = unknown> {
  get(): Value
  set(value: Value): Promise<void>
}

export interface Domain<Spec extends DomainSpec = DomainSpec> {
  readonly name: string
  readonly global: DomainGlobal<ReturnType<NonNullable<Spec['global']>['schema']['parse']>>
  table<Name extends keyof Spec['tables'] & string>(
    name: Name,
  ): DomainTable<ReturnType<Spec['tables'][Name]['valueSchema']['parse']>>
  /** Resolves when the writes already asked for are done. */
  close(): Promise<void>
}

/** For the global, `table` and `key` are ''. */
export type DomainChange = { domain: string; table: string; key: string } & (
  { operation: 'put'; value: unknown } | { operation: 'deleted' }
)

export interface StorageDomain {
  open<Spec extends DomainSpec>(spec: Spec): Promise<Domain<Spec>>
  get(name: string): Domain | undefined
  closeAll(): Promise<void>
}

export interface KvUnitDescriptor extends UnitId {
  tables: readonly string[]
  hasGlobal: boolean
}

/** Records without schemas. `global` is null until it is set. */
export interface KvUnit {
  loadAll(): Promise<UnitContent>
  putRecord(table: string, key: string, value: unknown): Promise<void>
  deleteRecord(table: string, key: string): Promise<void>
  setGlobal(value: unknown): Promise<void>
  close(): Promise<void>
}

export interface StorageBackend {
  readonly kv?: { open(descriptor: KvUnitDescriptor): Promise<KvUnit> }
  close(): Promise<void>
}

/** Each plugin has a hub of its own, which starts with the backend `json` and the form `domain`. */
export interface StorageHub {
  readonly backend: {
    register(name: string, backend: StorageBackend): Off
    get(name: string): StorageBackend
    names(): string[]
  }
  readonly domain: StorageDomain
  mount(form: string, facility: unknown): Off
  form(form: string): unknown
}

declare module '../../kernel/index.ts' {
  interface Context {
    storage: StorageHub
    storageDomain: StorageDomain
  }
  interface Events {
    /** Heard only by the plugin that has the domain open. */
    'domain/changed'(change: DomainChange): void
  }
}
