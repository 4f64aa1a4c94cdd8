// One language server's process, and the connection to it.
import { spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { EventEmitter } from 'node:events'
import { homedir } from 'node:os'
import { basename, delimiter, join, resolve } from 'node:path'
import {
  CancellationTokenSource,
  createMessageConnection,
  ErrorCodes,
  ResponseError,
} from 'vscode-languageserver-protocol/node'
import type * as Protocol from 'vscode-languageserver-protocol/node'
import { endOf, startOf } from '../../sdk/cut-text.ts'
import { HarnessError } from '../../sdk/index.ts'
import { endTree, markVariable } from '../shared/process-tree.ts'
import { findProgram } from '../shared/programs.ts'
import type { ServerConfig } from './config.ts'
import { Documents, uriOf } from './documents.ts'

const maxStderrChars = 500

const capabilities: Protocol.ClientCapabilities = {
  workspace: { configuration: true, didChangeWatchedFiles: { dynamicRegistration: true } },
  textDocument: {
    hover: { contentFormat: ['markdown', 'plaintext'] },
    documentSymbol: { hierarchicalDocumentSymbolSupport: true },
    publishDiagnostics: { versionSupport: true },
    diagnostic: { dynamicRegistration: true },
  },
}

/** A project's own server, and its own Python, come before the sandbox's. */
function searchPath(): string {
  const own = [resolve('node_modules/.bin'), resolve('.venv/bin'), resolve('venv/bin'), join(homedir(), '.local/bin')]
  return [...own, process.env.PATH].join(delimiter)
}

export class Server {
  readonly documents: Documents
  /** `pullable` says that it has begun to answer requests for diagnostics. */
  readonly news = new EventEmitter<{ diagnostics: [Protocol.PublishDiagnosticsParams]; pullable: [] }>()
  capabilities: Protocol.ServerCapabilities = {}
  isRunning = true
  readonly #command: string
  readonly #mark = randomUUID()
  readonly #pid: number | undefined
  readonly #connection: Protocol.MessageConnection
  readonly #ready: Promise<void>
  /** Rejects with the reason, once the server has gone. */
  readonly #ended = Promise.withResolvers<never>()

  constructor(config: ServerConfig) {
    const { command, args, install, configuration } = config
    const env = { ...process.env, PATH: searchPath(), ...config.env, [markVariable]: this.#mark }
    const program = findProgram(command, env.PATH)
    if (!program) {
      const remedy = install ? `Use grep, or install it: ${install}` : 'Use grep.'
      throw new HarnessError(`${command} is not installed in the sandbox. ${remedy}`, 'LSP_UNAVAILABLE')
    }
    const child = spawn(program, args, { env, detached: true })
    let stderr = ''
    child.stderr.setEncoding('utf8').on('data', (text: string) => (stderr = endOf(stderr + text, maxStderrChars)))
    child.stdin.on('error', () => {})
    child.on('error', (error) => void this.stop(error.message))
    child.on('exit', (code, signal) => void this.stop(`${signal ?? `exit code ${code}`} ${stderr}`.trim()))
    this.#ended.promise.catch(() => {})
    this.#command = command
    this.#pid = child.pid

    const connection = (this.#connection = createMessageConnection(child.stdout, child.stdin))
    connection.onNotification('textDocument/publishDiagnostics', (params) => void this.news.emit('diagnostics', params))
    connection.onRequest('workspace/configuration', ({ items }: Protocol.ConfigurationParams) =>
      items.map(({ section }) => section?.split('.').reduce((value, key) => Object(value)[key], configuration) ?? null),
    )
    connection.onRequest('client/registerCapability', ({ registrations }: Protocol.RegistrationParams) => {
      const pull = registrations.find(({ method }) => method === 'textDocument/diagnostic')
      if (!pull) return
      this.capabilities.diagnosticProvider = { ...pull.registerOptions }
      this.news.emit('pullable')
    })
    connection.onRequest(() => null)
    connection.listen()
    this.documents = new Documents(config.extensionToLanguage, (method, params) => this.#notify(method, params))
    this.#ready = this.#initialize(config).catch((error: Error) => this.stop(error.message))
  }

  /** Resolves when the server can be asked about `file`, as it is now. */
  async prepare(file: string, text: string, signal: AbortSignal | undefined): Promise<void> {
    await this.whileRunning(this.#ready, signal)
    await this.documents.refresh(file, text)
  }

  async request<Result>(method: string, params: object, signal?: AbortSignal): Promise<Result> {
    const cancellation = new CancellationTokenSource()
    const asking = Promise.try(() => this.#connection.sendRequest<Result>(method, params, cancellation.token))
    try {
      return await this.whileRunning(asking, signal)
    } catch (error) {
      if (signal?.aborted) cancellation.cancel()
      if (signal?.aborted || !this.isRunning) throw error
      // The pipes close a moment before the exit, which says more, is reported.
      if (!(error instanceof ResponseError) || isTransportFailure(error)) await this.whileRunning(this.#lost(), signal)
      throw new HarnessError(
        `${this.#command} could not answer: ${startOf((error as Error).message, 1_000)}`,
        'LSP_FAILED',
      )
    }
  }

  /** Rejects as soon as the server ends or the signal aborts. */
  async whileRunning<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
    const aborted = Promise.withResolvers<never>()
    const abort = (): void => aborted.reject(signal?.reason)
    if (signal?.aborted) abort()
    signal?.addEventListener('abort', abort)
    return Promise.race([this.#ended.promise, aborted.promise, work]).finally(() =>
      signal?.removeEventListener('abort', abort),
    )
  }

  async stop(reason: string = 'the session has ended'): Promise<void> {
    if (!this.isRunning) return
    this.isRunning = false
    const message = `${this.#command} has stopped (${reason}). The next question starts it again.`
    this.#ended.reject(new HarnessError(message, 'LSP_FAILED'))
    this.#connection.dispose()
    await endTree({ mark: this.#mark, leader: this.#pid }, 0)
  }

  #lost(): Promise<void> {
    return new Promise((resolve) => setTimeout(() => resolve(this.stop('it closed its connection')), 1_000))
  }

  async #initialize({ initializationOptions }: ServerConfig): Promise<void> {
    const rootUri = uriOf(process.cwd())
    const workspaceFolders = [{ uri: rootUri, name: basename(process.cwd()) }]
    const params = { processId: process.pid, rootUri, workspaceFolders, capabilities, initializationOptions }
    const result = await this.request<Protocol.InitializeResult>('initialize', params)
    this.capabilities = { ...this.capabilities, ...result.capabilities }
    this.#notify('initialized', {})
  }

  #notify(method: string, params: object): void {
    // If the server has gone, the request that follows says so.
    Promise.try(() => this.#connection.sendNotification(method, params)).catch(() => {})
  }
}

function isTransportFailure({ code }: ResponseError<unknown>): boolean {
  return code === ErrorCodes.MessageWriteError
}
