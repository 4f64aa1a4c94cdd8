// One session that is open in the web app. Messages wait here, not in the agent's inbox, so that they can be seen and
// taken back, and so that stopping loses none.
import type { Message } from '../../sdk/contracts/messages.ts'
import type { UserTerminal } from '../../sdk/contracts/user-terminal.ts'
import type { SessionSummary } from '../../sdk/contracts/web-app-views.ts'
import { textOf } from '../../sdk/messages.ts'
import { UserError } from '../errors.ts'
import type { Harness } from '../harness.ts'
import { everyEntry } from '../loader/entries.ts'
import { withScope } from '../services/caller.ts'
import type { LiveAgent } from '../services/live-agent.ts'
import type { OwnedPanel, Panels } from '../services/panels.ts'
import { oneLine } from '../terminal-text.ts'
import type { Changes } from './changes.ts'

const maxQueued = 50

export class Conversation {
  readonly harness: Harness
  readonly agent: LiveAgent
  readonly #changes: Changes
  readonly #isUnconfined: boolean
  #queue: { message: Message; steer: boolean }[] = []
  #isStopped = false
  #work = new AbortController()
  #holds = 0
  #usedAt = performance.now()

  constructor(harness: Harness, agent: LiveAgent, changes: Changes, isUnconfined: boolean) {
    this.harness = harness
    this.agent = agent
    this.#changes = changes
    this.#isUnconfined = isUnconfined
  }

  get idleMs(): number {
    return this.agent.status === 'running' || this.#holds > 0 ? 0 : performance.now() - this.#usedAt
  }

  get hasQueue(): boolean {
    return this.#queue.length > 0
  }

  get summary(): Partial<SessionSummary> {
    const { status, options, session } = this.agent
    return {
      status,
      model: `${options.provider}/${options.model}`,
      panels: this.#panels.map(({ id, title, owner }) => ({ id, title, owner })),
      failed: this.#failedRows,
      hasSandbox: this.harness.hasSandbox(session),
      isUnconfined: this.#isUnconfined,
      queue: this.#queue.map(({ message, steer }) => ({
        id: message.id,
        text: oneLine(textOf(message.content)),
        steer,
      })),
    }
  }

  get terminals(): UserTerminal {
    const provider = withScope(this.harness.ctx, this.agent.session).get('userTerminal')
    if (provider) return provider
    throw new UserError('There is no terminal. Enable the plugin user-terminal.')
  }

  get #failedRows(): string[] {
    const { host, sessions } = this.harness.compositions
    const entries = everyEntry([...host.entries(), ...(sessions.get(this.agent.session)?.entries() ?? [])])
    return entries.filter(({ state }) => state === 'failed').map(({ row }) => row.id)
  }

  get #panels(): OwnedPanel[] {
    return (this.harness.ctx.get('panels') as unknown as Panels | undefined)?.of(this.agent.session) ?? []
  }

  panel(id: string): OwnedPanel {
    const panel = this.#panels.find((each) => each.id === id)
    if (panel) return panel
    throw new UserError('The plugin has taken this panel away.')
  }

  touch(): this {
    this.#usedAt = performance.now()
    return this
  }

  /** The session does not count as idle until the returned function is called. */
  hold(): () => void {
    this.#holds++
    return () => {
      this.#holds--
      this.touch()
    }
  }

  async send(message: Message, steer: boolean): Promise<void> {
    const text = textOf(message.content)
    const commands = this.harness.ctx.get('commands')!
    if (text.startsWith('/') && (await commands.run(this.agent.handle, text, this.#work.signal))) return
    if (this.#queue.length >= maxQueued) throw new UserError(`${maxQueued} messages are waiting. Remove some first.`)
    this.#deliver(message, steer)
  }

  unqueue(id: string, steer: boolean): void {
    const index = this.#queue.findIndex((item) => item.message.id === id && !item.steer)
    if (index < 0) throw new UserError('The agent has already taken this message.')
    const [item] = this.#queue.splice(index, 1)
    if (steer) this.#deliver(item!.message, true)
    this.#changes.announce()
  }

  stop(): void {
    this.#isStopped = true
    this.#work.abort()
    this.#work = new AbortController()
    this.agent.cancel({ kind: 'user' })
  }

  noteMessage({ id }: Message): void {
    this.#queue = this.#queue.filter(({ message }) => message.id !== id)
    this.#changes.announce()
  }

  /** After a stop or a failure the queue waits for the user. */
  noteIdle(): void {
    this.touch()
    for (const item of this.#queue) item.steer = false
    const ending = this.agent.session.last('turn/end')?.data as { reason?: { kind: string } } | undefined
    const next = !this.#isStopped && ending?.reason?.kind === 'completed' && this.#queue.shift()
    if (next) this.agent.followup(next.message)
  }

  #deliver(message: Message, steer: boolean): void {
    this.#isStopped = false
    if (this.agent.status === 'idle') return this.agent.followup(message)
    if (steer) this.agent.steer(message)
    this.#queue.push({ message, steer })
    this.#changes.announce()
  }
}
