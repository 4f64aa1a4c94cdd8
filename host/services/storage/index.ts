// Each plugin's records, as JSON files. Every write starts from the file as it is, so sessions and processes that share
// a plugin lose none of each other's records.
import { existsSync, readdirSync, statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { isDeeperThan } from '../../../isolates/wire/codec.ts'
import { Service, type Context } from '../../../kernel/index.ts'
import type { Off } from '../../../sdk/contracts/define.ts'
import type { RecordWrite, StorageProvider, UnitId, WriteOutcome } from '../../../sdk/contracts/storage.ts'
import { HarnessError } from '../../../sdk/errors.ts'
import { PluginFiles } from './plugin-files.ts'
import { storageLimits, tooLarge } from './unit-file.ts'
import { journalOf, Unit } from './unit.ts'

/** Provides `storage` and `storageDomain`, which differ only inside a cell. */
export class Storage extends Service implements StorageProvider {
  private readonly files: PluginFiles
  private readonly units = new Map<string, Unit>()

  constructor(ctx: Context, { home }: { home: string }) {
    super(ctx, 'storage')
    this.files = new PluginFiles(ctx, join(home, 'storage'))
    ctx.reflect.provide('storageDomain', this)
    ctx.effect(() => async () => {
      await Promise.all(Array.from(this.units, ([file, { id }]) => this.putAway(file, id)))
    })
  }

  async readUnit(id: UnitId, known?: string): ReturnType<StorageProvider['readUnit']> {
    const file = this.fileOf(id)
    const read = async (unit: Unit): ReturnType<StorageProvider['readUnit']> =>
      unit.revision === known ? undefined : { ...unit.content(), revision: unit.revision }
    // Taking the lock would leave a folder behind for a plugin that has stored nothing.
    return existsSync(file) ? this.withUnit(file, id, read) : read(new Unit(file, id))
  }

  async writeRecord(id: UnitId, write: RecordWrite): Promise<WriteOutcome> {
    const file = this.fileOf(id)
    for (const record of [write.value, write.expected]) checkRecord(record)
    return this.withUnit(file, id, async (unit) => {
      const previous = unit.revision
      const current = unit.get(write)
      if (write.expected !== undefined && JSON.stringify(current) !== JSON.stringify(write.expected)) {
        return { status: 'conflict', previous, revision: previous }
      }
      if (current === undefined && write.value === undefined) return { status: 'absent', previous, revision: previous }
      checkRoom(file, unit.bytes, unit.bytesAfter(write))
      await unit.write(write)
      return { status: 'written', previous, revision: unit.revision }
    })
  }

  watchUnit(id: UnitId, notify: () => unknown): Off {
    const { ctx, files } = this
    const file = this.fileOf(id)
    const isSibling = (other: string): boolean =>
      other !== file && other.endsWith('.json') && dirname(other) === dirname(file)
    if (files.watched().filter(isSibling).length >= storageLimits.units) throw tooManyUnits()
    return ctx.effect(() => {
      const stops = [file, journalOf(file)].map((path) => files.watch(ctx, path, notify))
      return () => {
        for (const stop of stops) stop()
        if (this.units.has(file) && !files.watched().includes(file)) void this.putAway(file, id)
      }
    })
  }

  /** Leaves a unit as one file, and frees its memory. If that fails, the journal stays and nothing is lost. */
  private async putAway(file: string, id: UnitId): Promise<void> {
    if (existsSync(journalOf(file))) await this.withUnit(file, id, (unit) => unit.fold()).catch(() => {})
    this.units.delete(file)
  }

  /** Runs `work` on the unit as it is on the disk, while nobody else can change it. */
  private withUnit<T>(file: string, id: UnitId, work: (unit: Unit) => Promise<T>): Promise<T> {
    return this.files.exclusively(join(dirname(file), '.lock'), async () => {
      const known = this.units.get(file)
      const unit = known?.id.version === id.version ? known : new Unit(file, id)
      unit.catchUp()
      const result = await work(unit)
      if (unit.bytes > 0) this.units.set(file, unit)
      return result
    })
  }

  private fileOf({ name }: UnitId): string {
    // The contract checks this for cells. A program that embeds Cordon calls directly.
    if (!/^\w+$/.test(name)) throw new TypeError('The name of a unit has only letters, digits and underscores.')
    return join(this.files.placeOf(this.ctx), `${name}.json`)
  }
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

function checkRoom(file: string, oldBytes: number, newBytes: number): void {
  const { unitBytes, pluginBytes, units } = storageLimits
  if (newBytes <= oldBytes) return
  if (newBytes > unitBytes) throw tooLarge(`${file} would be larger`, unitBytes, 'Delete some records first.')
  const folder = dirname(file)
  const others = readdirSync(folder)
    .map((name) => join(folder, name))
    .filter((other) => other.endsWith('.json') && other !== file)
  if (oldBytes === 0 && others.length >= units) throw tooManyUnits()
  const used = others
    .flatMap((other) => [other, journalOf(other)])
    .reduce((sum, path) => sum + (statSync(path, { throwIfNoEntry: false })?.size ?? 0), 0)
  if (used + newBytes > pluginBytes) {
    throw tooLarge(`${folder} would hold more`, pluginBytes, 'Delete some records first.')
  }
}

function tooManyUnits(): HarnessError {
  return new HarnessError(`A plugin can have ${storageLimits.units} domains. Use tables within one.`, 'too-many')
}
