// The audit log as rows of a table.
import { describeCapability, type Capability } from '../../policies/index.ts'
import type { AuditPage, AuditRow } from '../../sdk/contracts/web-app-views.ts'
import type { AuditQuery } from '../../sdk/contracts/web-app.ts'
import { auditTypes, readAudit, type AuditRecord } from '../audit/index.ts'
import { oneLine } from '../terminal-text.ts'

export async function auditPage(home: string, { type, text = '', limit }: AuditQuery): Promise<AuditPage> {
  const words = text.toLowerCase().split(/\s+/)
  let rows: AuditRow[] = []
  let matches = 0
  for await (const { record, text: line } of readAudit(home)) {
    if (!record || (type ?? record.type) !== record.type) continue
    const row = rowOf(record)
    const searched = `${row.principal} ${row.summary} ${line.replace(/,"prev":.*$/, '')}`.toLowerCase()
    if (!words.every((word) => searched.includes(word))) continue
    matches++
    if (rows.push(row) > 2 * limit) rows = rows.slice(-limit)
  }
  return { rows: rows.slice(-limit).reverse(), matches, types: auditTypes }
}

function rowOf({ seq, time, type, principal, sessionId, count, detail }: AuditRecord): AuditRow {
  const { capability, outcome, ...rest } = detail ?? {}
  const facts = Object.entries(rest).map(
    ([name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`,
  )
  const what = typeof capability === 'object' && capability ? tryDescribe(capability as Capability) : facts.join(', ')
  const summary = oneLine(outcome ? `${what}: ${outcome}` : what, 300)
  const who = principal.kind === principal.name ? principal.kind : `${principal.kind} ${principal.name}`
  return { seq, time, type, principal: who, session: sessionId, count, summary, detail }
}

/** The log is a file that anyone with the user's rights can edit. */
function tryDescribe(capability: Capability): string {
  try {
    return describeCapability(capability)
  } catch {
    return JSON.stringify(capability)
  }
}
