import { hash } from 'node:crypto'
import { open, type FileHandle } from 'node:fs/promises'
import { withFileLock } from '../files/lock.ts'
import { emptyHead, maxLineBytes, parseRecord, seal, type AuditEvent, type ChainLink } from './format.ts'

/** Appends durably and gives the new head. The tail is read under the lock each time: another process may have written. */
export function appendEvents(file: string, events: readonly AuditEvent[]): Promise<string> {
  return withFileLock(`${file}.lock`, async () => {
    const handle = await open(file, 'a+', 0o600)
    try {
      const tail = await readTail(handle)
      if (events.length === 0) return tail.last.hash
      let { last } = tail
      let text = tail.unterminated ? '\n' : ''
      for (const event of tail.torn ? [repairEvent(tail.torn), ...events] : events) {
        const sealed = seal(event, last)
        text += sealed.line
        last = sealed
      }
      if (tail.torn) await handle.truncate(tail.end)
      try {
        await handle.appendFile(text)
        await handle.datasync()
      } catch (error) {
        // The caller tries the whole batch again, so none of it may stay.
        await handle.truncate(tail.end)
        throw error
      }
      return last.hash
    } finally {
      await handle.close()
    }
  })
}

interface Tail {
  last: ChainLink
  /** Where the next write begins. */
  end: number
  /** The start of a record whose writer died. */
  torn?: string
  /** The last line stays, and lacks its line feed. */
  unterminated: boolean
}

async function readTail(handle: FileHandle): Promise<Tail> {
  const { size } = await handle.stat()
  const length = Math.min(size, 2 * maxLineBytes)
  const { buffer } = await handle.read(Buffer.alloc(length), 0, length, size - length)
  const restBytes = length - buffer.lastIndexOf('\n') - 1
  const rest = buffer.toString('utf8', length - restBytes)
  const isTorn = restBytes > 0 && restBytes < maxLineBytes && !parseRecord(rest.trim())
  const kept = buffer.toString('utf8', 0, isTorn ? length - restBytes : length).trim()
  const line = kept.slice(kept.lastIndexOf('\n') + 1)
  // After a damaged line the log goes on, and the damage stays in place for `verify` to report.
  const last = parseRecord(line) ?? { seq: 0, hash: line === '' ? emptyHead : hash('sha256', line) }
  if (isTorn) return { last, end: size - restBytes, torn: rest, unterminated: false }
  return { last, end: size, unterminated: restBytes > 0 }
}

function repairEvent(torn: string): AuditEvent {
  return {
    time: new Date().toISOString(),
    type: 'crash',
    principal: { kind: 'builtin', name: 'audit' },
    detail: { reason: 'a write to this log was cut short', fragment: torn.slice(0, 4096) },
  }
}
