// Approvals as plugins and tools meet them. The questions themselves are asked in host/approvals.
import { hash, randomUUID } from 'node:crypto'
import { Service, type Context } from '../../kernel/index.ts'
import { aCommand, describeDenial, forbids, theModel, type Decision, type Principal } from '../../policies/index.ts'
import type { Agent } from '../../sdk/contracts/agents.ts'
import type {
  AccessAnswer,
  AccessRequest,
  ApprovalOutcome,
  ApprovalRequest,
  Askable,
} from '../../sdk/contracts/approval.ts'
import type { Off } from '../../sdk/contracts/define.ts'
import type { ToolExecution } from '../../sdk/contracts/tools.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { isApproved, refusedDecision, type ToolCall } from '../approvals/index.ts'
import type { Runners } from '../cells/runners.ts'
import type { Core } from '../core.ts'
import { requestAccess } from './access.ts'
import { about, callerOf, type Scope } from './caller.ts'

type Question = Omit<ApprovalRequest, 'agent'> & Partial<ApprovalRequest>

export class Approval extends Service {
  private readonly core: Core
  private readonly runners: Runners
  /** What lifts each session's policy of never asking. */
  private readonly silences = new WeakMap<Scope, Off>()

  constructor(ctx: Context, { core, runners }: { core: Core; runners: Runners }) {
    super(ctx, 'approval')
    this.core = core
    this.runners = runners
    ctx.on('agent/disposed', ({ agent }) => this.silences.get(agent.session)?.())
    ctx.on('agent/status', ({ agent, status }) => void (status === 'idle' && this.lentOnce(agent.session)?.()))
  }

  setPolicy({ session }: Agent, policy: 'ask' | 'never'): void {
    const { silenced } = this.core.approvals
    this.silences.get(session)?.()
    if (policy === 'ask') return
    const silence = (): Off => (silenced.add(session.id), () => silenced.delete(session.id))
    this.silences.set(session, this.ctx.effect(silence, 'approval policy'))
  }

  overrideOf({ id }: Scope): 'never' | undefined {
    return this.core.approvals.silenced.has(id) ? 'never' : undefined
  }

  askable(): Askable {
    const { policy } = this.core
    const asks = (list: 'hosts' | 'paths'): boolean =>
      policy.unlisted === 'ask' || policy.rules.some(({ ask }) => ask?.[list]?.length)
    // Only a rule about every path can deny one that does not exist.
    const isAllReadOnly = forbids(policy, aCommand, { kind: 'path', path: `/${randomUUID()}`, write: true })
    return { host: asks('hosts'), path: asks('paths'), write: asks('paths') && !isAllReadOnly }
  }

  requestAccess(request: AccessRequest): Promise<AccessAnswer> {
    const { principal } = callerOf(this.ctx)
    const reason = principal.kind === 'builtin' ? request.reason : `(asked by ${principal.name}) ${request.reason}`
    return requestAccess(this.core, this.runners, { ...request, reason })
  }

  /** For the supervisor only. Gives the function that takes back what the session now holds for one call. */
  lentOnce(session: Scope): (() => void) | undefined {
    const takeBack = this.core.approvals.lentOnce(session.id)
    if (!takeBack) return undefined
    return () => {
      takeBack()
      this.runners.withdraw(session)
    }
  }

  /** A plugin's own question. The answer grants nothing: the plugin acts on it, within its own grants. */
  request(request: ApprovalRequest): Promise<ApprovalOutcome> {
    const { toolName: name, callId = 'none', reason = '' } = request
    const { principal } = callerOf(this.ctx)
    const toolCall = { callId, name, argumentsHash: hash('sha256', principal.name + reason), byGuard: true }
    const asker = principal.kind === 'builtin' ? theModel : principal
    return this.ask(
      asker,
      asker === theModel ? { ...request, reason: `(asked by ${principal.name}) ${reason}` } : request,
      toolCall,
      asker === theModel,
    )
  }

  /** For the supervisor only. Throws unless this very call is approved. */
  async requireFor(
    exec: ToolExecution,
    toolCall: ToolCall,
    reason: string | undefined,
    policy: Decision,
  ): Promise<void> {
    const { agent, name, callId, signal } = exec
    const outcome = await this.ask(
      theModel,
      { agent, toolName: name, callId, reason, signal },
      toolCall,
      !policy.byCeiling,
    )
    if (outcome === 'allowed-once') return
    const denial = describeDenial(theModel, { kind: 'tool', name }, refusedDecision(policy, outcome))
    throw new HarnessError(reason ? `${reason}: ${denial}` : denial, 'TOOL_DENIED')
  }

  private async ask(
    askedBy: Principal,
    question: Question,
    toolCall: ToolCall,
    pluginsMayAnswer: boolean,
  ): Promise<ApprovalOutcome> {
    const { agent, reason, signal } = question
    const sessionId = agent?.session.id
    let usersAnswer: ApprovalOutcome | undefined
    const askUser = async (): Promise<ApprovalOutcome> => {
      const outcome = await this.core.approvals.request({
        principal: theModel,
        askedBy,
        sessionId,
        toolCall,
        reason,
        signal,
      })
      return (usersAnswer = isApproved(outcome) ? 'allowed-once' : outcome)
    }
    if (!agent || !pluginsMayAnswer || this.overrideOf(agent.session)) return askUser()
    const outcome = await Promise.try(() =>
      this.ctx.waterfall(about(agent.session), 'approval/request', { ...question, agent }, askUser),
    ).catch((): ApprovalOutcome => 'unavailable')
    // A plugin may answer in the user's place, but not over the user's no.
    if (usersAnswer === 'rejected') return usersAnswer
    const { callId, name, argumentsHash } = toolCall
    const capability = { kind: 'tool', name }
    if (outcome !== usersAnswer) {
      this.core.audit.record({
        type: 'approval',
        principal: askedBy,
        sessionId,
        capability,
        outcome,
        callId,
        argumentsHash,
        byPlugin: true,
      })
    }
    return outcome
  }
}
