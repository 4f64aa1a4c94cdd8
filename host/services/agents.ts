import { Service, type Context } from '../../kernel/index.ts'
import { fixedLimits } from '../../sdk/limits.ts'
import type { AgentFactory, AgentOptions, CreateAgent } from '../../sdk/contracts/agents.ts'
import type { Off } from '../../sdk/contracts/define.ts'
import type { Route } from '../../sdk/contracts/llm.ts'
import type { Core } from '../core.ts'
import { UserError } from '../errors.ts'
import { about, callerOf, covers, scopeOf, sees, supervisor, withScope, type Scope } from './caller.ts'
import { parents } from './lineage.ts'
import { LiveAgent } from './live-agent.ts'
import type { Llm } from './llm/index.ts'
import type { LiveSession, Sessions } from './sessions/index.ts'
import { findNamed, naming } from './sessions/names.ts'

export interface AgentsConfig {
  core: Core
  defaultPreset: string
  /** Throws unless the preset can be composed. */
  checkPreset(preset: string): void
  /** Mounts a session's preset, and gives the function that unmounts it and ends the session's sandbox. */
  mountPreset(session: LiveSession): Promise<() => Promise<void>>
}

const maxAgents = fixedLimits.openSessions

export class Agents extends Service {
  static inject = ['sessions', 'llm']

  private readonly config: AgentsConfig
  private readonly own: { ctx: Context }
  private readonly agents = new Map<string, LiveAgent>()
  private readonly factories = new Set<{ ctx: Context; factory: AgentFactory }>()

  constructor(ctx: Context, config: AgentsConfig) {
    super(ctx, 'agents')
    this.config = config
    this.own = { ctx }
  }

  get(id: string): LiveAgent | undefined {
    const session = (this.ctx.get('sessions') as unknown as Sessions | undefined)?.get(id)
    return session && this.agents.get(session.id)
  }

  list(): LiveAgent[] {
    return [...this.agents.values()].filter((agent) => sees(this.ctx, agent.session))
  }

  roots(): LiveAgent[] {
    return this.list().filter((agent) => !parents.has(agent.session))
  }

  setFactory(factory: AgentFactory): Off {
    const entry = { ctx: this.ctx, factory }
    if (this.factories.values().some(({ ctx }) => scopeOf(ctx) === scopeOf(entry.ctx))) {
      throw new Error('There already is an agent loop here. Disable its row first.')
    }
    return this.ctx.effect(() => {
      this.factories.add(entry)
      return () => void this.factories.delete(entry)
    }, 'agents.setFactory()')
  }

  async create(request: CreateAgent): Promise<LiveAgent> {
    const caller = callerOf(this.ctx)
    const { resume, name = resume } = request
    const own = name && findNamed(this.config.core, caller, name)
    // A session in which nothing happened, as when its set-up failed, does not use up its name.
    if (own && (name === resume || own.empty)) return this.start({ ...request, resume: own.header.id })
    if (resume !== undefined) caller.require('sessions:other', 'resume a stored session')
    return this.start(request)
  }

  /** For the supervisor only. The child works in its parent's sandbox, and ends before its parent does. */
  createChild({ session }: LiveAgent, request: Pick<CreateAgent, 'model' | 'maxSteps'>): Promise<LiveAgent> {
    return this.start({ ...request, preset: session.header.agentPreset }, session)
  }

  private async start(request: CreateAgent, parent?: LiveSession): Promise<LiveAgent> {
    if (this.agents.size >= maxAgents) throw new UserError(`${maxAgents} sessions are open. Close some first.`)
    const { ctx } = this.own
    // Before there is a session to leave behind.
    const { llm } = parent ? withScope(ctx, parent) : ctx
    const early = request.resume ? undefined : await this.routed(() => llm.route(request.model))
    const session = await this.openSession(request, parent)
    if (parent) parents.set(session, parent)
    let unmount: (() => Promise<void>) | undefined
    const close = async (): Promise<void> => {
      const children = [...this.agents.values()].filter((other) => parents.get(other.session) === session)
      await Promise.allSettled(children.map((child) => child.dispose()))
      if (this.agents.delete(session.id)) ctx.emit(about(session), 'agent/disposed', { agent: agent.handle })
      try {
        await unmount?.()
      } finally {
        this.config.core.approvals.endSession(session.id)
        await session.close()
      }
    }
    let options: AgentOptions
    try {
      unmount = await this.config.mountPreset(session)
      const route = early ?? (await this.routed(() => (ctx.llm as unknown as Llm).routeOf(session, request.model)))
      options = { ...route, maxSteps: request.maxSteps, ...(request.maxTokens && { maxTokens: request.maxTokens }) }
      await this.factoryOf(session)
      if (parent && !this.agents.has(parent.id)) throw new UserError(`Session ${parent.id} has ended.`)
    } catch (error) {
      await close()
      throw error
    }
    const agent = new LiveAgent(session, options, { ctx, close, factory: () => this.factoryOf(session) })
    this.agents.set(agent.id, agent)
    // The tools, guards and messages that listeners give the agent must be there for its first step.
    const source = request.resume ? 'resume' : 'startup'
    await Promise.allSettled([
      ctx.parallel(about(session), 'agent/created', { agent: agent.handle }),
      ctx.parallel(about(session), 'agent/session-start', { agent: agent.handle, source }),
    ])
    return agent
  }

  /** An adapter that is starting again after a crash or an edit offers no model until it is back. */
  private async routed(find: () => Promise<Route>): Promise<Route> {
    try {
      return await find()
    } catch (error) {
      // A plugin may be asking from its own start, which would then be waiting for itself.
      if (callerOf(this.ctx) !== supervisor) throw error
      await this.own.ctx.registry.settled()
      return find()
    }
  }

  private async openSession({ resume, preset, name }: CreateAgent, parent?: LiveSession): Promise<LiveSession> {
    const { core, defaultPreset, checkPreset } = this.config
    const sessions = this.own.ctx.sessions as unknown as Sessions
    const sandbox = (await core.backend()).name
    if (resume === undefined) {
      const agentPreset = preset ?? defaultPreset
      checkPreset(agentPreset)
      const delegationDepth = (parent?.header.delegationDepth ?? 0) + 1
      const lineage = parent && { parentSession: parent.id, origin: 'subagent', delegationDepth }
      const named = name && { named: naming(callerOf(this.ctx), name) }
      return sessions.create({ cwd: core.workspace, agentPreset, sandbox, ...lineage, ...named })
    }
    const session = await sessions.resume(resume)
    const { cwd, agentPreset } = session.header
    session.repairs.forEach(core.notify)
    const conflict =
      (cwd !== core.workspace && `works in ${cwd}. Pass that as --workspace`) ||
      ((preset ?? agentPreset) !== agentPreset && `uses the preset ${agentPreset}. Leave out --preset`)
    if (!conflict) return session
    await session.close()
    throw new UserError(`Session ${session.id} ${conflict}, or start a new session.`)
  }

  /** The session's own loop comes before one that serves every session. */
  private async factoryOf(session: Scope): Promise<AgentFactory> {
    const find = (): AgentFactory | undefined => {
      const applying = [...this.factories].filter(({ ctx }) => covers(ctx, session))
      return (applying.find(({ ctx }) => scopeOf(ctx)) ?? applying[0])?.factory
    }
    if (!find()) await this.own.ctx.registry.settled()
    const factory = find()
    if (factory) return factory
    throw new UserError('The session has no agent loop. Its preset needs a running row named cordon:agent-loop.')
  }
}
