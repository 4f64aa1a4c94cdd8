// One tool call: pre-execute, approval, guards, the cancellation check, execute, post-execute. It always ends in a
// result. No step can be skipped by what an earlier one answered, and the policy is not a listener that could be.
import { hash } from 'node:crypto'
import { errorData } from '../../../isolates/wire/errors.ts'
import type { Context } from '../../../kernel/index.ts'
import { describePrincipal, theModel } from '../../../policies/index.ts'
import { fixedLimits } from '../../../sdk/limits.ts'
import type { ResultBlock } from '../../../sdk/contracts/messages.ts'
import type { HostedTool, PreDecision, ToolExecution, ToolResult } from '../../../sdk/contracts/tools.ts'
import { HarnessError } from '../../../sdk/errors.ts'
import { Authority } from '../../authority.ts'
import type { Core } from '../../core.ts'
import { exitCodes, UserError } from '../../errors.ts'
import { suggest } from '../../text/nearest.ts'
import type { Approval } from '../approval.ts'
import { about, callerOf, origins, type Caller, type Scope } from '../caller.ts'
import { stamped } from '../stamp.ts'
import { applying, type Owned, type ToolRegistry } from './registry.ts'

export function failure(error: unknown): ToolResult {
  const { name, message, code } = errorData(error)
  const info = code === undefined ? undefined : { name, code }
  return { isError: true, content: [{ type: 'text', text: `Error: ${message}` }], error: { message, info } }
}

const denied = (reason: string): HarnessError => new HarnessError(reason, 'TOOL_DENIED')

/** Says once that a session's sandbox was lost, with changes that had not come back. */
export type TakeLoss = (session: Scope) => string | undefined

export class Pipeline {
  readonly model: Authority
  readonly #ctx: Context
  readonly #core: Core
  readonly #registry: ToolRegistry
  readonly #takeLoss: TakeLoss | undefined
  /** Every tool is judged several times in each step. */
  readonly #judged = new WeakMap<HostedTool, { policy: Core['policy']; isDenied: boolean }>()

  constructor(ctx: Context, core: Core, registry: ToolRegistry, takeLoss?: TakeLoss) {
    this.#takeLoss = takeLoss
    this.#ctx = ctx
    this.#core = core
    this.#registry = registry
    this.model = new Authority(core, theModel)
  }

  get approval(): Approval {
    return this.#ctx.get('approval') as unknown as Approval
  }

  /** The tools that the model is told of. */
  offered(session: Scope | undefined): Owned<HostedTool>[] {
    return this.#registry.available(session).filter(({ item }) => !this.#isDenied(item))
  }

  async run(call: ToolExecution, session: Scope | undefined, originator: Caller): Promise<ToolResult> {
    const stop = new AbortController()
    const cancel = (): void => stop.abort(call.signal.reason)
    if (call.signal.aborted) cancel()
    call.signal.addEventListener('abort', cancel)
    const exec = { ...call, signal: stop.signal }
    origins.set(exec.signal, { session, originator })

    let result: ToolResult
    try {
      this.#core.livePolicy.refresh()
      const tool = this.#find(exec.name, session)
      const reviewers = this.#ctx.events.listeners('tools/post-execute', about(session))
      await this.#admit(exec, tool, session, originator)
      const execute = (): Promise<ToolResult> => this.#execute(tool, exec, stop)
      result = await this.#ctx.waterfall(about(session), 'tools/execute', exec, execute)
      this.#requireReviewersUp(reviewers, exec, session)
      result = await this.#review(tool.item, exec, result, session)
    } catch (error) {
      result = failure(error)
    } finally {
      call.signal.removeEventListener('abort', cancel)
    }
    this.#ctx.emit(about(session), 'tools/result', exec, result)
    return result
  }

  #isDenied(tool: HostedTool): boolean {
    const { policy } = this.#core
    if (this.#judged.get(tool)?.policy !== policy) {
      this.#judged.set(tool, {
        policy,
        isDenied: this.model.decide({ kind: 'tool', name: tool.name }).effect === 'deny',
      })
    }
    return this.#judged.get(tool)!.isDenied
  }

  #find(name: string, session: Scope | undefined): Owned<HostedTool> {
    const tool = this.#registry.available(session).find(({ item }) => item.name === name)
    if (tool) return tool
    const names = this.offered(session).map(({ item }) => item.name)
    throw new HarnessError(
      `There is no tool named ${JSON.stringify(name.slice(0, 100))}. ${suggest(name, names)}`,
      'UNKNOWN_TOOL',
    )
  }

  async #admit(
    exec: ToolExecution,
    tool: Owned<HostedTool>,
    session: Scope | undefined,
    originator: Caller,
  ): Promise<void> {
    const capability = { kind: 'tool', name: exec.name } as const
    const policy = this.model.decide(capability)
    if (policy.effect === 'deny') throw this.model.refuse(capability, session?.id)
    if (originator !== this.model) await this.#checkNested(exec, tool, session, originator)

    this.#requireGuardsUp(exec, session)
    const allow = (): PreDecision => ({ kind: 'allow' })
    const decision = await Promise.try(() =>
      this.#ctx.waterfall(about(session), 'tools/pre-execute', exec, allow),
    ).catch((error: Error): PreDecision => ({
      kind: 'deny',
      reason: `A guard failed, so the call was not run: ${error.message}`,
    }))
    if (decision.kind === 'deny') throw this.#guardDenial(exec, session, decision.reason ?? 'A guard denied this call.')

    if (decision.kind === 'ask' || policy.effect === 'ask') {
      const preview = JSON.stringify(exec.arguments) ?? ''
      const { callId, name } = exec
      const toolCall = {
        callId,
        name,
        preview,
        argumentsHash: hash('sha256', preview),
        byGuard: decision.kind === 'ask',
      }
      const caller = originator === this.model ? undefined : `(called by ${describePrincipal(originator.principal)})`
      const reason = [caller, decision.reason].filter(Boolean).join(' ') || undefined
      await this.approval.requireFor(exec, toolCall, reason, policy)
    }

    this.#requireGuardsUp(exec, session)
    const verdicts = applying(this.#registry.guards, session).map(({ ctx, item: guard }) =>
      Promise.try(guard, exec).catch(
        (error: Error) =>
          `The guard of ${describePrincipal(callerOf(ctx).principal)} failed, so the call was not run: ${error.message}`,
      ),
    )
    const reason = (await Promise.all(verdicts)).find((verdict) => verdict !== undefined)
    if (reason !== undefined) throw this.#guardDenial(exec, session, reason || 'A guard denied this call.')
  }

  /** A plugin cannot do through a tool what it could not do itself. A built-in's file writes are checked as they happen. */
  async #checkNested(
    exec: ToolExecution,
    tool: Owned<HostedTool>,
    session: Scope | undefined,
    originator: Caller,
  ): Promise<void> {
    await originator.obtain({ kind: 'tool', name: exec.name }, { sessionId: session?.id, signal: exec.signal })
    const owner = callerOf(tool.ctx)
    for (const permission of ['shell', 'workspace:read', 'workspace:write'] as const) {
      const isCheckedLater = permission === 'workspace:write' && owner.principal.kind === 'builtin'
      if (owner.may(permission) && !isCheckedLater) originator.require(permission, `call the tool ${exec.name}`)
    }
  }

  #requireGuardsUp(exec: ToolExecution, session: Scope | undefined): void {
    const missing = this.#registry.missingGuard(session)
    if (!missing) return
    const guard = `${describePrincipal(missing.principal)} guards tool calls`
    const cause = missing.failure?.()
    if (cause === undefined) throw this.#guardDenial(exec, session, `${guard} and is not running. Try again shortly.`)
    // Every later call would be denied too.
    const message = `${guard} and did not start again: ${errorData(cause).message}. Fix it, or disable its row.`
    this.#ctx.emit('internal/fatal', new UserError(message, exitCodes.failed), missing.session)
    throw this.#guardDenial(exec, session, message)
  }

  /** A guard that ended while the call ran took its listener with it, and the result would pass unseen. */
  #requireReviewersUp(reviewers: readonly { ctx: Context }[], exec: ToolExecution, session: Scope | undefined): void {
    const gone = reviewers
      .map(({ ctx }) => callerOf(ctx).principal)
      .find((who) => this.#registry.missingGuard(session, who))
    if (!gone) return
    const reason = `The call ran, but its result is withheld: ${describePrincipal(gone)} reviews results and is not running.`
    throw this.#guardDenial(exec, session, reason)
  }

  #guardDenial({ name }: ToolExecution, session: Scope | undefined, reason: string): Error {
    this.model.refuse({ kind: 'tool', name }, session?.id, '', {
      effect: 'deny',
      rule: `a guard: ${reason}`,
      remedy: '',
    })
    return denied(reason)
  }

  async #execute(
    { ctx, item: tool }: Owned<HostedTool>,
    exec: ToolExecution,
    stop: AbortController,
  ): Promise<ToolResult> {
    const { signal } = exec
    if (signal.aborted) return failure(new HarnessError('The call was cancelled before it ran.', 'ABORTED'))
    // The model chose this call believing that its earlier changes were there.
    const loss = exec.agent && this.#takeLoss?.(exec.agent.session)
    if (loss)
      return failure(new HarnessError(`${loss} This call did not run; the next gets a new sandbox.`, 'FILES_LOST'))
    const owner = callerOf(ctx)
    const timeoutMs = Math.min(tool.timeoutMs ?? Infinity, this.model.limits.longCallDeadlineMs)
    const late = (): void =>
      stop.abort(new HarnessError(`${tool.name} timed out after ${timeoutMs} ms`, 'TOOL_TIMEOUT'))
    const abandoned = Promise.withResolvers<never>()
    let timer = setTimeout(late, timeoutMs)
    const windUp = (): void => {
      clearTimeout(timer)
      timer = setTimeout(() => abandoned.reject(signal.reason), fixedLimits.toolGraceMs)
    }
    signal.addEventListener('abort', windUp)
    try {
      const result = await Promise.race([tool.run(exec), abandoned.promise])
      if (!result.additionalContexts?.length) return result
      owner.require('prompt:add', 'add a message after its result')
      return { ...result, additionalContexts: result.additionalContexts.map((message) => stamped(message, owner)) }
    } catch (error) {
      return failure(signal.reason?.code === 'TOOL_TIMEOUT' ? signal.reason : error)
    } finally {
      signal.removeEventListener('abort', windUp)
      clearTimeout(timer)
    }
  }

  async #review(
    tool: HostedTool,
    exec: ToolExecution,
    result: ToolResult,
    session: Scope | undefined,
  ): Promise<ToolResult> {
    const accept = () => ({ kind: 'accept' }) as const
    const decision = await this.#ctx.waterfall(about(session), 'tools/post-execute', exec, result, accept)
    const { kind, content, value, feedback = 'A plugin blocked this result.' } = decision
    if (kind === 'block') {
      const blocks: ResultBlock[] = typeof feedback === 'string' ? [{ type: 'text', text: feedback }] : feedback
      result = { ...failure(new HarnessError('A plugin blocked this result.', 'TOOL_BLOCKED')), content: blocks }
    } else if (content) {
      result = { ...result, content }
    } else if (value !== undefined && !result.isError) {
      result = { ...result, value, content: await tool.render(exec.arguments, value) }
    }
    const additionalContexts = [...(result.additionalContexts ?? []), ...(decision.additionalContexts ?? [])]
    const finalContent = kind === 'block' ? undefined : await tool.finalizeContent?.(exec, result)
    return { ...result, content: finalContent ?? result.content, additionalContexts }
  }
}
