// Invariant: a record is one line of JSON whose last field, `hash`, is the SHA-256 of the same line without that field.
// The line includes `prev`, the hash before it, so the last hash (the head) vouches for every byte of the log.
import { hash as digest } from 'node:crypto'
import { join } from 'node:path'
import type { Principal } from '../../policies/index.ts'

export const auditTypes = ['grant', 'denial', 'approval', 'egress', 'secret', 'crash', 'sandbox'] as const
export type AuditType = (typeof auditTypes)[number]

export const formatVersion = 1
/** The head of a log with no records. */
export const emptyHead: string = '0'.repeat(64)
/** No record is longer. */
export const maxLineBytes: number = 64 * 1024

export interface AuditEvent {
  time: string
  type: AuditType
  principal: Omit<Principal, 'requests'>
  sessionId?: string
  /** How many times it happened, when more than once. */
  count?: number
  detail: Record<string, unknown>
}

export interface ChainLink {
  seq: number
  hash: string
}

export interface AuditRecord extends AuditEvent, ChainLink {
  v: number
  prev: string
}

export function auditFile(home: string): string {
  return join(home, 'audit.jsonl')
}

export function seal(event: AuditEvent, last: ChainLink): ChainLink & { line: string } {
  const seq = last.seq + 1
  const body = JSON.stringify({ v: formatVersion, seq, ...event, prev: last.hash })
  const hash = digest('sha256', body)
  return { seq, hash, line: `${body.slice(0, -1)},"hash":"${hash}"}\n` }
}

export function isSealed(line: string, { hash }: AuditRecord): boolean {
  const ending = `,"hash":"${hash}"}`
  return line.endsWith(ending) && digest('sha256', `${line.slice(0, -ending.length)}}`) === hash
}

export function parseRecord(line: string): AuditRecord | undefined {
  try {
    const record = JSON.parse(line) as AuditRecord
    const texts = [record.hash, record.prev, record.time, record.type, record.principal.kind, record.principal.name]
    return Number.isInteger(record.seq) && texts.every((text) => typeof text === 'string') ? record : undefined
  } catch {
    return undefined
  }
}
