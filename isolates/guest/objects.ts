// Agents and sessions as a cell holds them: the same object for as long as the supervisor's handle lives.
import type { Context } from '../../kernel/index.ts'
import type { Agent } from '../../sdk/contracts/agents.ts'
import type { Off } from '../../sdk/contracts/define.ts'
import type { Session } from '../../sdk/contracts/sessions.ts'
import { catalogue } from '../wire/catalogue.ts'
import { convert, idOf, type Converter } from '../wire/codec.ts'
import { wireError } from '../wire/errors.ts'
import type { ObjectTable } from '../wire/loans.ts'
import type { Address } from '../wire/peer.ts'
import type { Signature } from '../wire/signatures.ts'
import { agentMembers } from './facades/agents.ts'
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
  const dispose = ctx.effect(register, label)
  return () => void dispose()
}

/** Its effects end with the agent. */
function contextOf(agent: object, scope: AgentScope, root: Context): Context {
  return root.extend({
    [scopeMark]: scope,
    agent,
    get effect() {
      const effect = Reflect.get(root, 'effect', this)
      return (...args: Parameters<Context['effect']>) => {
        const dispose = effect(...args)
        const off = (): unknown => (scope.registrations.delete(off), dispose())
        scope.registrations.add(off)
        return Object.assign(off, dispose)
      }
    },
  })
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
    const remote: Record<string, unknown> = {}
    const adapted =
      kind === 'Session'
        ? sessionMembers(remote as never, object as Session)
        : agentMembers(object as Agent, remote as never)
    Object.defineProperties(object, adapted)
    for (const [method, signature] of Object.entries(methods)) {
      const call = (...args: unknown[]): unknown => this.#call({ to: `#${id}`, method }, signature, args)
      if (method in adapted) remote[method] = call
      else Object.defineProperty(object, method, signature.mode === 'property' ? { get: call } : { value: call })
    }
    if (kind === 'Agent') {
      const scope: AgentScope = { id, registrations: new Set() }
      this.#scopes.set(id, scope)
      Object.defineProperty(object, 'ctx', { value: contextOf(object, scope, this.#root) })
    }
    this.#objects.set(id, object)
    this.#ids.set(object, id)
    return object
  }

  revoke(id: number): void {
    for (const off of [...(this.#scopes.get(id)?.registrations ?? [])].reverse()) {
      Promise.try(off).catch((error: unknown) => this.#root.logger.error(error))
    }
    this.#scopes.delete(id)
    this.#objects.delete(id)
  }
}
