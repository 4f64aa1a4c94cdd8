// How a dry run learns what a plugin is and what it uses. It provides an observer, which no cell can name.
import type { Description } from '../../isolates/wire/control.ts'
import type { Capability, Principal } from '../../policies/index.ts'
import type { Permission } from '../../sdk/contracts/permissions.ts'
import { Authority, type Occasion } from '../authority.ts'
import type { Bundle } from '../bundler/types.ts'
import type { Core } from '../core.ts'
import type { Row } from '../loader/index.ts'

export interface Observed {
  row: Row
  bundle: Bundle
  description: Description
  /** Resolves when the cell has dealt with the events that were sent to it. */
  caughtUp(): Promise<unknown>
}

export interface Observer {
  resolved(observed: Observed): void
  used(capability: Capability): void
}

declare module '../../kernel/index.ts' {
  interface Context {
    pluginObserver: Observer
  }
}

export class ObservedAuthority extends Authority {
  readonly #observer: Observer

  constructor(core: Core, principal: Principal, observer: Observer) {
    super(core, principal)
    this.#observer = observer
  }

  override require(permission: Permission, what: string): void {
    this.#observer.used({ kind: 'permission', permission })
    super.require(permission, what)
  }

  override demand(capability: Capability, sessionId?: string): void {
    this.#observer.used(capability)
    super.demand(capability, sessionId)
  }

  override obtain(capability: Capability, occasion?: Occasion): Promise<void> {
    this.#observer.used(capability)
    return super.obtain(capability, occasion)
  }
}
