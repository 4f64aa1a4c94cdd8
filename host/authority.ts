// What one principal may do. Every refusal of a cell's request comes from here, and is audited.
import { decide, guarding, describeDenial, grantsOf, limitsFor } from '../policies/index.ts'
import type { Capability, Decision, Grants, Limits, Policy, Principal } from '../policies/index.ts'
import type { Permission } from '../sdk/contracts/permissions.ts'
import { HarnessError } from '../sdk/errors.ts'
import { isApproved, refusedDecision } from './approvals/index.ts'
import type { Core } from './core.ts'
import type { Caller } from './services/caller.ts'

export interface Occasion {
  sessionId?: string
  signal?: AbortSignal
}

interface Enforcers {
  readonly policy: Policy
  audit: Core['audit']
  approvals: Pick<Core['approvals'], 'request'>
}

/** What follows from one version of the policy. */
interface Remembered {
  policy: Policy
  limits: Limits
  decisions: Map<string, Decision>
  grants?: Grants
}

export class Authority implements Caller {
  readonly principal: Principal
  readonly #core: Enforcers
  #remembered: Remembered | undefined

  constructor(core: Enforcers, principal: Principal) {
    this.#core = core
    this.principal = principal
  }

  get #now(): Remembered {
    const { policy } = this.#core
    if (this.#remembered?.policy !== policy) {
      this.#remembered = { policy, limits: limitsFor(policy, this.principal), decisions: new Map() }
    }
    return this.#remembered
  }

  get limits(): Limits {
    return this.#now.limits
  }

  /** Whether tool calls must not run while it is down. */
  get isGuard(): boolean {
    return guarding.some((capability) => this.allows(capability))
  }

  get grants(): Grants {
    return (this.#now.grants ??= grantsOf(this.#core.policy, this.principal))
  }

  decide(capability: Capability): Decision {
    // Only what the contracts list is remembered: other names are the caller's own, and may be endless.
    const key =
      capability.kind === 'method'
        ? `${capability.service}.${capability.method} ${capability.permission}`
        : capability.kind === 'permission' && capability.permission
    const { policy, decisions } = this.#now
    const decision = (key && decisions.get(key)) || decide(policy, this.principal, capability)
    if (key) decisions.set(key, decision)
    return decision
  }

  allows(capability: Capability): boolean {
    return this.decide(capability).effect === 'allow'
  }

  may(permission: Permission): boolean {
    return this.allows({ kind: 'permission', permission })
  }

  require(permission: Permission, what: string): void {
    const capability = { kind: 'permission', permission } as const
    if (!this.allows(capability)) throw this.refuse(capability, undefined, `Refused to ${what}: `)
  }

  /** For a call that cannot wait for a person. */
  demand(capability: Capability, sessionId?: string): void {
    if (!this.allows(capability)) throw this.refuse(capability, sessionId)
  }

  async obtain(capability: Capability, { sessionId, signal }: Occasion = {}): Promise<void> {
    const decision = this.decide(capability)
    if (decision.effect !== 'ask') return this.demand(capability, sessionId)
    const outcome = await this.#core.approvals.request({ principal: this.principal, capability, sessionId, signal })
    if (!isApproved(outcome)) throw this.refuse(capability, sessionId, '', refusedDecision(decision, outcome))
  }

  /** Audits a denial, and gives the error that explains it. */
  refuse(capability: Capability, sessionId?: string, lead = '', decision = this.decide(capability)): HarnessError {
    const { principal } = this
    this.#core.audit.record({ type: 'denial', principal, sessionId, capability, rule: decision.rule })
    return new HarnessError(lead + describeDenial(principal, capability, decision), 'PERMISSION_DENIED')
  }
}
