// An agent as the supervisor holds it. Its inbox and its turns are the loop's business; whether it is running, and
// that every turn is closed even if the loop dies, are the supervisor's.
import type { Context } from '../../kernel/index.ts'
import type { Agent, AgentFactory, AgentOptions, CancelCause, Delivery } from '../../sdk/contracts/agents.ts'
import type { Message } from '../../sdk/contracts/messages.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { about, type Caller, type Exposed } from './caller.ts'
import { failureOf } from './llm/well-formed.ts'
import type { LiveSession } from './sessions/index.ts'
import { headerFor } from './sessions/names.ts'
import { stamped } from './stamp.ts'

declare module '../../kernel/index.ts' {
  interface Events {
    /** The loop waits for the listeners. */
    'internal/turn-starting'(agent: LiveAgent, signal: AbortSignal): Promise<void>
    /** However it ended. The agent is not idle until the listeners are done. */
    'internal/turn-ended'(agent: LiveAgent): Promise<void>
  }
}

export interface AgentSetting {
  ctx: Context
  /** Waits while the loop is restarting. */
  factory(): Promise<AgentFactory>
  /** Ends the session and all that was mounted for it. */
  close(): Promise<void>
}

type AgentView = Omit<Agent, 'ctx' | 'session'> & { session: LiveSession }

export class LiveAgent implements Exposed<AgentView> {
  readonly id: string
  readonly options: AgentOptions
  readonly session: LiveSession
  readonly #setting: AgentSetting
  #running: Promise<void> | undefined
  #turn: AbortController | undefined
  #isWanted = false
  /** Keeps what is sent to the loop in order while the loop is away. */
  #handedOver: Promise<unknown> = Promise.resolve()
  #disposal: Promise<void> | undefined

  constructor(session: LiveSession, options: AgentOptions, setting: AgentSetting) {
    this.id = session.id
    this.session = session
    this.options = options
    this.#setting = setting
  }

  /** In the supervisor, the real object stands where a contract has its handle. */
  get handle(): Agent {
    return this as unknown as Agent
  }

  get ended(): AbortSignal {
    return this.session.ended
  }

  get status(): Agent['status'] {
    return this.#running ? 'running' : 'idle'
  }

  async whenIdle(): Promise<void> {
    while (this.#running) await this.#running
  }

  followup(message: Message): void {
    this.#deliver('followup', message)
  }

  steer(message: Message): void {
    this.#deliver('steer', message)
  }

  inject(message: Message): void {
    this.#deliver('inject', message)
  }

  cancel({ kind, reason }: CancelCause, { keepInbox = false } = {}): void {
    this.#isWanted = false
    if (!keepInbox && !this.#disposal) this.#tell((loop) => loop.clearInbox(this.handle))
    this.#turn?.abort(new HarnessError(reason ?? `The turn was cancelled (${kind})`, 'ABORTED'))
  }

  dispose(): Promise<void> {
    if (this.#disposal) return this.#disposal
    this.#disposal = Promise.resolve()
      .then(() => this.whenIdle())
      .then(() => this.#setting.close())
    this.cancel({ kind: 'disposed' })
    return this.#disposal
  }

  view(caller: Caller): AgentView {
    const view = {
      id: headerFor(caller, this.session.header).id,
      options: this.options,
      session: this.session,
      whenIdle: () => this.whenIdle(),
      followup: (message: Message) => this.followup(stamped(message, caller)),
      steer: (message: Message) => this.steer(stamped(message, caller)),
      inject: (message: Message) => this.inject(stamped(message, caller)),
      cancel: this.cancel.bind(this),
      dispose: () => this.dispose(),
    }
    return Object.defineProperty(view, 'status', { get: () => this.status }) as AgentView
  }

  #deliver(delivery: Delivery, message: Message): void {
    if (this.#disposal) throw new HarnessError('This agent has been disposed', 'AGENT_DISPOSED')
    this.#tell((loop) => loop.deliver(this.handle, delivery, message))
    if (delivery === 'inject') return
    this.#isWanted = true
    if (this.#running) return
    this.#running = Promise.resolve().then(() => this.#work())
    this.#announce()
  }

  #tell(send: (loop: AgentFactory) => unknown): void {
    // A loop that never comes back fails the turn that waits for it.
    this.#handedOver = this.#handedOver.then(() => this.#setting.factory().then(send)).catch(() => {})
  }

  async #work(): Promise<void> {
    const { session } = this
    while (this.#isWanted) {
      this.#isWanted = false
      const { signal } = (this.#turn = new AbortController())
      try {
        await this.#setting.ctx.serial(about(session), 'internal/turn-starting', this, signal)
        await this.#handedOver
        const loop = await this.#setting.factory()
        await loop.run({ agent: this.handle, lastTurn: session.lastTurn, signal })
        session.closeOpenTurn({ kind: 'aborted' })
        await session.flush()
      } catch (error) {
        this.#fail(error, signal)
        // A request or a tool that the loop began would otherwise go on with nobody to hear of it.
        this.#turn.abort(new HarnessError('The turn has failed', 'ABORTED'))
      }
      try {
        await this.#setting.ctx.serial(about(session), 'internal/turn-ended', this)
      } catch (error) {
        this.#fail(error, signal)
      }
    }
    this.#running = this.#turn = undefined
    this.#announce()
  }

  #fail(cause: unknown, signal: AbortSignal): void {
    const error = failureOf(cause, 'LOOP_FAILED')
    const { session } = this
    try {
      session.closeOpenTurn(signal.aborted ? { kind: 'aborted' } : { kind: 'error', failure: error })
    } catch {
      // The log cannot be written, which is what `error` says. A resume closes the turn.
    }
    const position = { agent: this.handle, turn: session.lastTurn, step: 0 }
    if (!signal.aborted) this.#setting.ctx.emit(about(session), 'agent/error', { ...position, error })
  }

  #announce(): void {
    this.#setting.ctx.emit(about(this.session), 'agent/status', { agent: this.handle, status: this.status })
  }
}
