export { invariants } from '../../guest/dsh/invariants.ts'
export { sessionTitle } from '../../guest/dsh/session-title.ts'
export { typert } from '../../guest/dsh/typert.ts'
export { upgrading } from '../../guest/dsh/upgrade.ts'
