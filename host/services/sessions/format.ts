// The log's format: a header line, then one event per line, numbered from 0 without gaps. Only the bytes after the last
// line feed can be a write that was cut short. Anything else that does not read is damage, and is never skipped.
import { isUtf8 } from 'node:buffer'
import type { SessionEvent, SessionHeader } from '../../../sdk/contracts/sessions.ts'
import { exitCodes, UserError } from '../../errors.ts'

export const formatVersion = 1
export const lineFeed = 0x0a

export interface ParsedLog {
  header: SessionHeader
  events: SessionEvent[]
  /** The length of the unfinished record at the end, if there is one. */
  tornBytes: number
}

type Fields = Record<string, unknown>

const isObject = (value: unknown): value is Fields => typeof value === 'object' && value !== null
const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) >= 0
const isTime = (value: unknown): boolean => isCount(value) && (value as number) <= 8.64e15
const isList = (value: unknown, test: (item: unknown) => boolean): boolean => Array.isArray(value) && value.every(test)

function isBlock(block: unknown): boolean {
  if (!isObject(block)) return false
  if (block.type === 'text' || block.type === 'reasoning') return typeof block.text === 'string'
  if (block.type === 'tool-result') return typeof block.toolCallId === 'string' && isList(block.content, isBlock)
  if (block.type !== 'tool-call') return block.type === 'image' && isObject(block.attachment)
  return typeof block.id === 'string' && typeof block.name === 'string' && typeof block.arguments === 'string'
}

function isMessage(message: unknown): boolean {
  return isObject(message) && isObject(message.source) && isList(message.content, isBlock)
}

function isEdit(edit: unknown): boolean {
  return isObject(edit) && isCount(edit.start) && isCount(edit.end) && isList(edit.messages, isMessage)
}

/** Whether `data` has what the history is derived from. The writer asks too, so it logs nothing that a reader rejects. */
export function hasShape(type: string, data: unknown): boolean {
  switch (type) {
    case 'turn/start':
    case 'turn/end':
      return isObject(data) && isCount(data.turn)
    case 'step/start':
    case 'step/end':
      return isObject(data) && isCount(data.turn) && isCount(data.step)
    case 'user/message':
      return isMessage(data)
    case 'assistant/message':
    case 'tool/result':
      return isObject(data) && isMessage(data.message)
    case 'tool/call':
      return isObject(data) && typeof data.callId === 'string'
    case 'history/replace':
      return isObject(data) && isList(data.edits, isEdit)
    default:
      return true
  }
}

export function toLine(record: SessionHeader | SessionEvent): string {
  return `${JSON.stringify(record)}\n`
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

function endOfLine(bytes: Buffer, start: number): number {
  const end = bytes.indexOf(lineFeed, start)
  return end < 0 ? bytes.length : end
}

export function parseHeader(bytes: Buffer, file: string): SessionHeader {
  const header = parseJson(new TextDecoder().decode(bytes.subarray(0, endOfLine(bytes, 0))))
  if (isObject(header) && isCount(header.version) && (header.version as number) > formatVersion) {
    const versions = `format version ${header.version}, and this Cordon reads version ${formatVersion}`
    throw new UserError(`${file} has ${versions}. Update Cordon to open it.`, exitCodes.failed)
  }
  if (
    isObject(header) &&
    header.version === formatVersion &&
    isTime(header.createdAt) &&
    [header.id, header.cwd, header.agentPreset, header.sandbox].every((field) => typeof field === 'string')
  ) {
    return header as SessionHeader
  }
  throw new UserError(`${file} is damaged at line 1 (byte 0): no session header. Restore the file.`, exitCodes.failed)
}

function faultOf(event: unknown, seq: number): string | undefined {
  if (!isObject(event) || typeof event.type !== 'string' || !isTime(event.time)) return 'the line is not an event'
  if (event.seq !== seq) return `event ${seq} should be here`
  return hasShape(event.type, event.data) ? undefined : 'the event lacks some of its data'
}

/** Reads at most `limit` events, and looks at nothing after them. */
export function parseLog(bytes: Buffer, file: string, limit: number = Infinity): ParsedLog {
  const header = parseHeader(bytes, file)
  const events: SessionEvent[] = []
  const wellEncoded = isUtf8(bytes)
  let start = endOfLine(bytes, 0) + 1
  for (let line = 2; start < bytes.length && events.length < limit; line++) {
    const end = endOfLine(bytes, start)
    const text = bytes.toString('utf8', start, end)
    const event = wellEncoded || isUtf8(bytes.subarray(start, end)) ? parseJson(text) : undefined
    if (event === undefined && end === bytes.length) break
    const fault = faultOf(event, events.length)
    if (!fault) events.push(event as SessionEvent)
    else if (text.trim() !== '') {
      const salvage = `, or go on from the part before it: cordon sessions fork ${header.id} --seq ${events.length - 1}`
      const remedy = `Nothing was changed. Restore the file${events.length > 0 ? salvage : '.'}`
      throw new UserError(`${file} is damaged at line ${line} (byte ${start}): ${fault}. ${remedy}`, exitCodes.failed)
    }
    start = end + 1
  }
  return { header, events, tornBytes: events.length < limit ? Math.max(0, bytes.length - start) : 0 }
}
