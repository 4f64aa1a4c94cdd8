// Sessions as they are stored, open or not. Filters and searches are made of these calls in the caller's own cell.
import { Type, type Static } from '@sinclair/typebox'
import { method, Name, type Api } from './define.ts'
import { SessionEvent, SessionHeader } from './sessions.ts'

export const SessionRecord = Type.Object({ header: SessionHeader, live: Type.Boolean(), persisted: Type.Boolean() })
export type SessionRecord = Static<typeof SessionRecord>

/** Without `sessions:other`, only the open sessions that the plugin serves exist, and those that it named. */
export const sessionQuery = {
  listSessions: method('async', 'conversation:read', [], Type.Array(SessionRecord)),
  findHeader: method('async', 'conversation:read', [Name], Type.Optional(SessionHeader)),
  streamEvents: method('stream', 'conversation:read', [Name], SessionEvent),
}

declare module '../../kernel/index.ts' {
  interface Context {
    sessionQuery: Api<typeof sessionQuery>
  }
}
