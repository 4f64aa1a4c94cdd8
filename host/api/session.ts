import type { Agent } from '../../sdk/contracts/agents.ts'
import type { CommandDescriptor } from '../../sdk/contracts/commands.ts'
import type { SessionEvent, SessionHeader } from '../../sdk/contracts/sessions.ts'
import { UserError } from '../errors.ts'
import { Task, type TaskInput, type TaskOptions, type TaskSetting } from './task.ts'

/** A conversation, with its own sandbox. It does one task at a time. */
export class Session implements AsyncDisposable {
  readonly #setting: TaskSetting
  #running: Task | undefined

  constructor(setting: TaskSetting) {
    this.#setting = setting
  }

  get id(): string {
    return this.#setting.agent.id
  }

  get header(): SessionHeader {
    return this.#setting.agent.session.header
  }

  /** Today's, where the header names the one that the session began with. */
  get sandbox(): TaskSetting['sandbox'] {
    return this.#setting.sandbox
  }

  /** The whole log so far, that of earlier runs included. */
  get events(): readonly SessionEvent[] {
    return this.#setting.agent.session.events
  }

  /** The agent as plugins see it, for example to `steer` a task that is running. */
  get agent(): Agent {
    return this.#setting.agent.handle
  }

  commands(): CommandDescriptor[] {
    return this.#setting.harness.ctx.get('commands')!.list(this.agent)
  }

  run(input: TaskInput, options: TaskOptions = {}): Task {
    const { tokenBudget = Infinity } = options
    if (this.#setting.agent.ended.aborted) throw new UserError(`Session ${this.id} is closed. Resume it by its id.`)
    if (this.#running) throw new UserError(`Session ${this.id} is busy. Wait for its task, or cancel that.`)
    if (typeof input === 'string' ? !input.trim() : !input?.length) throw new UserError('The task is empty. Give one.')
    if (!(tokenBudget > 0)) throw new UserError('tokenBudget takes a number above 0.')
    const task = (this.#running = new Task(this.#setting, input, options))
    const release = (): void => void (this.#running = undefined)
    task.summary.then(release, release)
    return task
  }

  /** Ends the task that is running, if there is one. */
  cancel(): void {
    this.#running?.cancel()
  }

  /** Ends its task and its sandbox. The log stays, and can be resumed. */
  async close(): Promise<void> {
    this.cancel()
    await Promise.allSettled([this.#running?.summary])
    await this.#setting.agent.dispose()
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }
}
