// Invariant: `requestsOf` gives back exactly what `logRequest` was given. A request is stored as its difference from
// the latest header and from the session's history, so a step adds a few bytes however long the session is.
import { isDeepStrictEqual } from 'node:util'
import type { ModelRequest, RequestHeader, RequestSent } from '../../../sdk/contracts/llm.ts'
import type { Message } from '../../../sdk/contracts/messages.ts'
import type { SessionEvent } from '../../../sdk/contracts/sessions.ts'
import { History } from '../sessions/history.ts'

export interface RequestLog {
  append(type: string, data: unknown): unknown
  last(type: string): SessionEvent | undefined
  deriveMessages(): readonly Message[]
}

/** Why a request was made: for a step, or by a plugin for its own purpose. */
export type Occasion = Omit<RequestSent, 'header' | 'messages'>

export interface FinalRequest {
  header: RequestHeader
  messages: readonly Message[]
}

const headerParts = ['route', 'dialect', 'system', 'tools'] as const

export function toModelRequest({ header: { route, ...parts }, messages }: FinalRequest): ModelRequest {
  return { ...route, ...parts, messages }
}

/** Only a request that `setsHeader` becomes the base of later ones; any other carries its differences itself. */
export function logRequest(log: RequestLog, request: FinalRequest, occasion: Occasion, setsHeader: boolean): void {
  const base = log.last('request/header')?.data as RequestHeader | undefined
  // Compared as text, since the order of a schema's keys reaches the server.
  const changed = headerParts.filter((part) => !sameJson(request.header[part], base?.[part]))
  const sent: RequestSent = { ...occasion, messages: asRanges(request.messages, log.deriveMessages()) }
  if (changed.length > 0) {
    if (setsHeader) log.append('request/header', request.header)
    else sent.header = Object.fromEntries(changed.map((part) => [part, request.header[part] ?? null]))
  }
  log.append('request/sent', sent)
}

function sameJson(a: unknown, b: unknown): boolean {
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, at) => sameJson(item, b[at]))
  return a === b || JSON.stringify(a) === JSON.stringify(b)
}

function asRanges(messages: readonly Message[], history: readonly Message[]): RequestSent['messages'] {
  const parts: RequestSent['messages'] = []
  let positions: Map<string, number> | undefined
  let next = 0
  for (const message of messages) {
    let at = next
    if (history[at] !== message) {
      positions ??= new Map(history.map(({ id }, position) => [id, position]))
      at = positions.get(message.id) ?? -1
      if (!isDeepStrictEqual(history[at], message)) {
        parts.push(message)
        continue
      }
    }
    next = at + 1
    const last = parts.at(-1)
    if (Array.isArray(last) && last[1] === at) last[1] = next
    else parts.push([at, next])
  }
  return parts
}

/** Every request that was handed to an adapter, from a session's events alone. */
export function* requestsOf(events: Iterable<SessionEvent>): Generator<ModelRequest> {
  const history = new History()
  let base: RequestHeader | undefined
  for (const event of events) {
    history.apply(event)
    if (event.type === 'request/header') base = event.data as RequestHeader
    if (event.type !== 'request/sent') continue
    const sent = event.data as RequestSent
    const parts = Object.entries({ ...base, ...sent.header }).filter(([, value]) => value !== null)
    yield toModelRequest({
      header: Object.fromEntries(parts) as unknown as RequestHeader,
      messages: sent.messages.flatMap((part) => (Array.isArray(part) ? history.messages.slice(...part) : [part])),
    })
  }
}
