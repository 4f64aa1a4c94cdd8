// Opens a log for writing. The lock is taken before the file is read, so no writer ever holds a stale copy.
import { randomUUID } from 'node:crypto'
import { appendFileSync, existsSync, openSync, rmSync, truncateSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import type { SessionEvent, SessionHeader } from '../../../sdk/contracts/sessions.ts'
import { UserError } from '../../errors.ts'
import { fileError } from '../../files/private-file.ts'
import { formatVersion, lineFeed, parseLog, toLine } from './format.ts'
import type { OpenLog } from './live-session.ts'
import { namedId } from './names.ts'
import { lockSession, logFile, readBytes, sessionDirectory } from './store.ts'
import { LogWriter } from './writer.ts'

export type NewSession = Omit<SessionHeader, 'version' | 'id' | 'createdAt' | 'seedLength'>

/** `seed` is the start of another session's log. */
export async function createLog(home: string, options: NewSession, seed?: SessionEvent[]): Promise<OpenLog> {
  const id = options.named ? namedId(options.named, options.cwd) : randomUUID()
  const header: SessionHeader = { version: formatVersion, id, createdAt: Date.now(), ...options }
  if (seed) header.seedLength = seed.length
  const directory = sessionDirectory(home, id)
  const file = logFile(home, id)
  const lock = await lockSession(home, id)
  if (existsSync(file)) {
    lock.release()
    throw new UserError(`The session "${options.named?.name ?? id}" already exists. Resume it, or use another id.`)
  }
  try {
    writeFileSync(file, toLine(header), { flag: 'wx', mode: 0o600 })
    const writer = new LogWriter(file, openSync(file, 'a'), [directory, dirname(directory)])
    for (const event of seed ?? []) writer.add(toLine(event))
    return { header, directory, events: seed ?? [], repairs: [], writer, lock }
  } catch (cause) {
    rmSync(directory, { recursive: true, force: true })
    lock.release()
    throw fileError(file, 'written', cause)
  }
}

export async function reopenLog(home: string, id: string): Promise<OpenLog> {
  const file = logFile(home, id)
  const lock = await lockSession(home, id)
  try {
    const bytes = readBytes(file)
    const { header, events, tornBytes } = parseLog(bytes, file)
    const repairs: string[] = []
    if (tornBytes > 0) {
      truncateSync(file, bytes.length - tornBytes)
      repairs.push(`Removed an unfinished record (${tornBytes} bytes) from the end of the session log.`)
    } else if (bytes.at(-1) !== lineFeed) {
      appendFileSync(file, '\n')
      repairs.push('Ended the last line of the session log; its record was whole.')
    }
    const writer = new LogWriter(file, openSync(file, 'a'))
    return { header: { ...header, id }, directory: sessionDirectory(home, id), events, repairs, writer, lock }
  } catch (cause) {
    lock.release()
    throw fileError(file, 'written', cause)
  }
}
