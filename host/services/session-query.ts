import { Service, type Context } from '../../kernel/index.ts'
import type { SessionRecord } from '../../sdk/contracts/session-query.ts'
import type { SessionEvent, SessionHeader } from '../../sdk/contracts/sessions.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { callerOf } from './caller.ts'
import type { Sessions } from './sessions/index.ts'
import { findNamed, headerFor, isNamedBy } from './sessions/names.ts'
import { findSession, listSessions, logFile, readEvents } from './sessions/store.ts'

interface Place {
  home: string
  workspace: string
}

export class SessionQuery extends Service {
  private readonly place: Place

  constructor(ctx: Context, place: Place) {
    super(ctx, 'sessionQuery')
    this.place = place
    ctx.reflect.provide('sessionPersistence', this)
  }

  async listSessions(): Promise<SessionRecord[]> {
    return this.visible()
  }

  visible(): SessionRecord[] {
    const open = this.sessions.list().map(({ header }) => header)
    const closed = this.stored().filter(({ id }) => !open.some((header) => header.id === id))
    return [...open, ...closed]
      .map((header) => ({
        header: headerFor(callerOf(this.ctx), header),
        live: open.includes(header),
        persisted: true,
      }))
      .sort((a, b) => b.header.createdAt - a.header.createdAt)
  }

  /** It reads no other session, so a plugin that goes through them all does not list them once for each. */
  async findHeader(id: string): Promise<SessionHeader | undefined> {
    const caller = callerOf(this.ctx)
    const header =
      this.sessions.get(id)?.header ??
      findNamed(this.place, caller, id)?.header ??
      (caller.may('sessions:other') ? findSession(this.place.home, id)?.header : undefined)
    return header && headerFor(caller, header)
  }

  async *streamEvents(id: string): AsyncGenerator<SessionEvent> {
    const open = this.sessions.get(id)
    if (open) return yield* open.events.slice()
    const caller = callerOf(this.ctx)
    const own = findNamed(this.place, caller, id)
    if (!own) caller.require('sessions:other', 'read a stored session')
    const header = (own ?? findSession(this.place.home, id))?.header
    if (!header) throw new HarnessError(`There is no session "${id}"`, 'SESSION_QUERY_SESSION_NOT_FOUND')
    yield* readEvents(logFile(this.place.home, header.id))
  }

  private stored(): SessionHeader[] {
    const caller = callerOf(this.ctx)
    const seesAll = caller.may('sessions:other')
    if (!seesAll && !caller.may('agents:create')) return []
    const headers = listSessions(this.place.home, () => {}).map(({ header }) => header)
    return headers.filter((header) => seesAll || (isNamedBy(caller, header) && header.cwd === this.place.workspace))
  }

  /** As the caller sees them. */
  private get sessions(): Sessions {
    return this.ctx.get('sessions') as unknown as Sessions
  }
}
