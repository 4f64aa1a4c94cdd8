// DSH's way of starting an agent, beside Cordon's, and the members that DSH's agents have.
import type { Context } from '../../../kernel/index.ts'
import type { Agent, agents, CreateAgent, Delivery } from '../../../sdk/contracts/agents.ts'
import type { Api } from '../../../sdk/contracts/define.ts'
import type { Message } from '../../../sdk/contracts/messages.ts'
import { HarnessError } from '../../../sdk/errors.ts'
import { failing, notSupported, unsupported } from '../unsupported.ts'
import { currentInitiator, withInitiator } from './initiator.ts'
import { providerNamed } from './llm.ts'
import { authored } from './messages.ts'

type Remote = Api<typeof agents>

interface DshOptions {
  sessionId?: string
  resumeSessionId?: string
  meta?: { agentPreset?: string }
  seed?: unknown[]
  agentOptions?: { provider?: string; model?: string; maxTokens?: number }
  signal?: AbortSignal
  setup?(ctx: Context): unknown
}

interface AgentHandle {
  agent: Agent
  dispose(): Promise<void>
}

async function start(remote: Remote, options: DshOptions, which: CreateAgent): Promise<AgentHandle> {
  const { meta, seed, agentOptions: { provider, model, maxTokens } = {}, signal, setup } = options
  if (seed?.length) throw notSupported('agents.create with a seed')
  signal?.throwIfAborted()
  const route = [provider && providerNamed(provider), model].filter(Boolean).join('/') || undefined
  const agent = await remote.create({ ...which, preset: meta?.agentPreset, model: route, maxTokens })
  try {
    const prepared = (await setup?.(agent.ctx)) as { commit?(): void } | undefined
    signal?.throwIfAborted()
    prepared?.commit?.()
  } catch (error) {
    await agent.dispose()
    throw error
  }
  // The handle ends with the agent, and DSH's plugins dispose without asking whether it has.
  let disposal: Promise<void> | undefined
  return { agent, dispose: () => (disposal ??= agent.dispose()) }
}

export const agentsFacade = {
  ...failing('agents', 'register', 'enter', 'announce', 'isOwnedBy'),
  create(remote: Remote, options: CreateAgent & DshOptions): Promise<unknown> {
    const name = options?.sessionId
    return name === undefined ? remote.create(options) : start(remote, options, { name })
  },
  resume: (remote: Remote, options: DshOptions): Promise<unknown> =>
    start(remote, options, { resume: options.resumeSessionId ?? '' }),
  currentInitiator,
  requireInitiator(): Agent {
    const agent = currentInitiator()
    if (!agent) throw new HarnessError('This code is not running for an agent', 'NO_INITIATOR')
    return agent
  },
  withInitiator: (_remote: Remote, agent: Agent, work: () => unknown): unknown => withInitiator(agent, work),
  withoutInitiator: (_remote: Remote, work: () => unknown): unknown => withInitiator(undefined, work),
}

export function agentMembers(agent: Agent, remote: Pick<Agent, Delivery>): PropertyDescriptorMap {
  const deliver = (delivery: Delivery) => (message: Message) => remote[delivery](authored(message))
  function send(message: Message, target: 'next-turn' | 'next-step', wakes: boolean): void {
    if (target === 'next-turn' && !wakes) throw notSupported('agent.send to the next turn without waking')
    agent[target === 'next-turn' ? 'followup' : wakes ? 'steer' : 'inject'](message)
  }
  return {
    followup: { value: deliver('followup') },
    steer: { value: deliver('steer') },
    inject: { value: deliver('inject') },
    send: { value: send },
    inbox: { get: () => unsupported('agent.inbox') },
    runMaintenance: { value: failing('agent', 'runMaintenance').runMaintenance },
  }
}
