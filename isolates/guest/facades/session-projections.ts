// A fold runs here, in its plugin's cell, and pulls the events that it has not seen. So a plugin reads its own
// projections up to date and at once, and the supervisor holds only copies of their values.
import type { Api, Off } from '../../../sdk/contracts/define.ts'
import type {
  ProjectionDefinition,
  ProjectionSnapshot,
  sessionProjections,
} from '../../../sdk/contracts/session-projections.ts'
import type { Session } from '../../../sdk/contracts/sessions.ts'

type Remote = Api<typeof sessionProjections>

interface Progress {
  state: unknown
  nextSeq: number
  changedAt: number
}

interface Projection {
  definition: ProjectionDefinition
  progress: WeakMap<Session, Progress>
}

const own = new Map<string, Projection>()

function fold({ definition, progress }: Projection, session: Session): Progress {
  const at = progress.get(session) ?? { state: definition.init(), nextSeq: 0, changedAt: -1 }
  progress.set(session, at)
  for (let events; (events = session.eventsFrom(at.nextSeq)).length > 0;) {
    for (const event of events) {
      const state = definition.apply(at.state, event)
      if (!Object.is(state, at.state)) Object.assign(at, { state, changedAt: event.seq })
      at.nextSeq++
    }
  }
  return at
}

function viewOf({ wire }: ProjectionDefinition, state: unknown): unknown {
  const view = wire?.view(state)
  return wire?.viewSchema ? wire.viewSchema.parse(view) : view
}

export const sessionProjectionsFacade = {
  register(remote: Remote, definition: ProjectionDefinition): Off {
    const projection: Projection = { definition, progress: new WeakMap() }
    const published = new WeakMap<Session, number>()
    const off = remote.register({
      key: definition.key,
      stateVersion: definition.stateVersion,
      advance(session) {
        const { state, changedAt } = fold(projection, session)
        if (published.get(session) === changedAt) return undefined
        published.set(session, changedAt)
        return { seq: changedAt, state, view: viewOf(definition, state) }
      },
    })
    own.set(definition.key, projection)
    return off
  },

  stateOf(remote: Remote, session: Session, key: string): unknown {
    const projection = own.get(key)
    if (projection && remote.keys(session).includes(key)) return fold(projection, session).state
    return remote.stateOf(session, key)
  },

  snapshot(remote: Remote, session: Session): ProjectionSnapshot {
    const snapshot = remote.snapshot(session)
    const keys = remote.keys(session)
    if (keys.every((key) => own.has(key))) snapshot.asOfSeq = session.seq - 1
    for (const key of keys) {
      const projection = own.get(key)
      if (!projection?.definition.wire) continue
      snapshot.values[key] = viewOf(projection.definition, fold(projection, session).state)
    }
    return snapshot
  },
}
