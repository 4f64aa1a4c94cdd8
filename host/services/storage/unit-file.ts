// The JSON backend's format. A file that is not understood is never written over.
import { createHash } from 'node:crypto'
import { readFileSync, statSync } from 'node:fs'
import type { UnitContent, UnitId } from '../../../sdk/contracts/storage.ts'
import { HarnessError } from '../../../sdk/errors.ts'
import { isRecord } from '../../../sdk/json.ts'
import { fileError } from '../../files/private-file.ts'

const format = 1

export const storageLimits = {
  recordBytes: 2 ** 20,
  recordDepth: 64,
  unitBytes: 8 * 2 ** 20,
  pluginBytes: 64 * 2 ** 20,
  units: 64,
} as const

export function tooLarge(what: string, limit: number, remedy: string): HarnessError {
  return new HarnessError(`${what} than the limit of ${limit / 2 ** 20} MiB. ${remedy}`, 'too-large')
}

export function readUnitFile(file: string): Buffer | undefined {
  let stats
  try {
    stats = statSync(file, { throwIfNoEntry: false })
    if (stats?.isFile() && stats.size <= storageLimits.unitBytes) return readFileSync(file)
  } catch (cause) {
    throw fileError(file, 'read', cause)
  }
  if (!stats) return undefined
  if (!stats.isFile()) throw damaged(file, 'it is not a regular file')
  throw tooLarge(`${file} is larger`, storageLimits.unitBytes, 'Remove some of its records.')
}

export function revisionOf(content: Buffer | string | undefined): string {
  return content === undefined ? 'absent' : createHash('sha256').update(content).digest('base64')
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

/** One record a line: easy to read and to compare, and hardly larger than the data. */
export function formatUnit({ name, version }: UnitId, { tables, global }: UnitContent): string {
  const json = JSON.stringify
  const block = <T>(items: Record<string, T>, indent: string, show: (item: T) => string): string =>
    `{${Object.entries(items).map(([key, item]) => `\n${indent}  ${json(key)}: ${show(item)}`)}\n${indent}}`
  const body = block(tables, '  ', (records) => block(records, '    ', json))
  return `${block({ format: json(format), unit: json({ name, version }), global: json(global), tables: body }, '', String)}\n`
}

function damaged(file: string, why: string): HarnessError {
  return new HarnessError(`${file} is damaged: ${why}. Repair it, or move it away to start empty.`, 'malformed-medium')
}
