export { auditFile, auditTypes, emptyHead, type AuditRecord, type AuditType } from './format.ts'
export { AuditLog, auditLimits, type AuditEntry, type Auditor } from './log.ts'
export { readAudit, verifyAudit, type Verdict } from './read.ts'
