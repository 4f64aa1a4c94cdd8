import { Service, type Context } from '../../../kernel/index.ts'
import { limitsFor } from '../../../policies/index.ts'
import type { Agent } from '../../../sdk/contracts/agents.ts'
import type { Off } from '../../../sdk/contracts/define.ts'
import type { FsProvider } from '../../../sdk/contracts/fs.ts'
import type { ResultBlock, ToolSchema } from '../../../sdk/contracts/messages.ts'
import type * as Contract from '../../../sdk/contracts/tools.ts'
import type { Core } from '../../core.ts'
import { askingForPaths } from '../../plugins/missing-paths.ts'
import { sessionState } from '../../sandbox/specs.ts'
import { about, callerOf, mayList, origins, scopeOf, withScope, type Caller, type Scope } from '../caller.ts'
import { rootOf } from '../lineage.ts'
import { asLive, type LiveSession } from '../sessions/index.ts'
import { Pipeline, type TakeLoss } from './pipeline.ts'
import { ToolRegistry, type ExpectedGuard, type ToolGuard } from './registry.ts'
import { withinLimit } from './spill.ts'
import { coverForStepGuard } from './step-guard.ts'
import { runStep } from './step.ts'

export interface ToolsConfig {
  core: Core
  /** Why a session's commands could not connect, since this was last asked. */
  takeNetworkNotes(session: Scope): string[]
  takeLoss?: TakeLoss
}

const schemas = new WeakMap<Contract.HostedTool, ToolSchema>()

/** The same object each time, so that later steps do not send it to the adapter again. */
function schemaOf(tool: Contract.HostedTool): ToolSchema {
  const { name, description, parameters } = tool
  if (!schemas.has(tool)) schemas.set(tool, { name, description, parameters })
  return schemas.get(tool)!
}

export class Tools extends Service {
  private readonly registry = new ToolRegistry()
  private readonly config: ToolsConfig
  private readonly pipeline: Pipeline
  private readonly ownContext: { ctx: Context }

  constructor(ctx: Context, config: ToolsConfig) {
    super(ctx, 'tools')
    this.config = config
    this.ownContext = { ctx }
    this.pipeline = new Pipeline(ctx, config.core, this.registry, config.takeLoss)
  }

  register(tool: Contract.HostedTool): Off {
    this.registry.checkNew(this.ctx, tool, limitsFor(this.config.core.policy, callerOf(this.ctx).principal).tools)
    const asking = askingForPaths(tool, callerOf(this.ctx), this.config.core)
    return this.registry.add(this.registry.tools, this.ctx, asking, `tool ${tool.name}`, this.announcer())
  }

  guard(guard: ToolGuard): Off {
    return this.registry.add(this.registry.guards, this.ctx, guard, 'tools.guard()')
  }

  restrict(restriction: Contract.Restriction): Off {
    return this.registry.add(this.registry.restrictions, this.ctx, restriction, 'tools.restrict()', this.announcer())
  }

  /** For the supervisor only. */
  expectGuard(guard: ExpectedGuard): Off {
    const { expectedGuards } = this.registry
    expectedGuards.add(guard)
    const uncover = coverForStepGuard(this.ownContext.ctx, guard)
    return () => {
      expectedGuards.delete(guard)
      void uncover()
    }
  }

  /** For the supervisor only. What the guards that were registered for this one session say to a call. */
  async objectionWithin(session: Scope, exec: Contract.ToolExecution): Promise<string | undefined> {
    const own = [...this.registry.guards].filter(({ ctx }) => scopeOf(ctx) === session)
    const verdicts = await Promise.all(own.map(({ item: guard }) => guard(exec)))
    if (this.registry.missingGuard(session)) return 'A guard of the parent agent is not running. Try again shortly.'
    return verdicts.find((verdict) => verdict !== undefined)
  }

  get(name: string, agent?: Agent): ToolSchema | undefined {
    return this.schemas(agent).find((schema) => schema.name === name)
  }

  schemas(agent?: Agent): ToolSchema[] {
    const offered = this.pipeline.offered(agent?.session ?? scopeOf(this.ctx))
    return offered
      .filter(({ ctx }) => mayList(this.ctx, ctx, ['conversation:read', 'tools:guard', 'tools:call']))
      .map(({ item }) => schemaOf(item))
  }

  /** A plugin's own call. It is logged like the model's, but the model does not see it. */
  async execute(call: Contract.NestedCall): Promise<Contract.ToolResult> {
    const { callId, rootCallId = callId, name, agent, signal = new AbortController().signal } = call
    const caller = callerOf(this.ctx)
    const outer = origins.get(signal)?.originator
    if (outer && outer !== this.pipeline.model && outer !== caller) await outer.obtain({ kind: 'tool', name })
    return this.runNested({ callId, rootCallId, name, arguments: call.arguments, agent, signal }, caller)
  }

  /** For the supervisor only. `source` is whom the log names. */
  async runNested(
    exec: Contract.ToolExecution,
    originator: Caller,
    source = originator.principal.name,
  ): Promise<Contract.ToolResult> {
    const { callId, rootCallId, name, agent } = exec
    const session = (agent?.session ?? scopeOf(this.ctx)) as LiveSession | undefined
    const mark = { source, ignorable: true }
    session?.append('tool/nested-call', { callId, rootCallId, name, arguments: exec.arguments }, mark)
    await session?.flush()
    const result = await this.pipeline.run(exec, session, originator)
    session?.append('tool/nested-result', { callId, isError: result.isError, error: result.error }, mark)
    return result
  }

  /** For the supervisor only. The originator of the model's own calls. */
  get model(): Caller {
    return this.pipeline.model
  }

  /** For the supervisor only. The tools that a session's model may call. */
  offered(session: Scope): Contract.HostedTool[] {
    return this.pipeline.offered(session).map(({ item }) => item)
  }

  /** For the supervisor only. Whether the tool says that this call is safe beside others. */
  async mayOverlap(name: string, args: unknown, session: Scope): Promise<boolean> {
    const tool = this.offered(session).find((offered) => offered.name === name)
    return (await Promise.try(() => tool?.isConcurrencySafe?.(args)).catch(() => false)) === true
  }

  runStep(step: Contract.StepCalls): Promise<Contract.StepOutcome> {
    const session = asLive(step.agent.session)
    const { core, takeNetworkNotes } = this.config
    const present = async (content: ResultBlock[]): Promise<ResultBlock[]> => {
      const fs = (): FsProvider | undefined => withScope(this.ownContext.ctx, session).get('fs')
      const temporaryFolder = async (): Promise<string> =>
        (await core.backend()).hasNoNamespaces ? `${sessionState(core.home, rootOf(session).id)}/tmp` : '/tmp'
      const shown = await withinLimit(core.credentials.redactor.value(content), fs, temporaryFolder)
      const notes = takeNetworkNotes(session).map((note) => `\n[${note}]`)
      return notes.length === 0 ? shown : [...shown, { type: 'text', text: notes.join('') }]
    }
    return runStep(this.pipeline, step, present)
  }

  private announcer(): () => void {
    const self = about(scopeOf(this.ctx))
    return () => this.ownContext.ctx.emit(self, 'tools/change')
  }
}
