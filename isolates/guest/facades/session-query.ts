// DSH's queries over sessions. Its "surface" is here the events that carry a message, compacted or not.
import type { Api } from '../../../sdk/contracts/define.ts'
import type { SessionRecord, sessionQuery } from '../../../sdk/contracts/session-query.ts'
import type { SessionEvent, SessionHeader } from '../../../sdk/contracts/sessions.ts'
import { isSurfaceEligibleType } from '../../../sdk/dsh/surface.ts'
import { HarnessError } from '../../../sdk/errors.ts'
import { inDshShape } from './messages.ts'
import { titleOf } from './title.ts'

type Remote = Api<typeof sessionQuery>
type Filter = { kind: string; values?: unknown[]; from?: number; to?: number; text?: string }
type Search = { query: string; limit?: number; cursor?: string }
type EventRecord = Pick<SessionEvent, 'seq' | 'type' | 'time'> & { sessionId: string; surface: string }
type Page<Item> = { items: Item[]; nextCursor?: string }

export async function readSession(
  remote: Remote,
  id: string,
): Promise<{ session: SessionHeader; events: SessionEvent[] }> {
  const events = await Array.fromAsync(remote.streamEvents(id), inDshShape)
  return { session: (await remote.findHeader(id))!, events }
}

function textIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return []
  return Object.entries(value).flatMap(([key, item]) =>
    typeof item === 'string' && ['text', 'arguments'].includes(key) ? [item] : textIn(item),
  )
}

function passes(filters: Filter[], fields: Record<string, unknown>): boolean {
  return filters.every(({ kind, values, from = -Infinity, to = Infinity, text }) => {
    if (!(kind in fields)) throw new HarnessError(`There is no filter "${kind}"`, 'SESSION_QUERY_INVALID_FILTER')
    const value = fields[kind] ?? null
    if (text !== undefined) return String(value).toLowerCase().includes(text.toLowerCase())
    return values ? [value].flat().some((each) => values.includes(each)) : from <= Number(value) && Number(value) <= to
  })
}

async function filterSessions(remote: Remote, filters: Filter[] = []): Promise<SessionRecord[]> {
  return (await remote.listSessions()).filter(({ header: { id, cwd, createdAt, parentSession }, live }) => {
    const availability = live ? ['live', 'persisted'] : 'persisted'
    return passes(filters, { id, cwd, 'created-at': createdAt, parent: parentSession, availability })
  })
}

async function filterEvents(
  remote: Remote,
  sessionId: string,
  filters: Filter[] = [],
): Promise<(EventRecord & { text: string })[]> {
  return (await Array.fromAsync(remote.streamEvents(sessionId)))
    .map(({ seq, type, time, data }) => {
      const isMessage = isSurfaceEligibleType(type)
      const text = isMessage ? textIn(data).join('\n') : ''
      return { sessionId, seq, type, time, surface: isMessage ? 'current' : 'log-only', text }
    })
    .filter((record) => passes(filters, record))
}

async function hitsIn(remote: Remote, id: string, query: string, filters: Filter[] = []): Promise<object[]> {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean)
  const found = await filterEvents(remote, id, [...filters, ...words.map((text) => ({ kind: 'text', text }))])
  return found.map(({ text, ...record }) => {
    const start = Math.max(0, text.toLowerCase().indexOf(words[0] ?? '') - 60)
    return { ...record, snippet: text.slice(start, start + 240) }
  })
}

function pageOf<Item>(items: Item[], { limit = 20, cursor = '0' }: Search): Page<Item> {
  const end = Number(cursor) + limit
  return { items: items.slice(Number(cursor), end), nextCursor: end < items.length ? String(end) : undefined }
}

async function readTitleSnapshot(remote: Remote, id: string): Promise<{ session: SessionHeader; title?: object }> {
  const { session, events } = await readSession(remote, id)
  return { session, title: titleOf(events) }
}

async function traceSession(remote: Remote, id: string): Promise<object> {
  const records = await remote.listSessions()
  const recordOf = (wanted?: string): SessionRecord | undefined => records.find(({ header }) => header.id === wanted)
  const below = (parent: string): object[] =>
    records
      .filter(({ header }) => header.parentSession === parent)
      .map((session) => ({ session, descendants: below(session.header.id) }))
      .reverse()
  const target = recordOf(id)
  if (!target) throw new HarnessError(`There is no session "${id}"`, 'SESSION_QUERY_SESSION_NOT_FOUND')
  const line = [target]
  for (let parent; (parent = recordOf(line.at(-1)!.header.parentSession)) && !line.includes(parent);) line.push(parent)
  const root = line.at(-1)!
  const unresolvedParentId = root.header.parentSession
  const end = unresolvedParentId ? { complete: false, unresolvedParentId } : { complete: true, root }
  return { target, ancestors: line.slice(1), descendants: below(id), ...end }
}

function noEvent(seq: number): HarnessError {
  return new HarnessError(`The session has no event ${seq}`, 'SESSION_QUERY_EVENT_NOT_FOUND')
}

/** Cordon's events never cite or replace one another: compaction replaces messages. So a trace has no links. */
async function traceEvent(remote: Remote, { sessionId, seq }: { sessionId: string; seq: number }): Promise<object> {
  const [found] = await filterEvents(remote, sessionId, [{ kind: 'seq', values: [seq] }])
  if (!found) throw noEvent(seq)
  const { text: _, ...target } = found
  const links = { replacementChain: [], replacedEventSeqs: [], sourceEventSeqs: [], derivedEventSeqs: [] }
  return { session: await remote.findHeader(sessionId), target, ...links }
}

export const sessionQueryFacade = {
  ...{ traceSession, traceEvent, readSession, filterSessions, filterEvents, readTitleSnapshot },
  readTitle: async (remote: Remote, id: string): Promise<unknown> => (await readTitleSnapshot(remote, id)).title,
  async readTitleSnapshots(remote: Remote, ids: string[]): Promise<object[]> {
    const results = await Promise.allSettled(ids.map((id) => readTitleSnapshot(remote, id)))
    return results.map((result, index) => ({ sessionId: ids[index], ...result }))
  },
  listEvents: async (remote: Remote, id: string): Promise<EventRecord[]> =>
    (await filterEvents(remote, id)).map(({ text: _, ...record }) => record),
  async readSurface(remote: Remote, id: string): Promise<object> {
    const { session, events } = await readSession(remote, id)
    const capturedThroughSeq = events.at(-1)?.seq ?? null
    return { session, capturedThroughSeq, events: events.filter(({ type }) => isSurfaceEligibleType(type)) }
  },
  async readEvent(
    remote: Remote,
    request: { sessionId: string; seq: number; before?: number; after?: number },
  ): Promise<object> {
    const { sessionId, seq, before = 0, after = 0 } = request
    const { session, events } = await readSession(remote, sessionId)
    if (!events[seq]) throw noEvent(seq)
    const window = events.slice(Math.max(0, seq - before), seq + after + 1)
    return { session, target: events[seq], events: window, startSeq: window[0]!.seq, endSeq: window.at(-1)!.seq }
  },
  async searchEvents(remote: Remote, request: Search & { sessionId: string; filters?: Filter[] }): Promise<object> {
    const hits = await hitsIn(remote, request.sessionId, request.query, request.filters)
    return { session: await remote.findHeader(request.sessionId), ...pageOf(hits, request) }
  },
  async searchSessions(
    remote: Remote,
    request: Search & { sessionFilters?: Filter[]; eventFilters?: Filter[] },
  ): Promise<Page<object>> {
    const hits: object[] = []
    for (const record of await filterSessions(remote, request.sessionFilters)) {
      const [bestMatch] = await hitsIn(remote, record.header.id, request.query, request.eventFilters)
      if (bestMatch) hits.push({ ...record, bestMatch })
    }
    return pageOf(hits, request)
  },
}
