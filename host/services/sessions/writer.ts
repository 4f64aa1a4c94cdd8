// Lines reach the file in order, once per tick. The first failure is final: nothing is written after it, so the file is
// always whole records followed by at most one torn one.
import { closeSync, fdatasync, writeFileSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { promisify } from 'node:util'
import type { UserError } from '../../errors.ts'
import { fileError } from '../../files/private-file.ts'

async function syncFolder(folder: string): Promise<void> {
  const handle = await open(folder, 'r')
  await handle.sync().finally(() => handle.close())
}

export class LogWriter {
  readonly #file: string
  readonly #descriptor: number
  #newFolders: string[]
  #pending = ''
  #dirty = false
  #synced: Promise<void> = Promise.resolve()
  #failure: UserError | undefined

  /** Takes over `descriptor`, open for appending. The first flush also makes the entries of `newFolders` durable. */
  constructor(file: string, descriptor: number, newFolders: string[] = []) {
    this.#file = file
    this.#descriptor = descriptor
    this.#newFolders = newFolders
  }

  add(line: string): void {
    if (this.#failure) throw this.#failure
    if (this.#pending === '') process.nextTick(() => this.#write())
    this.#pending += line
  }

  async flush(): Promise<void> {
    this.#write()
    if (this.#dirty && !this.#failure) {
      this.#dirty = false
      const syncs = [this.#synced, promisify(fdatasync)(this.#descriptor), ...this.#newFolders.map(syncFolder)]
      this.#newFolders = []
      this.#synced = Promise.all(syncs.map((sync) => sync.catch((cause) => this.#fail(cause)))).then(() => {})
    }
    await this.#synced
    if (this.#failure) throw this.#failure
  }

  async close(): Promise<void> {
    await this.flush().finally(() => closeSync(this.#descriptor))
  }

  #write(): void {
    const text = this.#pending
    this.#pending = ''
    if (text === '' || this.#failure) return
    try {
      writeFileSync(this.#descriptor, text)
      this.#dirty = true
    } catch (cause) {
      this.#fail(cause)
    }
  }

  #fail(cause: unknown): void {
    this.#failure ??= fileError(this.#file, 'written', cause)
  }
}
