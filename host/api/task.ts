// One task in one session: it hands the task to the agent, holds it to its limits, and says how it ended.
import { setImmediate as nextTick } from 'node:timers/promises'
import type { CommandResult } from '../../sdk/contracts/commands.ts'
import type { Failure, ResultBlock } from '../../sdk/contracts/messages.ts'
import type { AssistantMessage, SessionEvent, TurnEnd } from '../../sdk/contracts/sessions.ts'
import { LlmError } from '../../sdk/errors.ts'
import { createUserMessage, textOf } from '../../sdk/messages.ts'
import { exitCodes, UserError } from '../errors.ts'
import type { Harness } from '../harness.ts'
import { rootOf } from '../services/lineage.ts'
import type { LiveAgent } from '../services/live-agent.ts'
import { changesBetween, listFiles } from './changed-files.ts'
import type { Denials } from './denials.ts'
import { Meter } from './meter.ts'
import { abortedBy, cutShort, failedWith, type Ending, type TaskSummary } from './summary.ts'

/** Text that starts with `/name` runs that slash command. */
export type TaskInput = string | ResultBlock[]

export interface TaskOptions {
  /** Ends the turn cleanly. For a time limit, pass `AbortSignal.timeout(ms)`. */
  signal?: AbortSignal
  /** No request starts once input and output tokens together have reached it. */
  tokenBudget?: number
  /** Fills in `changedFiles`, which takes two walks of the workspace. */
  listChanges?: boolean
}

export interface TaskSetting {
  harness: Harness
  agent: LiveAgent
  denials: Denials
  sandbox: TaskSummary['sandbox']
  /** Why no task can run any more, if that is so. */
  fault(): Error | undefined
}

export class Task implements AsyncIterable<SessionEvent> {
  /** Resolves once the work has stopped, however it ended. It rejects only if the audit log cannot be written. */
  readonly summary: Promise<TaskSummary>
  readonly #setting: TaskSetting
  readonly #firstSeq: number
  readonly #meter: Meter
  readonly #stopping = new AbortController()
  #endSeq = Infinity
  #stoppedBy: Ending | undefined
  #failure: Failure | undefined
  #news: PromiseWithResolvers<void> | undefined

  constructor(setting: TaskSetting, input: TaskInput, options: TaskOptions) {
    this.#setting = setting
    this.#firstSeq = setting.agent.session.events.length
    this.#meter = new Meter(options.tokenBudget)
    this.summary = this.#run(typeof input === 'string' ? [{ type: 'text', text: input }] : input, options)
  }

  cancel(): void {
    this.#stop(abortedBy(undefined))
  }

  /** Every event from the task's first, whenever the loop starts. Leaving the loop does not stop the task. */
  async *[Symbol.asyncIterator](): AsyncGenerator<SessionEvent> {
    const { session } = this.#setting.agent
    for (let seq = this.#firstSeq; seq < this.#endSeq;) {
      const logged = Math.min(session.events.length, this.#endSeq)
      // By the next tick they are in the log's file.
      await (seq < logged ? nextTick() : (this.#news ??= Promise.withResolvers()).promise)
      while (seq < logged) yield session.events[seq++]!
    }
  }

  async #run(content: ResultBlock[], { signal, listChanges }: TaskOptions): Promise<TaskSummary> {
    const { harness, agent, denials, sandbox } = this.#setting
    const { workspace, audit, credentials } = harness.core
    const stopListening = this.#listen(signal)
    const before = listChanges ? await listFiles(workspace) : undefined
    const command = await this.#work(content).catch((error) => void this.#stop(failedWith(error)))
    await agent.whenIdle()
    stopListening()
    this.#endSeq = agent.session.events.length
    this.#wake()

    const events = agent.session.events.slice(this.#firstSeq, this.#endSeq)
    const last = (wanted: string): unknown => events.findLast(({ type, source }) => type === wanted && !source)?.data
    const reply = (last('assistant/message') as AssistantMessage | undefined)?.message.content ?? []
    const answer = reply.some(({ type }) => type === 'tool-call') ? '' : textOf(reply)
    const after = before && (await listFiles(workspace))
    const ending = this.#stoppedBy ?? this.#endingOf((last('turn/end') as TurnEnd | undefined)?.reason, command)
    return {
      ...credentials.redactor.value(ending),
      sessionId: agent.id,
      answer: answer || credentials.redactor.text(command?.text ?? ''),
      usage: this.#meter.usage,
      denials: denials.take(agent.id),
      changedFiles: before && after ? changesBetween(before, after) : null,
      sandbox,
      auditHead: await audit.flush(),
    }
  }

  async #work(content: ResultBlock[]): Promise<CommandResult | undefined> {
    const { harness, agent, fault } = this.#setting
    if (fault()) throw fault()
    if (this.#stoppedBy) return undefined
    const commands = harness.ctx.get('commands')!
    const text = textOf(content)
    const command = text.startsWith('/') ? await commands.run(agent.handle, text, this.#stopping.signal) : undefined
    if (command?.kind === 'error') throw new Error(command.text)
    if (command) return command
    // A mistyped /plan must not become a task that may write.
    const unknown = /^\/[\w-]+(?=\s|$)/.exec(text)?.[0]
    if (unknown) {
      const known = commands.list(agent.handle).map(({ name }) => `/${name}`)
      throw new UserError(
        `There is no command ${unknown}. Use one of ${known.join(' ')}, or start the task with another word.`,
      )
    }
    if (!this.#stoppedBy) agent.followup(createUserMessage({ content, source: { kind: 'user' } }))
    return undefined
  }

  #listen(signal: AbortSignal | undefined): () => void {
    const { harness, agent } = this.#setting
    const { ctx, agents } = harness
    const abort = (): void => this.#stop(abortedBy(signal!.reason))
    if (signal?.aborted) abort()
    signal?.addEventListener('abort', abort)
    const offs = [
      () => signal?.removeEventListener('abort', abort),
      ctx.on('session/event', ({ id }) => void (id === agent.id && this.#wake())),
      ctx.on('agent/error', ({ agent: { id }, error }) => void (id === agent.id && (this.#failure = error))),
      ctx.on('internal/fatal', (error, session = agent.session) => {
        if (session.id === agent.id) this.#stop(failedWith(error))
      }),
      ctx.on('llm/stream', (request, next) => {
        const session = agents.get(request.sessionId ?? '')?.session
        if (!session || rootOf(session) !== agent.session) return next()
        if (!this.#meter.isSpent) return this.#meter.count(request, next())
        const message = 'The token budget is spent.'
        this.#stop(cutShort('token-budget', message))
        throw new LlmError(message, 'BUDGET_EXCEEDED')
      }),
    ]
    return () => offs.forEach((off) => off())
  }

  #stop(ending: Ending): void {
    if (this.#endSeq !== Infinity || this.#stoppedBy) return
    this.#stoppedBy = ending
    this.#stopping.abort()
    this.#setting.agent.cancel({ kind: 'user', reason: ending.message })
  }

  #wake(): void {
    this.#news?.resolve()
    this.#news = undefined
  }

  #endingOf(reason: TurnEnd['reason'] | undefined, command: CommandResult | undefined): Ending {
    switch (reason?.kind ?? (command && 'completed')) {
      case 'completed':
        // The work is not done if its files did not come back from the sandbox.
        if (this.#failure?.code === 'FILES_LOST') return failedWith(this.#failure)
        return { result: 'completed', exitCode: exitCodes.done }
      case 'max-steps':
        return cutShort('max-steps', 'The limit on steps was reached.')
      case 'max-tokens':
        return cutShort('output-limit', "The model's reply was cut off at its output limit.")
      case 'rejected':
        return failedWith('A plugin rejected the step. "cordon inspect" lists the plugins that are mounted.')
      default: {
        const failure = reason?.failure ?? this.#failure
        return failure ? failedWith(failure) : abortedBy(undefined)
      }
    }
  }
}
