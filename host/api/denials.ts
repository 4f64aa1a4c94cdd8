// Every refusal is audited, so following the audit log finds them all: the policy's, the gate's and the user's.
import { decide, describeDenial, type Capability } from '../../policies/index.ts'
import { refusedDecision } from '../approvals/index.ts'
import type { AuditEntry } from '../audit/log.ts'
import { sessionBound } from '../generated/grants.ts'
import type { Harness } from '../harness.ts'
import { rootOf } from '../services/lineage.ts'
import type { Denial } from './summary.ts'

const maxKept = 1000

export class Denials {
  readonly #harness: Harness
  readonly #kept = new Map<string, { rootId?: string; denial: Denial }>()

  constructor(harness: Harness) {
    this.#harness = harness
    harness.core.audit.onRecord.add((entry) => this.#note(entry))
  }

  /** Those of this session, its subagents and no session, since this was last asked. */
  take(sessionId: string): Denial[] {
    const taken = [...this.#kept].filter(([, { rootId = sessionId }]) => rootId === sessionId)
    for (const [key] of taken) this.#kept.delete(key)
    return taken.map(([, { denial }]) => denial)
  }

  #note({ type, principal, sessionId, outcome, rule, ...detail }: AuditEntry): void {
    const isUnapproved = type === 'approval' && (outcome === 'rejected' || outcome === 'unavailable')
    if ((type !== 'denial' && !isUnapproved) || this.#kept.size >= maxKept) return
    const { core, agents } = this.#harness
    const capability = detail.capability as Capability
    const session = sessionId === undefined ? undefined : agents.get(sessionId)?.session
    const rootId = session && rootOf(session).id
    const { kind, name } = principal
    const key = JSON.stringify([rootId, kind, name, capability])
    if (this.#kept.has(key)) return
    const decision =
      rule === sessionBound.source
        ? ({ effect: 'deny', rule: sessionBound.source, remedy: sessionBound.remedy } as const)
        : decide(core.policy, principal, capability)
    const refused = isUnapproved ? refusedDecision(decision, outcome) : { ...decision, rule: String(rule) }
    const denial = { principal: { kind, name }, capability, message: describeDenial(principal, capability, refused) }
    this.#kept.set(key, { rootId, denial: core.credentials.redactor.value(denial) })
  }
}
