import { randomUUID } from 'node:crypto'
import {
  closeSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  readdirSync,
  readSync,
  rmSync,
  writeFileSync,
  writeSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { beforeCut } from '../../sdk/cut-text.ts'
import { fixedLimits } from '../../sdk/limits.ts'

const maxFileBytes = fixedLimits.savedOutputBytes
const maxFiles = 16
const longestWord = 64 * 1024

/** A copy of a stream on disk, begun only once the stream is longer than what memory keeps. */
export class Spill {
  path: string | undefined
  #waiting: Buffer[] = []
  #bytes = 0
  #file: number | undefined
  #closed = false
  readonly #threshold: number
  readonly #maxBytes: number

  constructor(threshold: number, maxBytes: number) {
    this.#threshold = threshold
    this.#maxBytes = Math.min(maxBytes, maxFileBytes)
  }

  add(chunk: Buffer): void {
    if (this.#closed) return
    this.#waiting.push(chunk.subarray(0, Math.max(0, this.#maxBytes - this.#bytes)))
    this.#bytes += chunk.length
    if (this.#bytes <= this.#threshold) return
    const full = this.#bytes > this.#maxBytes
    try {
      this.#file ??= this.#open()
      for (const part of this.#waiting.splice(0)) writeFileSync(this.#file, part)
      if (full) this.#endAtLimit(this.#file)
    } catch {
      // A full disk costs the copy, not the command.
      this.path = undefined
      this.close()
    }
  }

  close(): void {
    if (!this.#closed && this.#file !== undefined) closeSync(this.#file)
    this.#closed = true
    this.#waiting = []
  }

  #endAtLimit(file: number): void {
    const last = Buffer.alloc(Math.min(this.#maxBytes, longestWord))
    const start = this.#maxBytes - last.length
    readSync(file, last, 0, last.length, start)
    const end = start + beforeCut(last.toString('latin1')).length
    ftruncateSync(file, end)
    writeSync(file, `\n[only the first ${end} bytes were saved]\n`, end)
    this.close()
  }

  #open(): number {
    const folder = join(tmpdir(), 'cordon-output')
    mkdirSync(folder, { recursive: true, mode: 0o700 })
    const oldestFirst = readdirSync(folder).sort()
    for (const name of oldestFirst.slice(0, 1 - maxFiles)) rmSync(join(folder, name), { force: true })
    this.path = join(folder, `${Date.now()}-${randomUUID().slice(0, 8)}.log`)
    return openSync(this.path, 'wx+', 0o600)
  }
}
