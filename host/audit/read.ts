import { createReadStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import { withFileLock } from '../files/lock.ts'
import { fileError } from '../files/private-file.ts'
import { auditFile, emptyHead, formatVersion, isSealed, maxLineBytes, parseRecord, type AuditRecord } from './format.ts'

export interface AuditLine {
  number: number
  text: string
  /** Undefined when the line is not a record. */
  record: AuditRecord | undefined
}

/** The log as it stood when reading began, in constant memory. It checks nothing: `verifyAudit` does. */
export async function* readAudit(home: string): AsyncGenerator<AuditLine> {
  const file = auditFile(home)
  let number = 0
  let rest = ''
  function* parse(lines: string[]): Generator<AuditLine> {
    for (const line of lines) {
      number++
      const text = line.trim()
      if (text !== '') yield { number, text, record: parseRecord(text) }
    }
  }
  try {
    const size = await settledSize(file)
    if (size === 0) return
    for await (const chunk of createReadStream(file, { encoding: 'utf8', end: size - 1 })) {
      const lines = `${rest}${chunk}`.split('\n')
      rest = lines.pop()!.slice(0, 2 * maxLineBytes)
      yield* parse(lines)
    }
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'ENOENT') throw fileError(file, 'read', cause)
  }
  yield* parse([rest])
}

/** A size that does not end inside a batch being written. */
async function settledSize(file: string): Promise<number> {
  const size = async (): Promise<number> => (await stat(file)).size
  const unlocked = await size()
  try {
    return await withFileLock(`${file}.lock`, size)
  } catch (error) {
    // A read-only copy, such as a CI artefact, cannot be locked and has no writer.
    if (['EACCES', 'EROFS'].includes((error as NodeJS.ErrnoException).code ?? '')) return unlocked
    throw error
  }
}

export interface Verdict {
  ok: boolean
  /** The number of records that check out, and the hash of the last of them. */
  records: number
  head: string
  problem?: string
}

/** `anchor` is a head noted earlier. Without one, a log that was cut short or wholly rewritten still verifies. */
export async function verifyAudit(home: string, anchor: string = emptyHead): Promise<Verdict> {
  let head = emptyHead
  let records = 0
  let anchored = anchor === emptyHead
  const failed = (problem: string): Verdict => ({ ok: false, records, head, problem })
  for await (const { number, text, record } of readAudit(home)) {
    if (!record) return failed(`line ${number} is not a whole record`)
    if (!isSealed(text, record)) return failed(`the record on line ${number} was edited`)
    if (record.v !== formatVersion) return failed(`line ${number} has format version ${record.v}; upgrade Cordon`)
    if (record.prev !== head || record.seq !== records + 1) {
      return failed(`a record before line ${number} was removed, replaced or moved`)
    }
    head = record.hash
    records++
    anchored ||= head === anchor
  }
  return anchored
    ? { ok: true, records, head }
    : failed(`no record has the hash ${anchor}: the log was cut or rewritten`)
}
