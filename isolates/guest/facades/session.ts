// The ways in which DSH's sessions give their events. The log only grows, so each event crosses once.
import type { Api } from '../../../sdk/contracts/define.ts'
import type { RequestHeader } from '../../../sdk/contracts/llm.ts'
import type { Replacement, Session, SessionEvent, sessions } from '../../../sdk/contracts/sessions.ts'
import { deriveEventMessage, isSurfaceEligibleType } from '../../../sdk/dsh/surface.ts'
import { failing } from '../unsupported.ts'
import { asWritten, dshHeader, inDshShape } from './messages.ts'

/** The event behind each message of the history. A replacement stands behind all the messages that it brought. */
function surfaceOf(events: SessionEvent[]): { nodes: number[]; replaceGeneration: number } {
  const nodes: number[] = []
  let replaceGeneration = 0
  for (const { seq, type, data } of events) {
    if (isSurfaceEligibleType(type)) nodes.push(seq)
    if (type !== 'history/replace') continue
    replaceGeneration++
    for (const { start, end, messages } of (data as Replacement).edits.toReversed()) {
      nodes.splice(start, end - start, ...messages.map(() => seq))
    }
  }
  return { nodes, replaceGeneration }
}

export function sessionMembers(
  remote: Pick<Session, 'eventsFrom' | 'deriveMessages'>,
  { header }: Session,
): PropertyDescriptorMap {
  const known: SessionEvent[] = []
  const eventsFrom = (seq: number): SessionEvent[] => remote.eventsFrom(seq).map(inDshShape)
  function events(): SessionEvent[] {
    for (let page; (page = eventsFrom(known.length)).length > 0;) for (const event of page) known.push(event)
    return known
  }
  function lastHeader(): RequestHeader | undefined {
    return events().findLast(({ type }) => type === 'request/header')?.data as RequestHeader | undefined
  }
  return {
    events: { get: () => events().slice() },
    eventsFrom: { value: eventsFrom },
    eventAt: { value: (seq: number) => known[seq] ?? events()[seq] },
    snapshotEvents: { value: (from?: number, to?: number) => events().slice(from, to) },
    ownEvents: { value: () => events().slice(header.seedLength) },
    surface: { get: () => surfaceOf(events()) },
    deriveMessages: { value: () => remote.deriveMessages().map(asWritten) },
    deriveEventMessage: { value: deriveEventMessage },
    firstLiveSeq: { get: failing('session', 'firstLiveSeq').firstLiveSeq },
    requestHeader: { value: (last = lastHeader()) => last && dshHeader(last) },
    requestContext: {
      value: (route = lastHeader()?.route) => route && { provider: route.provider, model: route.model },
    },
  }
}

export const sessionsFacade = {
  // Each would let a plugin write a conversation that never took place.
  ...failing('sessions', 'create', 'fork', 'prepare', 'enter', 'announce'),
  flush: (remote: Api<typeof sessions>, session: Session): Promise<boolean> => remote.flush(session).then(() => true),
}
