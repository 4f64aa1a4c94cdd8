// Invariant: a unit is its file with the whole lines of its journal applied in order. A small unit is rewritten for each
// write. A large one gets a line in its journal, which is folded in once it is as large as the file, so a write costs
// about its own size. Applying a line twice changes nothing, so a fold may be cut short anywhere. The caller holds the lock.
import { hash } from 'node:crypto'
import { closeSync, openSync, readSync, rmSync, statSync, truncateSync, type BigIntStats } from 'node:fs'
import { appendFile } from 'node:fs/promises'
import type { RecordWrite, UnitContent, UnitId } from '../../../sdk/contracts/storage.ts'
import { fileError, writePrivateFile } from '../../files/private-file.ts'
import { damaged, formatJournalLine, formatRecord, formatUnit, parseJournal, parseUnit } from './unit-file.ts'
import { storageLimits, tooLarge, type Tables } from './unit-file.ts'

const smallBytes = 64 * 1024
const absent = 'absent'

export function journalOf(file: string): string {
  return file.replace(/\.json$/, '.journal')
}

export class Unit {
  readonly id: UnitId
  /** About the size of the file with its journal folded in; 0 while there is no file. */
  bytes = 0
  readonly #file: string
  readonly #journal: string
  #tables: Tables = new Map()
  #stamp = absent
  #fileBytes = 0
  #journalBytes = 0

  constructor(file: string, id: UnitId) {
    this.id = id
    this.#file = file
    this.#journal = journalOf(file)
  }

  get revision(): string {
    return `${this.#stamp}+${this.#journalBytes}`
  }

  get({ table, key }: RecordWrite): unknown {
    return table ? this.#tables.get(table)?.get(key) : (this.#tables.get('')?.get('') ?? null)
  }

  content(): UnitContent {
    const tables = [...this.#tables].flatMap(([name, records]) => (name ? [[name, Object.fromEntries(records)]] : []))
    return { tables: Object.fromEntries(tables), global: this.get({ table: '', key: '' }) }
  }

  bytesAfter(write: RecordWrite): number {
    const size = (value: unknown): number =>
      value === undefined ? 0 : Buffer.byteLength(formatRecord(write.key, value)) + 1
    return this.bytes + size(write.value) - size(this.get(write)) + (this.#tables.has(write.table) ? 0 : 100)
  }

  /** Takes in what other processes, or the user, have written. */
  catchUp(): void {
    const { stamp, size } = inspect(this.#file)
    // Without its file a journal is a leftover: the user has moved the file away to start empty.
    if (stamp === absent) rmSync(this.#journal, { force: true })
    const journalSize = sizeOf(statOf(this.#journal))
    if (stamp !== this.#stamp || journalSize < this.#journalBytes) {
      const bytes = stamp === absent ? undefined : read(this.#file, 0, size)
      const { tables, global } = parseUnit(bytes, this.#file, this.id)
      this.#tables = new Map(Object.entries(tables).map(([name, records]) => [name, new Map(Object.entries(records))]))
      this.#tables.set('', new Map([['', global]]))
      this.#restart(stamp, size)
    }
    if (journalSize === this.#journalBytes) return
    const added = read(this.#journal, this.#journalBytes, journalSize)
    const lines = added.subarray(0, added.lastIndexOf('\n') + 1)
    for (const write of parseJournal(lines, this.#journal)) this.#apply(write)
    this.#journalBytes += lines.length
    // The rest is a write that was cut short, and so never acknowledged.
    if (lines.length < added.length) truncateSync(this.#journal, this.#journalBytes)
  }

  async write(write: RecordWrite): Promise<void> {
    this.#apply(write)
    try {
      await (this.#fileBytes <= smallBytes && this.#journalBytes === 0 ? this.fold() : this.#append(write))
    } catch (error) {
      this.#stamp = 'differs from the disk'
      throw error
    }
  }

  async #append(write: RecordWrite): Promise<void> {
    const line = formatJournalLine(write)
    await appendFile(this.#journal, line, { mode: 0o600, flush: true }).catch((cause: unknown) => {
      throw fileError(this.#journal, 'written', cause)
    })
    this.#journalBytes += Buffer.byteLength(line)
    // The write is safe by now. The next one tries again.
    if (this.#journalBytes > this.#fileBytes) await this.fold().catch(() => {})
  }

  async fold(): Promise<void> {
    await writePrivateFile(this.#file, await formatUnit(this.id, this.#tables))
    rmSync(this.#journal, { force: true })
    const { stamp, size } = inspect(this.#file)
    this.#restart(stamp, size)
  }

  #restart(stamp: string, size: number): void {
    this.#stamp = stamp
    this.bytes = this.#fileBytes = size
    this.#journalBytes = 0
  }

  #apply(write: RecordWrite): void {
    const { table, value } = write
    const key = table && write.key
    this.bytes = this.bytesAfter(write)
    const records = this.#tables.get(table) ?? new Map<string, unknown>()
    this.#tables.set(table, records)
    if (value === undefined) records.delete(key)
    else records.set(key, value)
  }
}

function statOf(file: string): BigIntStats | undefined {
  let stats: BigIntStats | undefined
  try {
    stats = statSync(file, { bigint: true, throwIfNoEntry: false })
  } catch (cause) {
    throw fileError(file, 'read', cause)
  }
  if (stats && !stats.isFile()) throw damaged(file, 'it is not a regular file')
  // A file in a tighter layout than ours grows when it is folded, and must still open.
  const limit = 3 * storageLimits.unitBytes
  if (sizeOf(stats) > limit) throw tooLarge(`${file} is far larger`, storageLimits.unitBytes, 'Remove some records.')
  return stats
}

function sizeOf(stats: BigIntStats | undefined): number {
  return Number(stats?.size ?? 0)
}

/** A small file can be replaced twice within one tick of the file system's clock, so there its content counts too. */
function inspect(file: string): { stamp: string; size: number } {
  const stats = statOf(file)
  const size = sizeOf(stats)
  if (!stats) return { stamp: absent, size }
  const identity = Buffer.from([stats.ino, size, stats.mtimeNs, stats.ctimeNs].join())
  const content = size <= smallBytes ? [read(file, 0, size)] : []
  return { stamp: hash('sha256', Buffer.concat([identity, ...content]), 'base64'), size }
}

function read(file: string, start: number, end: number): Buffer {
  const bytes = Buffer.allocUnsafe(end - start)
  let descriptor: number | undefined
  try {
    descriptor = openSync(file, 'r')
    return bytes.subarray(0, readSync(descriptor, bytes, 0, bytes.length, start))
  } catch (cause) {
    throw fileError(file, 'read', cause)
  } finally {
    if (descriptor !== undefined) closeSync(descriptor)
  }
}
