// Invariant: an approval only ever turns `ask` into yes. The policy is consulted before anything remembered, and again
// after the answer, so no answer outlives a denial or passes a ceiling.
import {
  canonical,
  decide,
  describeCapability,
  describeDenial,
  describePrincipal,
  grantsOf,
  isRead,
  isThirdParty,
  readGrantOf,
  ruleAllowing,
} from '../../policies/index.ts'
import type { Capability, Decision, Policy, Principal } from '../../policies/index.ts'
import { fixedLimits } from '../../sdk/limits.ts'
import type { Auditor } from '../audit/index.ts'
import type { GrantStore, StoredGrant } from '../policy/index.ts'
import { MergingQueue } from './queue.ts'
import { isApproved, type Answerer, type ApprovalRequest, type Choice, type Outcome, type Refusal } from './types.ts'

export interface ApprovalsOptions {
  /** The policy in force now, with the stored grants as they are now. */
  policy: () => Policy
  grants: GrantStore
  audit: Auditor
  answerer?: Answerer
}

interface Case {
  request: ApprovalRequest
  capability: Capability
  /** Who would hold the approval. */
  holder: string
  /** It binds to this one call, so nothing remembered applies and nothing is remembered. */
  isSingle: boolean
}

interface Held {
  item: Case
  span: 'once' | 'session'
}

const maxRefusals = 1_000

export class Approvals {
  /** With none, every request that needs an answer is refused at once. */
  answerer: Answerer | undefined
  /** The ids of the sessions whose questions are rejected unasked. */
  readonly silenced = new Set<string | undefined>()
  readonly #options: ApprovalsOptions
  readonly #queue = new MergingQueue<Outcome>()
  readonly #sessionGrants = new Map<string | undefined, Map<string, Held>>()
  /** What each holder was ever approved for, to warn when reading and network come together. */
  readonly #approvedKinds = new Set<`${'read' | 'network'} ${string}`>()
  readonly #refusals = new Map<string, Refusal>()

  constructor(options: ApprovalsOptions) {
    this.#options = options
    this.answerer = options.answerer
  }

  /** Asking for what the policy already allows gives `once`, with no prompt. */
  async request(request: ApprovalRequest): Promise<Outcome> {
    const { principal, askedBy = principal, sessionId, toolCall, signal, reason } = request
    if (signal?.aborted) return 'cancelled'
    const asked: Capability = toolCall ? { kind: 'tool', name: toolCall.name } : request.capability
    const capability = canonical(asked) ?? asked
    const isAllowed = decide(this.#options.policy(), principal, capability).effect === 'allow'
    if (isAllowed && !toolCall) return 'once'
    const item: Case = { request, capability, holder: holderOf(principal), isSingle: isAllowed || !!toolCall?.byGuard }

    let outcome = this.#settled(item)
    if (outcome && isApproved(outcome)) return outcome
    if (this.silenced.has(sessionId)) outcome = 'rejected'
    if (!outcome) {
      const key = JSON.stringify([sessionId, grantKey(item), toolCall?.callId, toolCall?.argumentsHash, item.isSingle])
      const lane = this.answerer?.isPerSession ? sessionId : undefined
      // A plugin that asks without end leaves room for the session's own questions.
      const room = isThirdParty(askedBy.kind) ? fixedLimits.waitingApprovals / 2 : fixedLimits.waitingApprovals
      outcome =
        this.#queue.size >= room && !this.#queue.has(key)
          ? 'unavailable'
          : ((await this.#queue.run(key, (withdrawn) => this.#ask(item, withdrawn), signal, lane)) ?? 'cancelled')
    }
    const call = toolCall && { callId: toolCall.callId, argumentsHash: toolCall.argumentsHash }
    this.#options.audit.record({
      type: 'approval',
      principal: askedBy,
      sessionId,
      capability,
      outcome,
      ...call,
      reason,
    })
    if (outcome === 'rejected' || outcome === 'unavailable') this.#noteRefusal(item, outcome)
    return outcome
  }

  /** For a run's summary. Without an id, those of every session. */
  refusals(sessionId?: string): Refusal[] {
    return [...this.#refusals.values()].filter((refusal) => sessionId === undefined || refusal.sessionId === sessionId)
  }

  /** The paths that were approved for a session's commands, and that nothing has denied since. */
  pathsOf(sessionId: string): { path: string; write: boolean }[] {
    return [...(this.#sessionGrants.get(sessionId)?.values() ?? [])].flatMap(({ item }) => {
      const { capability, request } = item
      const isHeld = capability.kind === 'path' && isSessionWork(request.principal)
      return isHeld && this.#decision(item).effect !== 'deny'
        ? [{ path: capability.path, write: capability.write }]
        : []
    })
  }

  /** If the session now holds anything for one call only, the function that takes it back. */
  lentOnce(sessionId: string): (() => void) | undefined {
    const held = this.#sessionGrants.get(sessionId)
    const lent = [...(held ?? [])].filter(([, { span }]) => span === 'once')
    return lent.length === 0 ? undefined : () => lent.forEach(([key]) => held!.delete(key))
  }

  endSession(sessionId: string): void {
    this.#sessionGrants.delete(sessionId)
    for (const [key, refusal] of this.#refusals) if (refusal.sessionId === sessionId) this.#refusals.delete(key)
  }

  #decision({ request, capability }: Case): Decision {
    return decide(this.#options.policy(), request.principal, capability)
  }

  /** The outcome, when it takes no question. */
  #settled(item: Case): Outcome | undefined {
    const { effect } = this.#decision(item)
    if (effect === 'deny') return 'rejected'
    if (!item.isSingle && effect === 'allow') return 'always'
    const held = item.isSingle ? undefined : this.#sessionGrants.get(item.request.sessionId)?.get(grantKey(item))
    return held?.span ?? (this.answerer ? undefined : 'unavailable')
  }

  async #ask(item: Case, withdrawn: AbortSignal): Promise<Outcome> {
    // An earlier answer may have covered this one while it waited.
    const settled = this.#settled(item)
    if (settled) return settled
    const { request, capability, holder } = item
    const { principal, askedBy = principal, sessionId, toolCall, reason, note } = request
    const policy = this.#options.policy()
    const combines = this.#combinesReadWithNetwork(policy, item)
    const lasting = lastingGrants(policy, item, combines && capability.kind === 'host')
    // A plugin's sandbox is built from its stored grants, so no shorter answer would show it the path.
    const mustLast = principal.kind === 'plugin' && capability.kind === 'path'
    const choices: Choice[] = mustLast ? ['always', 'rejected'] : ['once', 'session', 'always', 'rejected']
    const offered = choices.filter((c) => (c === 'always' ? lasting.length > 0 : c !== 'session' || !item.isSingle))
    const asks = askedBy.kind === principal.kind ? 'asks to' : `asks whether ${describePrincipal(principal)} may`
    const summary = `${describePrincipal(askedBy)} ${asks} ${describeCapability(capability)}`
    const warning = combines ? 'It could then both read your data and send it over the network.' : undefined

    let choice: Choice
    try {
      const question = { principal, sessionId, capability, toolCall, summary, reason, note, warning, choices: offered }
      choice = await this.answerer!({ ...question, askedBy, code: request.code }, withdrawn)
    } catch {
      return 'unavailable'
    }
    if (withdrawn.aborted) return 'cancelled'
    if (choice === 'rejected' || !offered.includes(choice) || this.#decision(item).effect === 'deny') return 'rejected'

    if (capability.kind === 'host') this.#approvedKinds.add(`network ${holder}`)
    if (isRead(capability)) this.#approvedKinds.add(`read ${holder}`)
    if (choice === 'always' && !(await this.#store(request, lasting))) choice = 'session'
    if (choice === 'session' || (choice === 'once' && request.forNextCall)) {
      const held = this.#sessionGrants.get(sessionId) ?? new Map<string, Held>()
      this.#sessionGrants.set(sessionId, held.set(grantKey(item), { item, span: choice }))
    }
    return choice
  }

  async #store({ principal, sessionId }: ApprovalRequest, grants: Omit<StoredGrant, 'time'>[]): Promise<boolean> {
    const entry = { type: 'grant', principal, sessionId, allow: grants[0]?.allow } as const
    try {
      for (const grant of grants) await this.#options.grants.add(grant)
    } catch (error) {
      this.#options.audit.record({ ...entry, notStored: (error as Error).message })
      return false
    }
    this.#options.audit.record(entry)
    return true
  }

  #combinesReadWithNetwork(policy: Policy, { request: { principal }, capability, holder }: Case): boolean {
    if (!isThirdParty(principal.kind)) return false
    if (capability.kind === 'host') return this.#approvedKinds.has(`read ${holder}`) || !!readGrantOf(policy, principal)
    if (!isRead(capability)) return false
    return this.#approvedKinds.has(`network ${holder}`) || grantsOf(policy, principal).hosts.length > 0
  }

  #noteRefusal(item: Case, outcome: Refusal['outcome']): void {
    const { principal, sessionId } = item.request
    const key = JSON.stringify([sessionId, grantKey(item), outcome])
    const known = this.#refusals.get(key)
    if (known) known.count++
    if (known || this.#refusals.size >= maxRefusals) return
    const message = describeDenial(principal, item.capability, refusedDecision(this.#decision(item), outcome))
    this.#refusals.set(key, { principal, sessionId, capability: item.capability, outcome, message, count: 1 })
  }
}

/** The decision to report when a request for approval came to nothing. */
export function refusedDecision(decision: Decision, outcome: Outcome): Decision {
  if (decision.effect === 'deny') return decision
  const why = { rejected: 'the user said no', cancelled: 'the request was cancelled' }[outcome as string]
  const asked = decision.effect === 'ask' ? decision : { rule: 'a guard asked', remedy: 'approve the call at a prompt' }
  return { ...asked, effect: 'deny', rule: `${asked.rule}, and ${why ?? 'there was nobody to ask'}` }
}

/** The model asks on behalf of its commands, so the two share their approvals. */
function isSessionWork({ kind }: Principal): boolean {
  return kind === 'model' || kind === 'command'
}

function holderOf(principal: Principal): string {
  return isSessionWork(principal) ? 'session' : JSON.stringify([principal.kind, principal.name, principal.digest])
}

function grantKey({ holder, capability, request }: Case): string {
  return JSON.stringify([holder, ruleAllowing(request.principal, capability).allow])
}

/** What "always" would store; nothing when that would not settle the question. */
function lastingGrants(policy: Policy, item: Case, readWithNetwork: boolean): Omit<StoredGrant, 'time'>[] {
  const { principal } = item.request
  if (item.isSingle || (isThirdParty(principal.kind) && principal.digest === undefined)) return []
  const rule = ruleAllowing(principal, item.capability, readWithNetwork)
  const rules = [...policy.rules, { ...rule, source: '', approved: true }]
  if (decide({ ...policy, rules }, principal, item.capability).effect !== 'allow') return []
  const kinds = isSessionWork(principal) ? (['model', 'command'] as const) : [principal.kind]
  return kinds.map((kind) => ({ ...rule, for: kind, allow: rule.allow!, origin: 'approval' }))
}
