import { Service, type Context } from '../../../kernel/index.ts'
import type { Session } from '../../../sdk/contracts/sessions.ts'
import { about, sees } from '../caller.ts'
import { LiveSession, type OpenLog, type SessionHooks } from './live-session.ts'
import { createLog, reopenLog, type NewSession } from './open.ts'
import { resolveId } from './store.ts'

export { LiveSession, type NewSession }
export { latestSession, logFile, readEvents, readHeader } from './store.ts'

export interface SessionsConfig {
  home: string
  redactor: { value(json: unknown): unknown }
}

/** In the supervisor, the real object stands where a contract has its handle. */
export function asHandle(session: LiveSession): Session {
  return session as unknown as Session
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
    ctx.effect(() => async () => {
      await Promise.allSettled([...this.open.values()].map((session) => session.close()))
    })
  }

  get(id: string): LiveSession | undefined {
    const session = this.open.get(id)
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
