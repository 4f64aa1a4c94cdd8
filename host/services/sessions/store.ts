// Stored sessions, read without a lock: a log only grows, so a reader sees at worst a torn tail.
import { closeSync, existsSync, fstatSync, openSync, readdirSync, readFileSync, readSync, statSync } from 'node:fs'
import { join } from 'node:path'
import type { SessionEvent, SessionHeader } from '../../../sdk/contracts/sessions.ts'
import { exitCodes, UserError } from '../../errors.ts'
import { tryLockFile, type FileLock } from '../../files/lock.ts'
import { fileError } from '../../files/private-file.ts'
import { oneLine } from '../../terminal-text.ts'
import { lineFeed, parseHeader, parseLog, type ParsedLog } from './format.ts'

const idPattern = /^[A-Za-z0-9][\w-]{0,99}$/
/** A header holds one path and a few names. */
const maxHeaderBytes = 8192

export interface StoredSession {
  header: SessionHeader
  updatedAt: number
  bytes: number
  empty: boolean
}

export function sessionDirectory(home: string, id: string): string {
  return join(home, 'sessions', id)
}

export function logFile(home: string, id: string): string {
  return join(home, 'sessions', id, 'events.jsonl')
}

function storedIds(home: string): string[] {
  const folder = join(home, 'sessions')
  try {
    return readdirSync(folder).filter((name) => idPattern.test(name))
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === 'ENOENT') return []
    throw fileError(folder, 'read', cause)
  }
}

/** The whole id for an id or a unique prefix of one. */
export function resolveId(home: string, prefix: string): string {
  const remedy = 'Run "cordon sessions list" to see the ids.'
  if (!idPattern.test(prefix)) throw new UserError(`"${oneLine(prefix, 100)}" is not a session id. ${remedy}`)
  if (existsSync(sessionDirectory(home, prefix))) return prefix
  const matches = storedIds(home).filter((id) => id.startsWith(prefix))
  if (matches.length === 0) throw new UserError(`There is no session "${prefix}". ${remedy}`)
  if (matches.length > 1) throw new UserError(`${matches.length} sessions begin with "${prefix}". Give more of the id.`)
  return matches[0]!
}

export async function lockSession(home: string, id: string): Promise<FileLock> {
  const path = join(sessionDirectory(home, id), 'lock')
  const lock = await tryLockFile(path).catch((cause: unknown) => {
    throw fileError(path, 'written', cause)
  })
  if (lock) return lock
  const remedy = `Let it finish, or work on a copy: cordon sessions fork ${id}`
  throw new UserError(`Session ${id} is in use by another run. ${remedy}`, exitCodes.failed)
}

function describe(home: string, id: string): StoredSession {
  const file = logFile(home, id)
  let descriptor: number | undefined
  try {
    descriptor = openSync(file, 'r')
    const { size, mtimeMs } = fstatSync(descriptor)
    const buffer = Buffer.allocUnsafe(Math.min(size, maxHeaderBytes))
    const head = buffer.subarray(0, readSync(descriptor, buffer))
    // The folder's name wins, so that a copied folder is a session of its own.
    const header = { ...parseHeader(head, file), id }
    return { header, updatedAt: mtimeMs, bytes: size, empty: head.indexOf(lineFeed) === size - 1 }
  } catch (cause) {
    throw fileError(file, 'read', cause)
  } finally {
    if (descriptor !== undefined) closeSync(descriptor)
  }
}

export function readHeader(home: string, id: string): SessionHeader {
  return describe(home, resolveId(home, id)).header
}

/** By its whole id. Nothing if `listSessions` would leave it out. */
export function findSession(home: string, id: string): StoredSession | undefined {
  try {
    return idPattern.test(id) ? describe(home, id) : undefined
  } catch {
    return undefined
  }
}

function isUnchanged(home: string, { header, bytes, updatedAt }: StoredSession): boolean {
  const now = statSync(logFile(home, header.id), { throwIfNoEntry: false })
  return now?.size === bytes && now.mtimeMs === updatedAt
}

/**
 * Every session, the last written first. Only headers are read, and of an `earlier` list's only those whose logs have
 * changed. One that does not read goes to `report`.
 */
export function listSessions(
  home: string,
  report: (problem: Error) => void,
  earlier: readonly StoredSession[] = [],
): StoredSession[] {
  const known = new Map(earlier.map((session) => [session.header.id, session]))
  const sessions: StoredSession[] = []
  for (const id of storedIds(home)) {
    try {
      const before = known.get(id)
      sessions.push(before && isUnchanged(home, before) ? before : describe(home, id))
    } catch (problem) {
      report(problem as Error)
    }
  }
  return sessions.sort((a, b) => b.updatedAt - a.updatedAt || b.header.createdAt - a.header.createdAt)
}

/** The session in this workspace that was written last, leaving out subagents' and those in which nothing happened. */
export function latestSession(
  home: string,
  cwd: string,
  report: (problem: Error) => void = () => {},
): SessionHeader | undefined {
  const sessions = listSessions(home, report)
  return sessions.find(({ header, empty }) => header.cwd === cwd && !header.delegationDepth && !empty)?.header
}

export function readBytes(file: string): Buffer {
  try {
    return readFileSync(file)
  } catch (cause) {
    throw fileError(file, 'read', cause)
  }
}

export function readLog(file: string, limit?: number): ParsedLog {
  return parseLog(readBytes(file), file, limit)
}

/** The events of a log file. A torn tail is left out; other damage throws. */
export function readEvents(file: string): SessionEvent[] {
  return readLog(file).events
}
