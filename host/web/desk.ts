// The supervisor's side of the web app: the `webApp` contract, over every workspace that is in use.
import { randomUUID } from 'node:crypto'
import { homedir } from 'node:os'
import { resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Overview, Welcome } from '../../sdk/contracts/web-app-views.ts'
import type { Place, WebApp } from '../../sdk/contracts/web-app.ts'
import { createUserMessage, textOf } from '../../sdk/messages.ts'
import { verifyAudit } from '../audit/index.ts'
import { prepareStage, type Stage } from '../cli/demo/stage.ts'
import { task as demoTask } from '../cli/demo/scenario.ts'
import type { HarnessOptions } from '../harness.ts'
import { listPresets } from '../loader/catalogue.ts'
import type { Credentials } from '../secrets/index.ts'
import { resolveId } from '../services/sessions/store.ts'
import { oneLine } from '../terminal-text.ts'
import { auditPage } from './audit.ts'
import { Changes } from './changes.ts'
import { Conversations } from './conversations.ts'
import { listFolder, setProvider } from './first-run.ts'
import { Installs } from './installs.ts'
import { Library, maxTitleLength, requestAt } from './library.ts'
import { Logs } from './logs.ts'
import { Places } from './places.ts'
import { PluginBoard } from './plugins.ts'
import { ProfilePatch } from './profile-patch.ts'
import { Prompts } from './prompts.ts'

export interface DeskOptions extends HarnessOptions {
  model?: string
  /** How long a session keeps its sandbox while nothing happens in it. */
  idleMs: number
}

const maxNotices = 20
const overviewGapMs = 30
const overviewPollMs = 2500

export class Desk {
  readonly places: Places
  readonly #options: DeskOptions
  readonly #changes = new Changes()
  readonly #prompts = new Prompts(this.#changes)
  readonly #library: Library
  readonly #logs: Logs
  readonly #installs: Installs
  readonly #patch: ProfilePatch
  readonly #conversations: Conversations
  readonly #retiring: NodeJS.Timeout
  #notices: Overview['notices'] = []
  #stage: Promise<Stage> | undefined

  constructor(options: DeskOptions) {
    const notify = (text: string): void => {
      options.notify(text)
      this.#notices = [...this.#notices, { id: randomUUID(), time: Date.now(), text }].slice(-maxNotices)
      this.#changes.announce()
    }
    const places = (this.places = new Places({ ...options, notify }))
    this.#options = options
    this.#patch = new ProfilePatch(places, options.profile)
    this.#library = new Library(places.home)
    this.#logs = new Logs(places.home)
    const { env, sandbox } = options
    this.#installs = new Installs(places, {
      home: places.home,
      env,
      sandbox,
      cwd: process.cwd(),
      notify: (line) => options.notify(oneLine(line)),
    })
    this.#conversations = new Conversations(places, this.#library, this.#changes)
    for (const part of [this.#prompts, this.#logs, this.#conversations]) places.onOpen.add((each) => part.serve(each))
    const retire = (): unknown =>
      this.#conversations.retire(options.idleMs).catch((error: Error) => notify(error.message))
    this.#retiring = setInterval(retire, Math.min(options.idleMs / 4, 15_000))
  }

  welcome(): Welcome {
    const { workspace, preset = 'standard', model } = this.#options
    const presets = listPresets(this.places).map(({ id, name, description }) => ({ id, name, description }))
    const common = { preset, model, presets, policies: [...this.places.policies] }
    try {
      return { ...common, workspace: this.places.checked(resolve(workspace)) }
    } catch (error) {
      return { ...common, workspaceProblem: (error as Error).message }
    }
  }

  api(credentials: Credentials): WebApp {
    const { places } = this
    const { home } = places
    const { env, model } = this.#options
    const [library, logs, conversations] = [this.#library, this.#logs, this.#conversations]
    return {
      welcome: async () => this.welcome(),
      overview: (_, signal) => this.#overviews(signal),
      folders: ({ path }) => listFolder(path || env.HOME || homedir()),
      prepare: (place) => places.readiness(place, model),
      setProvider: (choice) => setProvider({ credentials, patch: this.#patch }, choice),
      demo: () => this.#demo(),

      create: async (request) => (await conversations.create(request)).agent.id,
      async send({ session, content, steer }) {
        const conversation = await conversations.open(session)
        const { agent, harness } = conversation
        const release = conversation.hold()
        try {
          if (agent.session.lastTurn === 0 && !library.choices(agent.id).title) {
            const title = oneLine(harness.core.credentials.redactor.text(textOf(content)), maxTitleLength)
            if (!title.startsWith('/')) await conversations.choose(agent.id, { title })
          }
          await conversation.send(createUserMessage({ content, source: { kind: 'user' } }), steer)
        } finally {
          release()
        }
      },
      unqueue: async ({ session, id, steer }) => conversations.find(session)?.unqueue(id, steer),
      stop: async ({ session }) => conversations.find(session)?.stop(),
      async configure({ session, title, model, policy }) {
        if (title) await conversations.choose(resolveId(home, session), { title: oneLine(title, maxTitleLength) })
        if (model) await conversations.move(session, { model })
        if (policy !== undefined) await conversations.move(session, { policy: policy || undefined })
      },
      fork: ({ session, turn }) => conversations.fork(session, turn),
      remove: ({ session }) => conversations.remove(session),
      async commands({ session }) {
        const { harness, agent } = await conversations.open(session)
        return harness.ctx.get('commands')!.list(agent.handle)
      },
      answer: async ({ id, ...reply }) => this.#prompts.answer(id, reply),

      follow: ({ session, from }, signal) => logs.follow(session, from, signal),
      request: async ({ session, seq }) => requestAt(logs.events(session), seq),
      search: ({ text }, signal) => library.search(text, signal),
      async *export({ session, format }) {
        await conversations.find(session)?.agent.session.flush()
        yield* library.export(session, format)
      },

      async *terminal({ session, ...shell }, signal) {
        const conversation = await conversations.open(session)
        const release = conversation.hold()
        try {
          yield* conversation.terminals.open(shell, signal)
        } finally {
          release()
        }
      },
      typeInTerminal: async ({ session, ...input }) => conversations.find(session)?.terminals.type(input),
      resizeTerminal: async ({ session, ...size }) => conversations.find(session)?.terminals.resize(size),
      panel: async ({ session, panel }) => (await conversations.open(session)).panel(panel).html,
      async panelMessage({ session, panel, message }) {
        return (await conversations.open(session)).panel(panel).onMessage?.(message, { sessionId: session })
      },

      plugins: async (request) => (await this.#board(request)).report(),
      changePlugin: async ({ key, action, ...site }) => (await this.#board(site)).change(key, action),
      settings: async ({ key, ...site }) => (await this.#board(site)).settings(key),
      saveSettings: async ({ key, namespace, edits, revision, ...site }) =>
        (await this.#board(site)).saveSettings(key, namespace, edits, revision),
      proposePlugin: ({ source, allowScripts }, signal) => this.#installs.propose(source, allowScripts, signal),
      pluginSheet: async ({ id, grants }) => this.#installs.sheet(id, grants),
      installPlugin: ({ id, grants }) => this.#installs.accept(id, grants),

      async audit(query) {
        await Promise.all(places.running().map(({ core }) => core.audit.flush()))
        return auditPage(home, query)
      },
      verifyAudit: () => verifyAudit(home),
    }
  }

  async close(): Promise<void> {
    clearInterval(this.#retiring)
    await this.places.close()
    const stage = await this.#stage
    if (!stage) return
    stage.close()
    this.#library.rescan()
    const demos = this.#conversations.list().filter(({ workspace }) => workspace === stage.workspace)
    for (const { id } of demos) await this.#conversations.remove(id)
  }

  async *#overviews(signal: AbortSignal): AsyncGenerator<Overview> {
    let last: string | undefined
    while (!signal.aborted) {
      const { revision } = this.#changes
      const overview = { sessions: this.#conversations.list(), prompts: this.#prompts.list(), notices: this.#notices }
      const text = JSON.stringify(overview)
      if (text !== last) yield overview
      last = text
      await sleep(overviewGapMs)
      await this.#changes.after(revision, overviewPollMs, signal)
    }
  }

  async #board({ session, ...place }: Place & { session?: string }): Promise<PluginBoard> {
    const open = session === undefined ? undefined : this.#conversations.find(session)
    return new PluginBoard(
      open?.harness ?? (await this.places.open(place)),
      open?.agent.session,
      this.#installs,
      this.#patch,
    )
  }

  async #demo(): Promise<string> {
    const stage = await (this.#stage ??= prepareStage())
    stage.resetProject()
    this.places.extraRows.set(stage.workspace, stage.rows)
    const request = { workspace: stage.workspace, preset: 'standard', model: 'replay/replay' }
    const conversation = await this.#conversations.create(request)
    await this.#conversations.choose(conversation.agent.id, { title: 'Demo: a replayed model, a real sandbox' })
    const content = [{ type: 'text', text: demoTask } as const]
    await conversation.send(createUserMessage({ content, source: { kind: 'user' } }), false)
    return conversation.agent.id
  }
}
