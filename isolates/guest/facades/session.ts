// The ways in which DSH's sessions give their events. The log only grows, so each event crosses once.
import type { RequestHeader } from '../../../sdk/contracts/llm.ts'
import type { Session, SessionEvent } from '../../../sdk/contracts/sessions.ts'

export function sessionMembers(session: Session): PropertyDescriptorMap {
  const known: SessionEvent[] = []
  function events(): SessionEvent[] {
    for (let page; (page = session.eventsFrom(known.length)).length > 0;) for (const event of page) known.push(event)
    return known
  }
  function lastRoute(): RequestHeader['route'] | undefined {
    return (events().findLast(({ type }) => type === 'request/header')?.data as RequestHeader | undefined)?.route
  }
  return {
    events: { get: () => events().slice() },
    eventAt: { value: (seq: number) => known[seq] ?? events()[seq] },
    snapshotEvents: { value: (from?: number, to?: number) => events().slice(from, to) },
    ownEvents: { value: () => events().slice(session.header.seedLength) },
    requestHeader: { value: (route = lastRoute()) => route && { config: route } },
    requestContext: { value: (route = lastRoute()) => route && { provider: route.provider, model: route.model } },
  }
}
