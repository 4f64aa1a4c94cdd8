import { Type, type Static } from '@sinclair/typebox'
import { Callback, Count, Json, JsonObject, method, Nothing } from './define.ts'
import type { Api, Off } from './define.ts'

const Namespace = Type.String({ pattern: '^[a-z][a-z0-9-]{0,127}$' })

/** What the user has set in one namespace. */
export type SettingsSection = Record<string, unknown>

/** How the user's form reaches one namespace. `describe` gives a `SettingsDescriptor` without its secrets. */
export const SettingsForm = Type.Object({
  namespace: Namespace,
  describe: Callback([], JsonObject),
  mutate: Callback([Type.Array(Json), Count], Nothing),
})
export type SettingsForm = Static<typeof SettingsForm>

/** Only the calling plugin's sections cross the wire. Its schemas, defaults and checks stay in its cell. */
export const settings = {
  readSection: method('sync', 'basic', [Namespace], Type.Optional(JsonObject)),
  /** False, with nothing written, if the stored section is no longer the one in the last argument. */
  writeSection: method('async', 'basic', [Namespace, JsonObject, Type.Optional(JsonObject)], Type.Boolean()),
  offerForm: method('register', 'basic', [SettingsForm]),
  watchSections: method('register', 'basic', [Callback([], Nothing, { mode: 'notify' })]),
}
export type SettingsProvider = Api<typeof settings>

/** A schemastery schema. */
export interface SettingsSchema<Value = unknown> {
  (data: never): Value
  toJSON?(): unknown
}

export interface SettingsOptions<Value = unknown> {
  /** Lies between the schema's defaults and what the user has set. Usually the row's configuration. */
  base?: Partial<Value>
  applies?: 'live' | 'restart'
  /** Throws to refuse a value that the schema accepts. */
  validate?(value: Value): void
}

export interface SettingsScope<Value = unknown> {
  get(): Value
  watch(listener: (next: Value, previous: Value) => unknown): Off
  update(patch: object): Promise<void>
  replace(section: object): Promise<void>
}

export type SettingsEdit =
  { op: 'set'; path: readonly string[]; value: unknown } | { op: 'unset'; path: readonly string[] }

export interface SettingsSecret {
  path: string[]
  set: boolean
}

export interface SettingsDescriptor {
  ns: string
  schema: unknown
  value: unknown
  /** Counts the changes to `user` since the namespace was registered. */
  revision: number
  base?: unknown
  user?: unknown
  applies: 'live' | 'restart'
  secrets?: SettingsSecret[]
}

/** A write that names a revision fails with `SETTINGS_CONFLICT` if the section has changed since. */
export interface Settings {
  readonly writable: boolean
  register<Value>(
    namespace: string,
    schema: SettingsSchema<Value>,
    options?: SettingsOptions<Value>,
  ): SettingsScope<Value>
  get(namespace: string): unknown
  describe(options?: { redactSecrets?: boolean }): SettingsDescriptor[]
  update(namespace: string, patch: object, revision?: number): Promise<void>
  replace(namespace: string, section: object, revision?: number): Promise<void>
  mutate(namespace: string, edits: readonly SettingsEdit[], revision?: number): Promise<void>
}

declare module '../../kernel/index.ts' {
  interface Context {
    settings: Settings
  }
  /** Both are heard only by the plugin that registered the namespace. */
  interface Events {
    'settings/updated'(namespace: string, next: unknown, previous: unknown, source: 'update' | 'provider'): void
    'settings/document-updated'(namespace: string, revision: number): void
  }
}
