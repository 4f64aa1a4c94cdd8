// Each plugin's records, as JSON files. Every write starts from the file as it is, so sessions and processes that share
// a plugin lose none of each other's records.
import { readdirSync, statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { isDeeperThan } from '../../../isolates/wire/codec.ts'
import { own } from '../../../isolates/wire/signatures.ts'
import { Service, type Context } from '../../../kernel/index.ts'
import type { Off } from '../../../sdk/contracts/define.ts'
import type { RecordWrite, StorageProvider, UnitContent, UnitId, WriteOutcome } from '../../../sdk/contracts/storage.ts'
import { HarnessError } from '../../../sdk/errors.ts'
import { writePrivateFile } from '../../files/private-file.ts'
import { PluginFiles } from './plugin-files.ts'
import { formatUnit, parseUnit, readUnitFile, revisionOf, storageLimits, tooLarge } from './unit-file.ts'

/** Provides `storage` and `storageDomain`, which differ only inside a cell. */
export class Storage extends Service implements StorageProvider {
  private readonly files: PluginFiles

  constructor(ctx: Context, { home }: { home: string }) {
    super(ctx, 'storage')
    this.files = new PluginFiles(ctx, join(home, 'storage'))
    ctx.reflect.provide('storageDomain', this)
  }

  async readUnit(unit: UnitId, known?: string): ReturnType<StorageProvider['readUnit']> {
    const file = this.fileOf(unit)
    const bytes = readUnitFile(file)
    const revision = revisionOf(bytes)
    return revision === known ? undefined : { ...parseUnit(bytes, file, unit), revision }
  }

  async writeRecord(unit: UnitId, write: RecordWrite): Promise<WriteOutcome> {
    const file = this.fileOf(unit)
    for (const record of [write.value, write.expected]) checkRecord(record)
    return this.files.exclusively(join(dirname(file), '.lock'), async () => {
      const bytes = readUnitFile(file)
      const content = parseUnit(bytes, file, unit)
      const previous = revisionOf(bytes)
      const current = write.table ? own(own(content.tables, write.table), write.key) : content.global
      if (write.expected !== undefined && JSON.stringify(current) !== JSON.stringify(write.expected)) {
        return { status: 'conflict', previous, revision: previous }
      }
      if (current === undefined && write.value === undefined) return { status: 'absent', previous, revision: previous }
      const text = formatUnit(unit, changed(content, write))
      checkRoom(file, bytes?.length, Buffer.byteLength(text))
      await writePrivateFile(file, text)
      return { status: 'written', previous, revision: revisionOf(text) }
    })
  }

  watchUnit(unit: UnitId, notify: () => unknown): Off {
    const file = this.fileOf(unit)
    const others = this.files.watched().filter((other) => other !== file && dirname(other) === dirname(file))
    if (others.length >= storageLimits.units) throw tooManyUnits()
    return this.files.watch(this.ctx, file, notify)
  }

  private fileOf({ name }: UnitId): string {
    // The contract checks this for cells. A program that embeds Cordon calls directly.
    if (!/^\w+$/.test(name)) throw new TypeError('The name of a unit has only letters, digits and underscores.')
    return join(this.files.placeOf(this.ctx), `${name}.json`)
  }
}

function changed({ tables, global }: UnitContent, { table, key, value }: RecordWrite): UnitContent {
  if (!table) return { tables, global: value ?? null }
  // A computed key makes a property of its own, even when it is "__proto__".
  const records = { ...own(tables, table), [key]: value }
  if (value === undefined) delete records[key]
  return { tables: { ...tables, [table]: records }, global }
}

function checkRecord(value: unknown): void {
  const { recordDepth, recordBytes } = storageLimits
  if (isDeeperThan(recordDepth, value)) {
    throw new HarnessError(`A record is nested more than ${recordDepth} levels deep. Flatten it.`, 'too-large')
  }
  if (Buffer.byteLength(JSON.stringify(value ?? null)) > recordBytes) {
    throw tooLarge('A record is larger', recordBytes, 'Split it into several.')
  }
}

function checkRoom(file: string, oldBytes: number | undefined, newBytes: number): void {
  const { unitBytes, pluginBytes, units } = storageLimits
  if (newBytes <= (oldBytes ?? 0)) return
  if (newBytes > unitBytes) throw tooLarge(`${file} would be larger`, unitBytes, 'Delete some records first.')
  const folder = dirname(file)
  const names = readdirSync(folder).filter((name) => name.endsWith('.json'))
  if (oldBytes === undefined && names.length >= units) throw tooManyUnits()
  const used = names.reduce(
    (sum, name) => sum + (statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0),
    0,
  )
  if (used - (oldBytes ?? 0) + newBytes > pluginBytes) {
    throw tooLarge(`${folder} would hold more`, pluginBytes, 'Delete some records first.')
  }
}

function tooManyUnits(): HarnessError {
  return new HarnessError(`A plugin can have ${storageLimits.units} domains. Use tables within one.`, 'too-many')
}
