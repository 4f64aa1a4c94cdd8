import type { Session } from '../../../sdk/contracts/sessions.ts'
import { titleOf } from '../facades/title.ts'

export function sessionTitle(): object {
  return { get: (session: Session) => titleOf(session.events) }
}
