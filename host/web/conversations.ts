// The sessions that are open in the web app. A stored one opens when it is spoken to. One that is left alone gives
// back its sandbox, and later closes.
import type { CreateAgent } from '../../sdk/contracts/agents.ts'
import type { Message } from '../../sdk/contracts/messages.ts'
import type { SessionSummary } from '../../sdk/contracts/web-app-views.ts'
import type { Place } from '../../sdk/contracts/web-app.ts'
import { Serial } from '../../sdk/serial.ts'
import { UserError } from '../errors.ts'
import type { Harness } from '../harness.ts'
import { forkSession } from '../services/sessions/fork.ts'
import { removeSession } from '../services/sessions/remove.ts'
import { readHeader, resolveId } from '../services/sessions/store.ts'
import type { Changes } from './changes.ts'
import { Conversation } from './conversation.ts'
import type { Choices, Library } from './library.ts'
import type { Places } from './places.ts'

/** A session closes after this many times as long as it kept its sandbox. */
const closeFactor = 6

export class Conversations {
  readonly #places: Places
  readonly #library: Library
  readonly #changes: Changes
  readonly #open = new Map<string, Conversation>()
  /** The end of each session's line of openings and closings. */
  readonly #lines = new Map<string, Promise<unknown>>()
  readonly #starts = new WeakMap<Harness, Serial>()

  constructor(places: Places, library: Library, changes: Changes) {
    this.#places = places
    this.#library = library
    this.#changes = changes
  }

  serve({ ctx }: Harness): void {
    ctx.on('agent/status', ({ agent, status }) => {
      if (status === 'idle') this.#open.get(agent.id)?.noteIdle()
      this.#changes.announce()
    })
    ctx.on('session/event', ({ id }, { type, data }) => {
      if (type === 'user/message') this.#open.get(id)?.noteMessage(data as Message)
    })
    ctx.on('agent/disposed', ({ agent }) => void (this.#open.delete(agent.id) && this.#changes.announce()))
  }

  list(): SessionSummary[] {
    return this.#library.list().map((stored) => {
      const { id, cwd: workspace, agentPreset: preset } = stored.header
      const common = { id, workspace, preset, updatedAt: stored.updatedAt, ...this.#library.describe(stored) }
      return { ...common, status: 'stored', queue: [], ...this.#open.get(id)?.summary }
    })
  }

  find(id: string): Conversation | undefined {
    return this.#open.get(id)
  }

  async create({ preset, model, ...place }: Place & { preset: string; model?: string }): Promise<Conversation> {
    const harness = await this.#places.open(place)
    const conversation = await this.#start(harness, { preset, model })
    await this.choose(conversation.agent.id, { policy: place.policy, model: conversation.summary.model })
    return conversation
  }

  open(prefix: string): Promise<Conversation> {
    return this.#inLine(prefix, async (id) => {
      if (this.#open.has(id)) return this.#open.get(id)!.touch()
      const { cwd, delegationDepth } = readHeader(this.#places.home, id)
      if (delegationDepth) throw new UserError("A subagent's session can only be read. Write to its parent.")
      const { policy, model } = this.#library.choices(id)
      const harness = await this.#places.open({ workspace: cwd, policy })
      const conversation = await this.#start(harness, { resume: id, model })
      this.#changes.announce()
      return conversation
    })
  }

  async choose(id: string, choices: Choices): Promise<void> {
    await this.#library.choose(id, choices)
    this.#relist()
  }

  /** The session closes, and opens with the new choice when it is next spoken to. */
  move(prefix: string, choices: Pick<Choices, 'model' | 'policy'>): Promise<void> {
    return this.#inLine(prefix, async (id) => {
      const { policy, model } = { ...this.#library.choices(id), ...choices }
      const harness = await this.#places.open({ workspace: readHeader(this.#places.home, id).cwd, policy })
      if (choices.model) await harness.ctx.get('llm')!.route(model)
      const open = this.#open.get(id)
      if (open?.agent.status === 'running' || open?.hasQueue) {
        throw new UserError('Stop the agent and empty its queue before you change its model or policy.')
      }
      await open?.agent.dispose()
      await this.choose(id, choices)
    })
  }

  async fork(prefix: string, turn: number | undefined): Promise<string> {
    const original = resolveId(this.#places.home, prefix)
    const { title, ...choices } = this.#library.choices(original)
    await this.#open.get(original)?.agent.session.flush()
    const { id } = await forkSession(this.#places.home, original, { turn })
    await this.choose(id, { ...choices, title: title && `Fork of ${title}` })
    return id
  }

  remove(prefix: string): Promise<void> {
    return this.#inLine(prefix, async (id) => {
      await this.#open.get(id)?.agent.dispose()
      await removeSession(this.#places.home, id)
      this.#relist()
    })
  }

  async retire(idleMs: number): Promise<void> {
    for (const [id, conversation] of this.#open) {
      const { harness, agent } = conversation
      if (conversation.idleMs > idleMs && harness.hasSandbox(agent.session)) {
        await harness.releaseSandbox(agent.session)
        this.#changes.announce()
      }
      const isAbandoned = (): boolean => conversation.idleMs > closeFactor * idleMs && !conversation.hasQueue
      if (isAbandoned()) await this.#inLine(id, async () => void (isAbandoned() && (await agent.dispose())))
    }
    await this.#places.closeUnused(closeFactor * idleMs)
  }

  /** One at a time: sessions share the built-ins' cells, and a crowd would spend its load deadlines waiting there. */
  async #start(harness: Harness, request: CreateAgent): Promise<Conversation> {
    const { guarantees } = await harness.core.backend()
    if (!this.#starts.has(harness)) this.#starts.set(harness, new Serial())
    const agent = await this.#starts.get(harness)!.run(() => harness.agents.create(request))
    const conversation = new Conversation(harness, agent, this.#changes, guarantees.length === 0)
    this.#open.set(agent.id, conversation)
    return conversation
  }

  #relist(): void {
    this.#library.rescan()
    this.#changes.announce()
  }

  async #inLine<T>(prefix: string, work: (id: string) => Promise<T>): Promise<T> {
    const id = resolveId(this.#places.home, prefix)
    const done = Promise.resolve(this.#lines.get(id)).then(() => work(id))
    const end = done.catch(() => {})
    this.#lines.set(id, end)
    return done.finally(() => this.#lines.get(id) === end && this.#lines.delete(id))
  }
}
