// DSH's store of sessions, for reading. Only the supervisor writes logs, and no plugin sees their files.
import type { Api } from '../../../sdk/contracts/define.ts'
import type { sessionQuery } from '../../../sdk/contracts/session-query.ts'
import type { SessionEvent, SessionHeader } from '../../../sdk/contracts/sessions.ts'
import { failing } from '../unsupported.ts'
import { readSession } from './session-query.ts'

type Remote = Api<typeof sessionQuery>
type Inspection = { meta: SessionHeader; events: SessionEvent[] }

async function readFrom(remote: Remote, id: string, seq: number): Promise<Inspection> {
  const { session, events } = await readSession(remote, id)
  return { meta: session, events: events.slice(seq) }
}

const load = (remote: Remote, id: string): Promise<Inspection> => readFrom(remote, id, 0)

async function list(remote: Remote): Promise<SessionHeader[]> {
  return (await remote.listSessions()).map(({ header }) => header)
}

export const sessionPersistenceFacade = {
  ...failing('sessionPersistence', 'create', 'append', 'prepare', 'readRaw'),
  ...{ list, load, inspect: load, readFrom },
  /** A log only grows, so its length tells one revision from another. */
  async listSnapshots(remote: Remote): Promise<object[]> {
    const snapshots: object[] = []
    for (const header of await list(remote)) {
      snapshots.push({ header, revision: String((await Array.fromAsync(remote.streamEvents(header.id))).length) })
    }
    return snapshots
  },
  locate: (): undefined => undefined,
  supportsRawArtifacts: { get: (): boolean => false },
}
