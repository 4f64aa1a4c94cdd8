// The JSON backend's format. A file that is not understood is never written over.
import { setImmediate as nextTurn } from 'node:timers/promises'
import { fixedLimits } from '../../../sdk/limits.ts'
import type { RecordWrite, UnitContent, UnitId } from '../../../sdk/contracts/storage.ts'
import { HarnessError } from '../../../sdk/errors.ts'
import { isRecord } from '../../../sdk/json.ts'

const format = 1
const sliceCharacters = 128 * 1024
const json = JSON.stringify

/** The global is the one record, '', of the table ''. */
export type Tables = Map<string, Map<string, unknown>>

export const storageLimits = fixedLimits.storage

export function tooLarge(what: string, limit: number, remedy: string): HarnessError {
  return new HarnessError(`${what} than the limit of ${limit / 2 ** 20} MiB. ${remedy}`, 'too-large')
}

export function parseUnit(bytes: Buffer | undefined, file: string, { name, version }: UnitId): UnitContent {
  if (bytes === undefined) return { tables: {}, global: null }
  let stored: unknown
  try {
    stored = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes))
  } catch {
    throw damaged(file, 'it is not JSON in UTF-8')
  }
  // DSH's files have the same layout, without `format`.
  const { format: found = format, unit, tables, global = null } = isRecord(stored) ? stored : {}
  if (typeof found === 'number' && found > format) {
    throw new HarnessError(`${file} has format version ${found}. Upgrade Cordon to read it.`, 'version-mismatch')
  }
  if (found !== format || !isRecord(unit) || unit.name !== name || typeof unit.version !== 'number') {
    throw damaged(file, `it does not start as the unit "${name}" should`)
  }
  if (unit.version !== version) {
    throw new HarnessError(
      `${file} holds version ${unit.version} of the plugin's data, and the plugin asks for version ${version}. ` +
        'Use the release of the plugin that wrote it, or move the file away to start empty.',
      'version-mismatch',
    )
  }
  if (!isRecord(tables) || !Object.values(tables).every(isRecord)) throw damaged(file, 'its tables are not objects')
  return { tables: tables as UnitContent['tables'], global }
}

/** Whole lines of a journal. */
export function parseJournal(bytes: Buffer, file: string): RecordWrite[] {
  try {
    const lines = new TextDecoder('utf-8', { fatal: true }).decode(bytes).split('\n').slice(0, -1)
    const writes = lines.map((line) => JSON.parse(line) as RecordWrite)
    if (writes.every(({ table, key }) => typeof table === 'string' && typeof key === 'string')) return writes
  } catch {
    // Reported below.
  }
  throw new HarnessError(`${file} is damaged. Repair it, or move it away and lose its writes.`, 'malformed-medium')
}

export function formatJournalLine({ table, key, value }: RecordWrite): string {
  return `${json({ table, key, value })}\n`
}

export function formatRecord(key: string, value: unknown): string {
  return `\n      ${json(key)}: ${json(value)}`
}

/** One record a line: easy to read and to compare. It pauses often, so a large unit holds up nothing else. */
export async function formatUnit({ name, version }: UnitId, tables: Tables): Promise<string> {
  let pauseAt = sliceCharacters
  const global = json(tables.get('')?.get('') ?? null)
  let text = `{\n  "format": ${format},\n  "unit": ${json({ name, version })},\n  "global": ${global},\n  "tables": {`
  for (const [index, [table, records]] of [...tables].filter(([table]) => table !== '').entries()) {
    text += `${index > 0 ? ',' : ''}\n    ${json(table)}: {`
    let separator = ''
    for (const [key, value] of records) {
      text += separator + formatRecord(key, value)
      separator = ','
      if (text.length < pauseAt) continue
      pauseAt = text.length + sliceCharacters
      await nextTurn()
    }
    text += '\n    }'
  }
  return `${text}\n  }\n}\n`
}

export function damaged(file: string, why: string): HarnessError {
  return new HarnessError(`${file} is damaged: ${why}. Repair it, or move it away to start empty.`, 'malformed-medium')
}
