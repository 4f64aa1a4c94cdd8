// Serves one editor. Each folder that it opens gets a harness, since policy and sandbox belong to a workspace.
import { isAbsolute } from 'node:path'
import { setImmediate as nextTick } from 'node:timers/promises'
import { agent, PROTOCOL_VERSION, RequestError } from '@agentclientprotocol/sdk'
import type * as Acp from '@agentclientprotocol/sdk'
import { createHarness, type Cordon, type CordonOptions, type SessionOptions } from '../api/cordon.ts'
import type { Session } from '../api/session.ts'
import type { TaskResult } from '../api/summary.ts'
import { packageVersion } from '../paths.ts'
import { oneLine } from '../terminal-text.ts'
import { asking, editorAnswerer, editorQuestions } from './permissions.ts'
import { chunksOf, fromEditor, translator } from './updates.ts'

export interface EditorOptions {
  harness: CordonOptions
  session: Omit<SessionOptions, 'resume'>
}

const stopReasons: Partial<Record<TaskResult, Acp.StopReason>> = {
  completed: 'end_turn',
  cancelled: 'cancelled',
  'max-steps': 'max_turn_requests',
  'output-limit': 'max_tokens',
}

const capabilities: Acp.AgentCapabilities = {
  loadSession: true,
  promptCapabilities: { image: true, embeddedContext: true },
  mcpCapabilities: { http: true, sse: true },
  sessionCapabilities: { close: {} },
}

export class EditorServer {
  readonly #options: EditorOptions
  readonly #connection: Acp.AgentConnection
  readonly #harnesses = new Map<string, Promise<Cordon>>()
  readonly #sessions = new Map<string, Session>()
  /** The sessions that are working on a prompt. */
  readonly #busy = new Set<string>()

  constructor(stream: Acp.Stream, options: EditorOptions) {
    this.#options = options
    this.#connection = agent({ name: 'cordon' })
      .onRequest('initialize', () => ({
        protocolVersion: PROTOCOL_VERSION,
        agentInfo: { name: 'cordon', title: 'Cordon', version: packageVersion() },
        agentCapabilities: capabilities,
        authMethods: [],
      }))
      .onRequest('session/new', ({ params }) => explained(this.#open(params).then(({ id }) => ({ sessionId: id }))))
      .onRequest('session/load', ({ params }) => explained(this.#load(params)))
      .onRequest('session/prompt', ({ params, signal }) => explained(this.#prompt(params, signal)))
      .onRequest('session/close', ({ params }) => explained(this.#close(params.sessionId)))
      .onNotification('session/cancel', ({ params }) => this.#sessions.get(params.sessionId)?.cancel())
      .connect(stream)
  }

  /** Resolves when the editor has gone. */
  get closed(): Promise<void> {
    return this.#connection.closed
  }

  async dispose(): Promise<void> {
    this.#connection.close()
    const opened = await Promise.allSettled(this.#harnesses.values())
    await Promise.all(opened.map((harness) => harness.status === 'fulfilled' && harness.value.dispose()))
  }

  async #open({ cwd, mcpServers }: Acp.NewSessionRequest, resume?: string): Promise<Session> {
    if (!isAbsolute(cwd)) throw RequestError.invalidParams(undefined, 'cwd must be an absolute path.')
    const key = JSON.stringify([cwd, mcpServers])
    const opening = this.#harnesses.get(key) ?? this.#createHarness(cwd, mcpServers)
    this.#harnesses.set(key, opening)
    let session: Session
    try {
      session = await (await opening).session({ ...this.#options.session, resume })
    } catch (error) {
      // The user may mend the cause and try again, without restarting the editor.
      const harness = await opening.catch(() => undefined)
      if (!harness?.isUsable && this.#harnesses.get(key) === opening) this.#harnesses.delete(key)
      if (!harness?.isUsable) await harness?.dispose()
      throw error
    }
    this.#sessions.set(session.id, session)
    // After the reply, which is what tells the editor the session's id.
    const availableCommands = session.commands()
    setImmediate(() => void this.#send(session, [{ sessionUpdate: 'available_commands_update', availableCommands }]))
    return session
  }

  #createHarness(workspace: string, servers: Acp.McpServer[]): Promise<Cordon> {
    const ask = asking(this.#connection.client, async (sessionId = [...this.#busy].at(-1)) => {
      if (sessionId === undefined || !this.#sessions.has(sessionId)) throw new Error('There is no session to ask in')
      await nextTick()
      return sessionId
    })
    const mcpServers = Object.fromEntries(servers.map((server) => [server.name, mcpEntryOf(server)]))
    const user = { answerer: editorAnswerer(ask), questions: editorQuestions(ask) }
    return createHarness({ ...this.#options.harness, ...user, workspace, mcpServers })
  }

  async #load(request: Acp.LoadSessionRequest): Promise<Acp.LoadSessionResponse> {
    const session = this.#sessions.get(request.sessionId) ?? (await this.#open(request, request.sessionId))
    await this.#send(session, session.events.flatMap(translator(session.header.cwd, true)))
    return {}
  }

  async #prompt({ sessionId, prompt }: Acp.PromptRequest, signal: AbortSignal): Promise<Acp.PromptResponse> {
    const session = this.#sessionOf(sessionId)
    const task = session.run(prompt.map(fromEditor), { signal })
    const translate = translator(session.header.cwd, false)
    let hasReplied = false
    this.#busy.add(sessionId)
    for await (const event of task) {
      hasReplied ||= event.type === 'assistant/message'
      // Not awaited one by one, so that no permission request overtakes the call that it is about.
      void this.#send(session, translate(event))
    }
    this.#busy.delete(sessionId)
    const { result, message, answer } = await task.summary
    const stopReason = stopReasons[result]
    if (!stopReason) throw new Error(message)
    if (answer && !hasReplied)
      await this.#send(session, chunksOf('agent_message_chunk', [{ type: 'text', text: answer }]))
    return { stopReason }
  }

  async #close(sessionId: string): Promise<Acp.CloseSessionResponse> {
    const session = this.#sessionOf(sessionId)
    this.#sessions.delete(sessionId)
    await session.close()
    return {}
  }

  #sessionOf(sessionId: string): Session {
    const session = this.#sessions.get(sessionId)
    if (session) return session
    throw RequestError.sessionNotFound(sessionId)
  }

  /** An editor that has gone misses nothing that it could use. */
  async #send({ id: sessionId }: Session, updates: Acp.SessionUpdate[]): Promise<void> {
    const { client } = this.#connection
    await Promise.allSettled(updates.map(async (update) => client.notify('session/update', { sessionId, update })))
  }
}

function mcpEntryOf(server: Acp.McpServer): object {
  const table = (pairs: { name: string; value: string }[]): object =>
    Object.fromEntries(pairs.map(({ name, value }) => [name, value]))
  if ('command' in server) return { command: server.command, args: server.args, env: table(server.env) }
  return { type: server.type, url: server.url, headers: table(server.headers) }
}

/** Editors show an error's message, where the library would put only "Internal error". */
function explained<T>(work: Promise<T>): Promise<T> {
  return work.catch((error: Error) => {
    throw error instanceof RequestError ? error : new RequestError(-32603, oneLine(error.message, 4000))
  })
}
