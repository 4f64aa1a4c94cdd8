export { Approvals, refusedDecision, type ApprovalsOptions } from './approvals.ts'
export { terminalAnswerer } from './terminal.ts'
export * from './types.ts'
