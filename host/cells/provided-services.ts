// The services that one mounting offers. In the supervisor's registry each is an object whose methods call the cell.
import { catalogue } from '../../isolates/wire/catalogue.ts'
import type { Peer } from '../../isolates/wire/peer.ts'
import { own } from '../../isolates/wire/signatures.ts'
import { Context, type Disposer } from '../../kernel/index.ts'
import { fixedLimits } from '../../sdk/limits.ts'
import { scopeOf } from '../services/caller.ts'
import type { Cell } from './cell.ts'

export const customService = Symbol('custom service')

/** A service that no contract describes: its methods take and give JSON, and are asynchronous. */
export interface CustomService {
  [customService]: {
    methods: string[]
    call(method: string, args: unknown[], intercepts: unknown[], caller: number): unknown
    /** Undoes what the caller's calls have registered. */
    release(caller: number): void
  }
}

const maxServices = fixedLimits.servicesProvided
/** The wire's own targets, and what a context has besides its methods. */
const takenNames = ['mount', 'mountHost', 'dispatch', 'root', 'fiber', 'baseUrl', 'then', 'prototype', 'toJSON']

export function isServiceName(name: string): boolean {
  return /^[A-Za-z@][\w.:/-]*$/.test(name) && !takenNames.includes(name) && !(name in Context.prototype)
}

export function checkRealm(ctx: Context, name: string): void {
  if (!scopeOf(ctx) || ctx[Context.isolate][name]) return
  throw new Error(
    `A preset's service would reach other sessions. Put its row in a group with isolate: { ${name}: true }.`,
  )
}

export class ProvidedServices {
  readonly #ctx: Context
  readonly #cell: Cell
  readonly #peer: Peer
  readonly #declared: readonly string[]
  readonly #provided = new Map<string, Disposer>()
  #draining = 0

  constructor(ctx: Context, cell: Cell, peer: Peer, declared: readonly string[]) {
    this.#ctx = ctx
    this.#cell = cell
    this.#peer = peer
    this.#declared = declared
  }

  /** Whether the cell is waiting for the consumers of a service that it has withdrawn. */
  get isDraining(): boolean {
    return this.#draining > 0
  }

  provide(name: string, methods: string[]): void {
    const ctx = this.#ctx
    const { authority } = this.#cell.owner
    const contract = own(catalogue.services, name)
    if (!isServiceName(name)) throw new Error(`${JSON.stringify(name)} cannot be the name of a service`)
    if (this.#provided.size >= maxServices) throw new Error(`A plugin may provide ${maxServices} services`)
    if (contract && !this.#declared.includes(name)) authority.require('services:reserved', `provide ${name}`)
    if (!contract && !authority.may('services:own')) {
      // Many plugins make a Service only for themselves, and work as well when it stays in their cell.
      const refusal = authority.refuse({ kind: 'permission', permission: 'services:own' }, scopeOf(ctx)?.id)
      return this.#cell.log('warn', `The service ${name} stays private: ${refusal.message}`)
    }
    checkRealm(ctx, name)
    this.#provided.set(name, ctx.provide(name, contract ? this.#contracted(name) : this.#custom(name, methods)))
  }

  async withdraw(name: string): Promise<void> {
    const dispose = this.#provided.get(name)
    this.#provided.delete(name)
    this.#draining++
    await Promise.resolve(dispose?.()).finally(() => this.#draining--)
  }

  #contracted(name: string): object {
    const contract = catalogue.services[name]!
    const blocking = Object.entries(contract).find(([, { mode }]) => !['async', 'stream', 'notify'].includes(mode))
    if (blocking) throw new Error(`A cell cannot provide ${name}: its method ${blocking[0]} is synchronous`)
    return this.#peer.remote(name, contract)
  }

  #custom(to: string, methods: string[]): CustomService {
    const call: CustomService[typeof customService]['call'] = (method, ...rest) =>
      this.#peer.call({ to, method }, catalogue.control.custom.call, rest)
    const release = (caller: number): void =>
      void this.#peer.call({ to: 'mount', method: 'release' }, catalogue.control.mount.release, [to, caller])
    const direct = methods.map((method) => [method, (...args: unknown[]) => call(method, args, [], 0)])
    return { ...Object.fromEntries(direct), [customService]: { methods, call, release } }
  }
}
