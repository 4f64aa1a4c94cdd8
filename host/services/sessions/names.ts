// A plugin may name a session that it starts. The name is that plugin's alone: it sees the name as the session's id, and
// everyone else sees an id made from it. So no name can take, or tell of, a session that another has started.
import { hash } from 'node:crypto'
import type { SessionHeader } from '../../../sdk/contracts/sessions.ts'
import { placeFor } from '../../plugins/data.ts'
import type { Caller } from '../caller.ts'
import { findSession, listSessions, type StoredSession } from './store.ts'

type Naming = NonNullable<SessionHeader['named']>

export function naming({ principal }: Caller, name: string): Naming {
  return { by: placeFor(principal), name }
}

export function namedId({ by, name }: Naming, workspace: string): string {
  const digest = hash('sha256', JSON.stringify([by, name, workspace]))
  return digest.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5')
}

export function isNamedBy({ principal }: Caller, { named }: SessionHeader): boolean {
  return named !== undefined && named.by === placeFor(principal)
}

export function headerFor(caller: Caller, header: SessionHeader): SessionHeader {
  if (!header.named) return header
  const { named, ...rest } = header
  return isNamedBy(caller, header) ? { ...rest, id: named.name } : rest
}

/** The stored session that the caller gave this name, in this workspace. */
export function findNamed(
  { home, workspace }: { home: string; workspace: string },
  caller: Caller,
  name: string,
): StoredSession | undefined {
  return findSession(home, namedId(naming(caller, name), workspace))
}

/** The ids of the stored sessions that a plugin of this name has named, in any workspace. */
export function sessionsNamedBy(home: string, plugin: string): string[] {
  const by = placeFor({ kind: 'plugin', name: plugin })
  return listSessions(home, () => {}).flatMap(({ header }) => (header.named?.by === by ? header.id : []))
}
