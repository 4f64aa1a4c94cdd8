// Contracts as the wire uses them: plain data, worked out once at build time.
import type { EventMode, Mode } from '../../sdk/contracts/define.ts'
import type { Permission } from '../../sdk/contracts/permissions.ts'
import type { Control } from './control.ts'

/** Where a value holds something other than JSON. A value with no shape crosses as it is. */
export type Shape =
  | { is: 'record'; fields: [string, Shape | null][] }
  | { is: 'list'; item: Shape }
  | { is: 'callback'; signature: Signature; orData?: boolean }
  | { is: 'object'; kind: string }
  | { is: 'signal' | 'bytes' | 'history' | 'nothing' }

/** One argument or result. `schema` is the number of its validator. */
export interface Slot {
  shape: Shape | null
  schema: number
  optional: boolean
}

export interface Signature {
  mode: Mode
  params: Slot[]
  returns: Slot
  patient?: boolean
}

export interface MethodSignature extends Signature {
  permission: Permission
}

export type MethodTable = Record<string, MethodSignature>

export interface EventSignatures {
  mode: EventMode
  /** Takes the listener and its options. */
  on: MethodSignature
  /** Takes the event's arguments and, in a waterfall, the innermost `next`. */
  dispatch?: MethodSignature
  /** A listener may change the first argument in place before it calls `next`. */
  mutable: boolean
  /** Listeners may take long. */
  patient?: boolean
}

export interface Catalogue {
  services: Record<string, MethodTable>
  objects: Record<string, { state: Shape | null; methods: MethodTable }>
  events: Record<string, EventSignatures>
  control: { [Name in keyof Control]: Record<keyof Control[Name], MethodSignature> }
}

/** Looks up a name that came over the wire, which must not find `constructor` or `__proto__`. */
export function own<T>(table: Record<string, T> | undefined, name: string): T | undefined {
  return table && Object.hasOwn(table, name) ? table[name] : undefined
}
