// The notation of contracts. One definition gives a method's TypeScript type, the schema that the supervisor checks,
// the permission it needs and the way it crosses the wire. Values cross as JSON; only the positions marked here with
// Callback, Handle, Signal, Bytes or History carry anything else.
import { Type, type Static, type TOptional, type TSchema, type TUnsafe } from '@sinclair/typebox'
import type { Permission } from './permissions.ts'

/**
 * - `sync` blocks the calling cell until the supervisor answers; `property` is the same, read as a getter.
 * - `register` is synchronous too. Its callbacks live until the returned function undoes it or the plugin unloads.
 * - `async` gives a promise, `stream` an async iterable of `returns`, and `notify` expects no answer.
 *
 * A cell can serve only the last three.
 */
export type Mode = 'sync' | 'property' | 'register' | 'async' | 'stream' | 'notify'

export interface Signature<P extends TSchema[] = TSchema[], R extends TSchema = TSchema, M extends Mode = Mode> {
  mode: M
  params: P
  returns: R
  /** The call may take long: it has no deadline until its signal aborts. */
  patient?: boolean
}

export interface Method<P extends TSchema[] = TSchema[], R extends TSchema = TSchema, M extends Mode = Mode>
  extends Signature<P, R, M> {
  permission: Permission
}

export type Methods = Record<string, Method>

/** Something that lives in the supervisor and is held by cells. `state` never changes, so it crosses with the handle. */
export interface ObjectContract {
  state: TSchema
  methods: Methods
}

export type EventMode = 'emit' | 'parallel' | 'serial' | 'waterfall' | 'stream-waterfall'

export interface EventContract<
  P extends TSchema[] = TSchema[],
  R extends TSchema = TSchema,
  M extends EventMode = EventMode,
> {
  mode: M
  params: P
  returns: R
  listen: Permission
  /** Without it, only the supervisor dispatches the event. */
  dispatch?: Permission
  /** Listeners may take long, as when they wait for a person or a model. */
  patient?: boolean
}

/** What a schema's `wire` annotation says about its position. */
export type WireMark =
  | { is: 'callback'; signature: Signature }
  | { is: 'object'; kind: string }
  | { is: 'signal' | 'bytes' | 'history' | 'nothing' }

export type Awaitable<T> = T | Promise<T>

/** Undoes a registration. */
export type Off = () => void

type Value<S extends TSchema> = S extends TOptional<TSchema> ? Static<S> | undefined : Static<S>

export type Arguments<P extends TSchema[]> = P extends [infer First extends TSchema, ...infer Rest extends TSchema[]]
  ? First extends TOptional<TSchema>
    ? undefined extends Value<Rest[number]> | ([Rest[number]] extends [never] ? undefined : never)
      ? [Static<First>?, ...Partial<Arguments<Rest>>]
      : [Static<First> | undefined, ...Arguments<Rest>]
    : [Static<First>, ...Arguments<Rest>]
  : []

type Outcome<R extends TSchema> = {
  sync: Value<R>
  property: Value<R>
  register: Off
  async: Promise<Value<R>>
  stream: AsyncIterable<Static<R>>
  notify: void
}

/** The TypeScript face of a contract's methods. */
export type Api<C extends Methods> = {
  [Name in keyof C]: C[Name]['mode'] extends 'property'
    ? Value<C[Name]['returns']>
    : (...args: Arguments<C[Name]['params']>) => Outcome<C[Name]['returns']>[C[Name]['mode']]
}

export type ObjectApi<C extends ObjectContract> = Readonly<Static<C['state']>> & Api<C['methods']>

type Listener<E extends EventContract> = E['mode'] extends 'waterfall'
  ? (...args: [...Arguments<E['params']>, next: () => Awaitable<Value<E['returns']>>]) => Awaitable<Value<E['returns']>>
  : E['mode'] extends 'stream-waterfall'
    ? (
        ...args: [...Arguments<E['params']>, next: () => AsyncIterable<Static<E['returns']>>]
      ) => AsyncIterable<Static<E['returns']>>
    : (...args: Arguments<E['params']>) => Awaitable<Value<E['returns']>>

export type Listeners<C extends Record<string, EventContract>> = { [Name in keyof C]: Listener<C[Name]> }

const reference = { type: 'object', required: ['$'], properties: { $: { type: 'integer' } } }

/** No value. Whatever the function returned stays where it is. */
export const Nothing = Type.Unsafe<void>({ wire: { is: 'nothing' } })
export const Signal = Type.Unsafe<AbortSignal>({ ...reference, wire: { is: 'signal' } })
export const Bytes = Type.Unsafe<Uint8Array>({ type: 'string', wire: { is: 'bytes' } })

/** A list that mostly grows at its end. From the supervisor to a callback, only what changed since last time crosses. */
export function History<S extends TSchema>(item: S): TUnsafe<readonly Static<S>[]> {
  return Type.Unsafe({ type: 'array', items: item, wire: { is: 'history' } })
}

/** A handle to an object of the named contract. A cell can only hand back one that it was given. */
export function Handle<T>(kind: string): TUnsafe<T> {
  return Type.Unsafe({ ...reference, wire: { is: 'object', kind } })
}

export function Callback<P extends TSchema[], R extends TSchema>(
  params: [...P],
  returns: R,
  options: { patient?: boolean; mode?: 'notify' } = {},
): TUnsafe<(...args: Arguments<P>) => Awaitable<Value<R>>> {
  const signature: Signature = { mode: 'async', params, returns, ...options }
  return Type.Unsafe({ ...reference, wire: { is: 'callback', signature } })
}

export function StreamCallback<P extends TSchema[], R extends TSchema>(
  params: [...P],
  item: R,
): TUnsafe<(...args: Arguments<P>) => AsyncIterable<Static<R>>> {
  const signature: Signature = { mode: 'stream', params, returns: item, patient: true }
  return Type.Unsafe({ ...reference, wire: { is: 'callback', signature } })
}

export function method<M extends Mode, P extends TSchema[], R extends TSchema = typeof Nothing>(
  mode: M,
  permission: Permission,
  params: [...P],
  returns?: R,
  options: { patient?: boolean } = {},
): Method<P, NoInfer<R>, M> {
  return { mode, permission, params, returns: returns ?? (Nothing as TSchema as R), ...options }
}

export function event<M extends EventMode, P extends TSchema[], R extends TSchema = typeof Nothing>(
  mode: M,
  rules: Pick<EventContract, 'listen' | 'dispatch' | 'patient'>,
  params: [...P],
  returns?: R,
): EventContract<P, NoInfer<R>, M> {
  return { mode, params, returns: returns ?? (Nothing as TSchema as R), ...rules }
}

export function OneOf<const T extends readonly string[]>(...values: T): TUnsafe<T[number]> {
  return Type.Unsafe({ type: 'string', enum: values })
}

export const Json = Type.Unknown()
export const JsonObject = Type.Unsafe<Record<string, unknown>>({ type: 'object' })
export const Count = Type.Integer({ minimum: 0 })
export const Name = Type.String({ minLength: 1, maxLength: 200 })
