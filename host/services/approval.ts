// Approvals as plugins and tools meet them. The questions themselves are asked in host/approvals.
import { hash } from 'node:crypto'
import { Service, type Context } from '../../kernel/index.ts'
import { describeDenial, theModel, type Decision, type Principal } from '../../policies/index.ts'
import type { ApprovalOutcome, ApprovalRequest } from '../../sdk/contracts/approval.ts'
import type { ToolExecution } from '../../sdk/contracts/tools.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { isApproved, refusedDecision, type ToolCall } from '../approvals/index.ts'
import type { Core } from '../core.ts'
import { about, callerOf } from './caller.ts'

type Question = Omit<ApprovalRequest, 'agent'> & Partial<ApprovalRequest>

export class Approval extends Service {
  private readonly core: Core

  constructor(ctx: Context, { core }: { core: Core }) {
    super(ctx, 'approval')
    this.core = core
  }

  /** A plugin's own question. The answer grants nothing: the plugin acts on it, within its own grants. */
  request(request: ApprovalRequest): Promise<ApprovalOutcome> {
    const { toolName: name, callId = 'none', reason = '' } = request
    const { principal } = callerOf(this.ctx)
    const toolCall = { callId, name, argumentsHash: hash('sha256', principal.name + reason), byGuard: true }
    return this.ask(theModel, { ...request, reason: `(asked by ${principal.name}) ${reason}` }, toolCall, true)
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
    principal: Principal,
    question: Question,
    toolCall: ToolCall,
    pluginsMayAnswer: boolean,
  ): Promise<ApprovalOutcome> {
    const { agent, reason, signal } = question
    const sessionId = agent?.session.id
    let askedUser = false
    const askUser = async (): Promise<ApprovalOutcome> => {
      askedUser = true
      const outcome = await this.core.approvals.request({ principal, sessionId, toolCall, reason, signal })
      return isApproved(outcome) ? 'allowed-once' : (outcome as ApprovalOutcome)
    }
    if (!agent || !pluginsMayAnswer) return askUser()
    const outcome = await Promise.try(() =>
      this.ctx.waterfall(about(agent.session), 'approval/request', { ...question, agent }, askUser),
    ).catch((): ApprovalOutcome => 'unavailable')
    const { callId, name, argumentsHash } = toolCall
    const capability = { kind: 'tool', name }
    if (!askedUser) {
      this.core.audit.record({
        type: 'approval',
        principal,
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
