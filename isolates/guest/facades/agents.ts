// DSH's way of starting an agent, beside Cordon's. Cordon chooses a session's id, so the caller's is a second name for it.
import type { Context } from '../../../kernel/index.ts'
import type { Agent, agents, CreateAgent } from '../../../sdk/contracts/agents.ts'
import type { Api } from '../../../sdk/contracts/define.ts'
import { notSupported } from '../unsupported.ts'
import { perMount } from './per-mount.ts'

type Remote = Api<typeof agents>

interface DshOptions {
  sessionId?: string
  resumeSessionId?: string
  meta?: { agentPreset?: string }
  seed?: unknown[]
  agentOptions?: { provider?: string; model?: string }
  setup?(ctx: Context): unknown
}

interface AgentHandle {
  agent: Agent
  dispose(): Promise<void>
}

const idsOf = perMount(() => new Map<string, string>())

async function start(remote: Remote, options: DshOptions, resume?: string): Promise<AgentHandle> {
  const { meta, seed, agentOptions: { provider, model } = {}, setup } = options
  if (seed?.length) throw notSupported('agents.create with a seed')
  const route = [provider, model].filter(Boolean).join('/') || undefined
  const agent = await remote.create({ preset: meta?.agentPreset, model: route, resume })
  try {
    await setup?.(agent.ctx.extend({ agent }))
  } catch (error) {
    await agent.dispose()
    throw error
  }
  return { agent, dispose: () => agent.dispose() }
}

export const agentsFacade = {
  get(this: { ctx: Context }, remote: Remote, id: string): Agent | undefined {
    return remote.get(idsOf(this.ctx).get(id) ?? id)
  },
  async create(this: { ctx: Context }, remote: Remote, options: CreateAgent & DshOptions): Promise<unknown> {
    if (options?.sessionId === undefined) return remote.create(options)
    const handle = await start(remote, options)
    idsOf(this.ctx).set(options.sessionId, handle.agent.id)
    return handle
  },
  resume(this: { ctx: Context }, remote: Remote, options: DshOptions & { resumeSessionId: string }): Promise<unknown> {
    return start(remote, options, idsOf(this.ctx).get(options.resumeSessionId) ?? options.resumeSessionId)
  },
}
