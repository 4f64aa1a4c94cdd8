// Node connects a child's output with sockets, on which `echo x > /dev/stderr` and `tee /dev/stdout` fail. It cannot
// make a real pipe, so named ones are made in batches, opened, and unlinked at once.
import { execFile } from 'node:child_process'
import { closeSync, constants, mkdtempSync, openSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'

export interface Pipe {
  readEnd: number
  writeEnd: number
}

const batchSize = 32

export class PipeSupply {
  readonly #spare: Pipe[] = []
  #refilling: Promise<boolean> | undefined

  /** Nothing if pipes cannot be made, as when the disk is full: the command that frees it must still run. */
  async take(): Promise<Pipe | undefined> {
    while (this.#spare.length === 0) if (!(await this.refill())) return undefined
    return this.#spare.pop()
  }

  refill(): Promise<boolean> {
    this.#refilling ??= this.#makeBatch()
      .then(
        () => true,
        () => false,
      )
      .finally(() => (this.#refilling = undefined))
    return this.#refilling
  }

  async close(): Promise<void> {
    await this.#refilling
    for (const { readEnd, writeEnd } of this.#spare.splice(0)) [readEnd, writeEnd].forEach((end) => closeSync(end))
  }

  async #makeBatch(): Promise<void> {
    const folder = mkdtempSync(join(tmpdir(), 'cordon-pipes-'))
    try {
      const paths = Array.from({ length: batchSize }, (_, index) => join(folder, String(index)))
      await promisify(execFile)('mkfifo', paths)
      for (const path of paths) {
        const readEnd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK)
        this.#spare.push({ readEnd, writeEnd: openSync(path, constants.O_WRONLY) })
      }
    } finally {
      rmSync(folder, { recursive: true, force: true })
    }
  }
}
