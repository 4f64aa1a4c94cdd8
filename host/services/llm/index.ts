// Invariant: every request reaches an adapter through `send`, which redacts it and logs it first. Listeners run before
// that, so whatever they rewrite is what the log holds.
import { appendFileSync, mkdirSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { Service, type Context } from '../../../kernel/index.ts'
import type { Off } from '../../../sdk/contracts/define.ts'
import type * as Contract from '../../../sdk/contracts/llm.ts'
import type { Adapter, Chunk, ModelRequest, RequestHeader, Route } from '../../../sdk/contracts/llm.ts'
import type { Failure, Message } from '../../../sdk/contracts/messages.ts'
import { cordonHome } from '../../paths.ts'
import type { Redactor } from '../../secrets/index.ts'
import { about, callerOf, mayList, scopeOf } from '../caller.ts'
import { messageOf } from '../sessions/history.ts'
import { asLive, type LiveSession as Session, type Sessions } from '../sessions/index.ts'
import { Budgets, defaultBudget, type Budget } from './budget.ts'
import { Providers, type Provider } from './providers.ts'
import { logRequest, toModelRequest, type FinalRequest, type Occasion, type RequestLog } from './request-log.ts'
import { failed, failureOf, wellFormed } from './well-formed.ts'

export { requestsOf } from './request-log.ts'

export interface LlmConfig {
  redactor: Redactor
  budget?: Partial<Budget>
  /** Where requests that belong to no session are logged. */
  requestsFile?: string
}

declare module '../../../kernel/index.ts' {
  interface Events {
    'internal/request-sent'(session: Session): void
  }
}

/** What `systemPrompt.prepareStep` last assembled for each session. */
export const stepPrompts = new WeakMap<object, Pick<ModelRequest, 'system' | 'tools'>>()

/** A reply shorter than this is of little use, so the history has to shrink instead. */
const minOutputTokens = 1024

export class Llm extends Service {
  private readonly config: LlmConfig
  private readonly providers = new Providers()
  private readonly budgets: Budgets
  private readonly redacted = new WeakMap<Message, Message>()
  private readonly callIds = new WeakMap<Session, Set<string>>()

  constructor(ctx: Context, config: LlmConfig) {
    super(ctx, 'llm')
    this.config = config
    this.budgets = new Budgets({ ...defaultBudget, ...config.budget })
  }

  registerAdapter(names: string[], adapter: Adapter): Off {
    const { ctx } = this
    return ctx.effect(() => this.providers.add(ctx, names, adapter), `model provider ${names.join(', ')}`)
  }

  /** Rejects with the code `LLM_NOT_CONFIGURED` when the model could not be asked. */
  route(spec?: string): Promise<Route> {
    return this.providers.route(spec, scopeOf(this.ctx))
  }

  /** For the supervisor only. Without `spec`, a session goes on with the model that it last used. */
  routeOf(session: Session, spec?: string): Promise<Route> {
    const last = (session.last('request/header')?.data as RequestHeader | undefined)?.route
    return last && spec === undefined ? this.providers.resume(last, session) : this.providers.route(spec, session)
  }

  listProviders(): Contract.ProviderInfo[] {
    const all = this.providers.list(scopeOf(this.ctx))
    return all.filter(({ owner }) => mayList(this.ctx, owner, ['llm:stream'])).map(({ info }) => info)
  }

  async listModels(provider: string): Promise<Contract.ModelInfo[]> {
    return (await this.providers.get(provider, scopeOf(this.ctx)).adapter.listModels?.(provider)) ?? []
  }

  async resolveModel(provider: string, model: string): Promise<Contract.ResolvedModel> {
    const { dialect: _, ...info } = await this.providers.get(provider, scopeOf(this.ctx)).resolveModel(model)
    return info
  }

  stream(request: ModelRequest): AsyncIterable<Chunk> {
    const { ctx } = this
    const { principal } = callerOf(ctx)
    // The service gives only a session that this caller may see.
    const sessions = ctx.get('sessions') as unknown as Sessions | undefined
    const session = sessions?.get(request.sessionId ?? '') ?? sessions?.get(scopeOf(ctx)?.id ?? '')

    const occasion = { caller: principal.name, ...(request.purpose && { purpose: request.purpose }) }
    const open = (): AsyncIterable<Chunk> =>
      this.dispatch({ ...request, sessionId: session?.id, isStep: false }, session, occasion)
    const metered = (): AsyncIterable<Chunk> => {
      const size = JSON.stringify([request.system, request.tools, request.messages]).length
      return paying(this.budgets.open(principal, size), open)
    }
    const rules = { redactor: this.config.redactor, callIds: new Set<string>(), signal: request.signal }
    return wellFormed(principal.kind === 'builtin' ? open : metered, rules)
  }

  async *streamStep(given: Contract.StepRequest): AsyncIterable<Chunk> {
    const input = { ...stepPrompts.get(given.session), ...given }
    const { session: handle, turn, step, ...fields } = input
    const session = asLive(handle)
    const open = async (): Promise<AsyncIterable<Chunk>> => {
      // Compaction may replace the history here.
      await this.ctx.serial('internal/before-step', input)
      const request = { ...fields, messages: session.deriveMessages(), sessionId: session.id, isStep: true }
      return this.dispatch(request, session, { turn, step })
    }
    const rules = { redactor: this.config.redactor, callIds: this.callIdsOf(session), signal: input.signal }
    for await (const chunk of wellFormed(open, rules)) {
      try {
        session.append('assistant/chunk', { turn, step, chunk } satisfies Contract.AssistantChunk)
      } catch (error) {
        return yield failed(failureOf(error, 'LOG_FAILED'))
      }
      yield chunk
    }
  }

  private dispatch(request: ModelRequest, session: Session | undefined, occasion: Occasion): AsyncIterable<Chunk> {
    // Once for the listeners, and again in `send` for what they add.
    request.messages = this.redact(request.messages)
    request.system &&= this.config.redactor.text(request.system)
    return this.ctx.waterfall(about(session), 'llm/stream', request, () => this.send(request, session, occasion))
  }

  private async *send(request: ModelRequest, session: Session | undefined, occasion: Occasion): AsyncGenerator<Chunk> {
    const { redactor } = this.config
    const provider = this.providers.get(request.provider, session ?? scopeOf(this.ctx))
    let model: Contract.ResolvedModel
    try {
      model = await provider.resolveModel(request.model)
    } catch (error) {
      return yield failed(adapterFailure(provider, error))
    }
    const messages = this.redact(request.messages)
    let header = redactor.value(headerOf(request, model))

    for (let isFirst = true; ; isFirst = false) {
      request.signal?.throwIfAborted()
      const final: FinalRequest = { header, messages }
      const isStep = occasion.step !== undefined
      logRequest(session ?? this.sessionlessLog(), final, redactor.value(occasion), isStep && isFirst)

      const { signal, purpose } = request
      const handed = { ...toModelRequest(final), signal, purpose: redactor.value(purpose), sessionId: session?.id }
      const announce = (): void => void (session && isStep && this.ctx.emit('internal/request-sent', session))
      let lowerCap: number | undefined
      let started = false
      for await (const chunk of ask(provider, handed, announce)) {
        if (chunk.type === 'finish' && !started) lowerCap = capThatFits(chunk.reason.failure, header.route.maxTokens)
        if (lowerCap !== undefined) break
        started = true
        yield chunk.type === 'finish' ? redactor.value(chunk) : chunk
      }
      if (lowerCap === undefined) return
      header = { ...header, route: { ...header.route, maxTokens: lowerCap } }
    }
  }

  /** A message keeps its identity from step to step, which is what lets only new ones cross to the adapter. */
  private redact(messages: readonly Message[]): Message[] {
    return messages.map((message) => {
      let safe = this.redacted.get(message)
      if (!safe) this.redacted.set(message, (safe = this.config.redactor.value(message)))
      return safe
    })
  }

  private callIdsOf(session: Session): Set<string> {
    let ids = this.callIds.get(session)
    if (!ids) {
      const blocks = session.events.flatMap((event) => messageOf(event)?.content ?? [])
      ids = new Set(blocks.flatMap((block) => (block.type === 'tool-call' ? [block.id] : [])))
      this.callIds.set(session, ids)
    }
    return ids
  }

  private sessionlessLog(): RequestLog {
    const file = this.config.requestsFile ?? join(cordonHome(process.env), 'requests.jsonl')
    return {
      last: () => undefined,
      deriveMessages: () => [],
      append(type, data) {
        mkdirSync(dirname(file), { recursive: true, mode: 0o700 })
        appendFileSync(file, `${JSON.stringify({ time: Date.now(), type, data })}\n`, { mode: 0o600 })
      },
    }
  }
}

/** Takes the known fields only: nothing reaches an adapter that the log does not hold. */
function headerOf(request: ModelRequest, info: Contract.ResolvedModel): RequestHeader {
  const { provider, model, temperature, stop, system, tools } = request
  const maxTokens = request.maxTokens ?? info.defaultMaxTokens
  const reasoningEffort = request.reasoningEffort ?? info.reasoning?.defaultEffort
  const route = defined({ provider, model, reasoningEffort, temperature, maxTokens, stop })
  return defined({ route, dialect: info.dialect, system, tools })
}

function defined<T extends object>(fields: T): T {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as T
}

/** An adapter that throws anything but an `LlmError` has crashed or was killed, and may be back for a retry. */
function adapterFailure({ info }: Provider, error: unknown): Failure {
  const failure = failureOf(error, 'ADAPTER_LOST')
  if (Object(error).name === 'LlmError') return failure
  return { code: 'ADAPTER_LOST', message: `The adapter of ${info.id} failed: ${failure.message}` }
}

async function* ask(provider: Provider, request: ModelRequest, onSent: () => void): AsyncGenerator<Chunk> {
  try {
    const chunks = provider.adapter.stream(defined(request))
    // By then the loop below has asked for the first chunk, which is what starts a lazy stream.
    queueMicrotask(onSent)
    for await (const chunk of chunks) yield chunk
  } catch (error) {
    yield failed(adapterFailure(provider, error))
  }
}

/** Some servers report only a lower bound of the prompt's size, so a new cap is at most half of the last. */
function capThatFits(failure: Failure | undefined, cap: number | undefined): number | undefined {
  if (failure?.code !== 'CONTEXT_OVERFLOW' || !failure.contextWindow || failure.promptTokens === undefined) return
  const room = failure.contextWindow - failure.promptTokens
  if (room < minOutputTokens || (cap !== undefined && cap <= room)) return
  const lower = Math.min(room, Math.floor((cap ?? Infinity) / 2))
  return lower >= minOutputTokens / 2 ? lower : undefined
}

async function* paying(pay: (characters: number) => void, open: () => AsyncIterable<Chunk>): AsyncGenerator<Chunk> {
  for await (const chunk of open()) {
    if (chunk.type === 'tool-call-delta') pay(chunk.argumentsDelta.length)
    else if ('text' in chunk) pay(chunk.text.length)
    yield chunk
  }
}
