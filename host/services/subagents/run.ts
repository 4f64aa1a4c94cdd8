// One subagent, from its start to its result. Its progress goes to the topmost session's log, where a user looks.
import type { Context } from '../../../kernel/index.ts'
import type { ResultBlock } from '../../../sdk/contracts/messages.ts'
import type { AssistantMessage, SessionEvent, TurnEnd } from '../../../sdk/contracts/sessions.ts'
import type * as Contract from '../../../sdk/contracts/subagents.ts'
import { createUserMessage } from '../../../sdk/messages.ts'
import { oneLine } from '../../terminal-text.ts'
import type { Agents } from '../agents.ts'
import { about, withScope, type Caller } from '../caller.ts'
import { rootOf } from '../lineage.ts'
import type { LiveAgent } from '../live-agent.ts'
import type { Allowance } from './allowance.ts'
import { inheritBounds, inheritHistory } from './inherit.ts'

export interface Launch {
  ctx: Context
  kind: Contract.SubagentKind
  request: Contract.SubagentRequest
  parent: LiveAgent
  caller: Caller
  allowance: Allowance
  signal: AbortSignal
}

const stopReasons: Record<TurnEnd['reason']['kind'], Contract.SubagentResult['stopReason']> = {
  completed: 'completed',
  aborted: 'aborted',
  interrupted: 'aborted',
  rejected: 'refusal',
  error: 'error',
  'max-tokens': 'max-tokens',
  'max-steps': 'max-steps',
}

export async function* runSubagent(launch: Launch): AsyncGenerator<Contract.SubagentUpdate> {
  const { ctx, kind, request, parent, caller, allowance, signal } = launch
  signal.throwIfAborted()
  const { provider, model } = { ...parent.options, ...request.agentOptions }
  const agents = ctx.agents as unknown as Agents
  const child = await agents.createChild(parent, { model: `${provider}/${model}`, maxSteps: allowance.maxSteps })
  const { id, session } = child
  const watch = new Watch(child, launch)
  const bounds = withScope(ctx, session).plugin((scoped: Context) => {
    inheritBounds(scoped, parent, request.toolFilter)
    scoped.on('session/event', (_session, event) => watch.add(event))
  })
  const cancel = (): void => child.cancel({ kind: 'parent' })
  const info = { runId: id, id, provider: kind, local: true }
  try {
    await bounds
    signal.throwIfAborted()
    signal.addEventListener('abort', cancel)
    if (kind === 'fork') inheritHistory(session, parent.session)
    watch.log('subagent/start')
    ctx.emit(about(parent.session), 'subagent/start', info)
    child.followup(
      createUserMessage({ content: request.prompt, source: { kind: 'plugin', plugin: caller.principal.name } }),
    )
    try {
      yield { id }
      await child.whenIdle()
    } finally {
      await child.dispose()
      watch.end()
      ctx.emit(about(parent.session), 'subagent/end', { ...info, stopReason: watch.result.stopReason })
    }
  } finally {
    signal.removeEventListener('abort', cancel)
    await child.dispose().finally(() => bounds.dispose())
  }
  yield { id, result: watch.result }
}

class Watch {
  readonly result: Contract.SubagentResult = { output: [], stopReason: 'aborted' }
  readonly #child: LiveAgent
  readonly #launch: Launch
  readonly #usage = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0 }
  #steps = 0

  constructor(child: LiveAgent, launch: Launch) {
    this.#child = child
    this.#launch = launch
  }

  add({ type, data }: SessionEvent): void {
    if (type === 'assistant/message') this.#addReply(data as AssistantMessage)
    else if (type === 'tool/call') {
      const { name, arguments: json } = data as { name: string; arguments: string }
      this.log('subagent/call', { call: { name, arguments: abridged(json) } })
    } else if (type === 'turn/end') {
      const { kind, failure } = (data as TurnEnd).reason
      const outOfSteps = `It used its ${this.#launch.allowance.maxSteps} steps (maxSteps).`
      this.result.stopReason = stopReasons[kind]
      this.result.diagnostic ??= kind === 'max-steps' ? outOfSteps : failure?.message
    }
  }

  end(): void {
    this.log('subagent/end', { end: { stopReason: this.result.stopReason, steps: this.#steps, usage: this.#usage } })
  }

  log(type: string, details: Partial<Contract.SubagentProgress> = {}): void {
    const { id, session } = this.#child
    const root = rootOf(session)
    const label = oneLine(this.#launch.request.label ?? '', 60) || id.slice(0, 8)
    if (!root.ended.aborted) root.append(type, { id, label, ...details }, { ignorable: true })
  }

  #addReply({ message: { content }, usage }: AssistantMessage): void {
    const said = content.filter((block): block is ResultBlock => block.type === 'text')
    if (said.length > 0) this.result.output = said
    // A server need not report usage.
    const { inputTokens = this.#child.session.history.tokens, outputTokens = 0, cacheReadTokens = 0 } = usage ?? {}
    this.#steps++
    this.#usage.inputTokens += inputTokens
    this.#usage.outputTokens += outputTokens
    this.#usage.cacheReadTokens += cacheReadTokens
    const reason = this.#launch.allowance.spend(inputTokens + outputTokens + cacheReadTokens)
    if (!reason || !content.some((block) => block.type === 'tool-call')) return
    this.result.diagnostic = reason
    this.#child.cancel({ kind: 'parent', reason })
  }
}

/** The subagent's own log has the whole call. */
function abridged(json: string): string {
  try {
    return JSON.stringify(JSON.parse(json), (_key, value) =>
      typeof value === 'string' ? value.slice(0, 200) : value,
    ).slice(0, 2000)
  } catch {
    return json.slice(0, 200)
  }
}
