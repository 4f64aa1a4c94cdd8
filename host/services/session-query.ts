import { Service, type Context } from '../../kernel/index.ts'
import type { SessionRecord } from '../../sdk/contracts/session-query.ts'
import type { SessionEvent, SessionHeader } from '../../sdk/contracts/sessions.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { callerOf } from './caller.ts'
import type { Sessions } from './sessions/index.ts'
import { findSession, listSessions, logFile, readEvents } from './sessions/store.ts'

export class SessionQuery extends Service {
  private readonly home: string

  constructor(ctx: Context, { home }: { home: string }) {
    super(ctx, 'sessionQuery')
    this.home = home
    ctx.reflect.provide('sessionPersistence', this)
  }

  async listSessions(): Promise<SessionRecord[]> {
    return this.visible()
  }

  visible(): SessionRecord[] {
    const open = this.sessions.list().map(({ header }) => header)
    const stored = callerOf(this.ctx).may('sessions:other') ? listSessions(this.home, () => {}) : []
    const closed = stored.map(({ header }) => header).filter(({ id }) => !open.some((header) => header.id === id))
    return [...open, ...closed]
      .map((header) => ({ header, live: open.includes(header), persisted: true }))
      .sort((a, b) => b.header.createdAt - a.header.createdAt)
  }

  /** It reads no other session, so a plugin that goes through them all does not list them once for each. */
  async findHeader(id: string): Promise<SessionHeader | undefined> {
    const open = this.sessions.get(id)
    return (open ?? (callerOf(this.ctx).may('sessions:other') ? findSession(this.home, id) : undefined))?.header
  }

  async *streamEvents(id: string): AsyncGenerator<SessionEvent> {
    const open = this.sessions.get(id)
    if (open) return yield* open.events.slice()
    callerOf(this.ctx).require('sessions:other', 'read a stored session')
    if (!findSession(this.home, id))
      throw new HarnessError(`There is no session "${id}"`, 'SESSION_QUERY_SESSION_NOT_FOUND')
    yield* readEvents(logFile(this.home, id))
  }

  /** As the caller sees them. */
  private get sessions(): Sessions {
    return this.ctx.get('sessions') as unknown as Sessions
  }
}
