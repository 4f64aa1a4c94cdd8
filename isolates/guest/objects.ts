// Agents and sessions as a cell holds them: the same object for as long as the supervisor's handle lives.
import type { Context } from '../../kernel/index.ts'
import type { Off } from '../../sdk/contracts/define.ts'
import type { Session } from '../../sdk/contracts/sessions.ts'
import { catalogue } from '../wire/catalogue.ts'
import { convert, idOf, type Converter } from '../wire/codec.ts'
import { wireError } from '../wire/errors.ts'
import type { ObjectTable } from '../wire/loans.ts'
import type { Address } from '../wire/peer.ts'
import type { Signature } from '../wire/signatures.ts'
import { sessionMembers } from './facades/session.ts'

interface AgentScope {
  id: number
  registrations: Set<Off>
}

const scopeMark = Symbol('agent')

/** The handle of the agent that a context was made for, if it was. */
export function scopeOf(ctx: Context): number | undefined {
  return (ctx as { [scopeMark]?: AgentScope })[scopeMark]?.id
}

/** Makes a registration end with its context's fiber, or with its agent if that comes first. */
export function owned(ctx: Context, register: () => Off, label: string): Off {
  const registrations = (ctx as { [scopeMark]?: AgentScope })[scopeMark]?.registrations
  const dispose = ctx.effect(register, label)
  const off = (): void => {
    registrations?.delete(off)
    void dispose()
  }
  registrations?.add(off)
  return off
}

export class RemoteObjects implements ObjectTable {
  readonly #root: Context
  readonly #call: (address: Address, signature: Signature, args: unknown[]) => unknown
  readonly #objects = new Map<number, object>()
  readonly #ids = new WeakMap<object, number>()
  readonly #scopes = new Map<number, AgentScope>()

  constructor(root: Context, call: (address: Address, signature: Signature, args: unknown[]) => unknown) {
    this.#root = root
    this.#call = call
  }

  toWire(value: unknown, kind: string): unknown {
    const id = this.#ids.get(value as object)
    if (id === undefined) throw wireError('BAD_HANDLE', `This is not one of the ${kind} objects that Cordon gave out`)
    return { $: id }
  }

  fromWire(reference: unknown, kind: string): object {
    const id = idOf(reference)
    const known = this.#objects.get(id)
    if (known) return known
    const { state, methods } = catalogue.objects[kind]!
    const nested = { object: (inner: unknown, innerKind: string) => this.fromWire(inner, innerKind) }
    const object = convert(state, (reference as { state: unknown }).state, nested as Converter) as object
    const adapted = kind === 'Session' ? sessionMembers(object as Session) : {}
    Object.defineProperties(object, adapted)
    for (const [method, signature] of Object.entries(methods)) {
      if (method in adapted) continue
      const call = (...args: unknown[]): unknown => this.#call({ to: `#${id}`, method }, signature, args)
      Object.defineProperty(object, method, signature.mode === 'property' ? { get: call } : { value: call })
    }
    if (kind === 'Agent') {
      const scope: AgentScope = { id, registrations: new Set() }
      this.#scopes.set(id, scope)
      Object.defineProperty(object, 'ctx', { value: this.#root.extend({ [scopeMark]: scope }) })
    }
    this.#objects.set(id, object)
    this.#ids.set(object, id)
    return object
  }

  revoke(id: number): void {
    for (const off of this.#scopes.get(id)?.registrations ?? []) off()
    this.#scopes.delete(id)
    this.#objects.delete(id)
  }
}
