import { Service, type Context } from '../../../kernel/index.ts'
import type { StepRequest } from '../../../sdk/contracts/llm.ts'
import { about, callerOf, sees, type Scope } from '../caller.ts'
import { contextSize } from './context-size.ts'
import { asHandle, asLive, LiveSession, type OpenLog, type SessionHooks } from './live-session.ts'
import { isNamedBy } from './names.ts'
import { createLog, reopenLog, type NewSession } from './open.ts'
import { resolveId } from './store.ts'

export { asHandle, asLive, LiveSession, type NewSession }
export { historyOf } from './history.ts'
export { SessionProjections } from './projections.ts'
export { latestSession, logFile, readEvents, readHeader } from './store.ts'

export interface SessionsConfig {
  home: string
  redactor: { value(json: unknown): unknown }
}

declare module '../../../kernel/index.ts' {
  interface Events {
    /** The history is read for the request only after the listeners have finished. */
    'internal/before-step'(request: Omit<StepRequest, 'session'> & { session: Scope }): Promise<void>
  }
}

/** The sessions that are open in this process. */
export class Sessions extends Service {
  private readonly home: string
  private readonly open = new Map<string, LiveSession>()
  private readonly hooks: SessionHooks & { opened(session: LiveSession): void }

  constructor(ctx: Context, { home, redactor }: SessionsConfig) {
    super(ctx, 'sessions')
    this.home = home
    this.hooks = {
      redact: (data) => redactor.value(data),
      opened: (session) => {
        this.open.set(session.id, session)
        ctx.emit(about(session), 'session/created', asHandle(session))
      },
      appended: (session, event) => {
        if (this.open.has(session.id)) ctx.emit(about(session), 'session/event', asHandle(session), event)
      },
      closed: (session) => {
        if (this.open.delete(session.id)) ctx.emit(about(session), 'session/disposed', asHandle(session))
      },
    }
    ctx.on('internal/before-step', async ({ session: { id }, provider, model, maxTokens, signal, ...prompt }) => {
      const session = this.open.get(id)
      if (!session) return
      await ctx.serial(about(session), 'session/context', {
        session: asHandle(session),
        route: { provider, model, ...(maxTokens && { maxTokens }) },
        signal: signal ?? session.ended,
        ...contextSize(session, prompt),
      })
    })
    ctx.effect(() => async () => {
      await Promise.allSettled([...this.open.values()].map((session) => session.close()))
    })
  }

  get(id: string): LiveSession | undefined {
    const isOwn = ({ header }: LiveSession): boolean =>
      header.named?.name === id && isNamedBy(callerOf(this.ctx), header)
    const session = this.open.values().find(isOwn) ?? this.open.get(id)
    return session && sees(this.ctx, session) ? session : undefined
  }

  list(): LiveSession[] {
    return [...this.open.values()].filter((session) => sees(this.ctx, session))
  }

  flush(session: LiveSession): Promise<void> {
    return session.flush()
  }

  /** For the supervisor only. */
  async create(options: NewSession): Promise<LiveSession> {
    return this.start(await createLog(this.home, options))
  }

  /** For the supervisor only. `id` may be a unique prefix. The session's `repairs` are for the user to read. */
  async resume(id: string): Promise<LiveSession> {
    return this.start(await reopenLog(this.home, resolveId(this.home, id)))
  }

  private start(log: OpenLog): LiveSession {
    const session = new LiveSession(log, this.hooks)
    const repair = session.closeOpenTurn({ kind: 'interrupted' })
    if (repair) session.repairs.push(repair)
    this.hooks.opened(session)
    return session
  }
}
