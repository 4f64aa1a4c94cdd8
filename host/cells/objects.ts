// The agents and sessions that one mounting holds. A handle is a number in this table and means nothing in any other.
import { catalogue } from '../../isolates/wire/catalogue.ts'
import { convert, idOf, type Converter } from '../../isolates/wire/codec.ts'
import { wireError } from '../../isolates/wire/errors.ts'
import type { ObjectTable } from '../../isolates/wire/loans.ts'
import type { Context } from '../../kernel/index.ts'
import { callerOf, sees, type Exposed, type Scope } from '../services/caller.ts'

type HostObject = Exposed<object> & (Scope | { session: Scope })

export interface Held {
  id: number
  kind: string
  value: HostObject
  session: Scope
  view: object
  forget(): void
}

export class HeldObjects implements ObjectTable {
  readonly #ctx: Context
  readonly #revoked: (id: number) => void
  readonly #byId = new Map<number, Held>()
  readonly #byValue = new Map<unknown, Held>()
  #lastId = 0

  constructor(ctx: Context, revoked: (id: number) => void) {
    this.#ctx = ctx
    this.#revoked = revoked
  }

  toWire(object: unknown, kind: string, whole: boolean): unknown {
    const value = object as HostObject
    const known = this.#byValue.get(value)
    if (known && !whole) return { $: known.id }
    const nested = { object: (inner: unknown, innerKind: string) => this.toWire(inner, innerKind, whole) }
    const { state } = catalogue.objects[kind]!
    const { id, view } = known ?? this.#hold(value, kind)
    return { $: id, state: convert(state, view, nested as Converter) }
  }

  fromWire(reference: unknown, kind: string): unknown {
    return this.get(idOf(reference), kind).value
  }

  get(id: number, kind?: string): Held {
    const held = this.#byId.get(id)
    if (held && (kind === undefined || held.kind === kind)) return held
    throw wireError('BAD_HANDLE', `This plugin holds no such ${kind ?? 'object'}; it may have ended`)
  }

  clear(): void {
    for (const held of [...this.#byId.values()]) held.forget()
  }

  #hold(value: HostObject, kind: string): Held {
    const session = 'session' in value ? value.session : value
    if (!sees(this.#ctx, session)) throw wireError('BAD_HANDLE', `This ${kind} belongs to another session`)
    const id = ++this.#lastId
    const revoke = (): void => {
      held.forget()
      this.#revoked(id)
    }
    const forget = (): void => {
      value.ended.removeEventListener('abort', revoke)
      this.#byId.delete(id)
      this.#byValue.delete(value)
    }
    const held: Held = { id, kind, value, session, view: value.view(callerOf(this.#ctx)), forget }
    this.#byId.set(id, held)
    this.#byValue.set(value, held)
    if (value.ended.aborted) queueMicrotask(revoke)
    else value.ended.addEventListener('abort', revoke)
    return held
  }
}
