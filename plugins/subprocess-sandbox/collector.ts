import { StringDecoder } from 'node:string_decoder'
import { afterCut, beforeCut } from '../../sdk/cut-text.ts'
import type { Collect, CollectedOutput } from '../../sdk/index.ts'
import { Spill } from './spill.ts'

/** Two streams of this size fit in one frame of the wire, however their text is escaped. */
const maxKeptBytes = 2 * 1024 * 1024

/** Keeps the start and the end of what a stream has printed since the last `take`, in bounded memory. */
export class Collector {
  #head: Buffer[] = []
  #tail: Buffer[] = []
  #tailBytes = 0
  #bytes = 0
  #closed = false
  readonly #decoder = new StringDecoder('utf8')
  readonly #headLimit: number
  readonly #tailLimit: number
  readonly #spill: Spill | undefined

  constructor({ maxBytes, spill }: Collect) {
    const kept = Math.min(maxBytes, maxKeptBytes)
    this.#headLimit = Math.floor(kept / 3)
    this.#tailLimit = kept - this.#headLimit
    this.#spill = spill && new Spill(kept, spill.maxBytes)
  }

  get hasNews(): boolean {
    return this.#bytes > 0
  }

  add(chunk: Buffer): void {
    this.#spill?.add(chunk)
    const room = Math.max(0, this.#headLimit - this.#bytes)
    this.#bytes += chunk.length
    if (room > 0) this.#head.push(chunk.subarray(0, room))
    if (room >= chunk.length) return
    this.#tail.push(chunk.subarray(room))
    this.#tailBytes += chunk.length - room
    if (this.#tailBytes > 2 * this.#tailLimit) {
      this.#tail = [this.#lastBytes()]
      this.#tailBytes = this.#tailLimit
    }
  }

  take(): CollectedOutput {
    const omitted = this.#bytes - this.#headLimit - this.#tailLimit
    let tail = this.#lastBytes()
    const start = this.#decoder.write(Buffer.concat(this.#head))
    if (omitted > 0) {
      // Drop the pieces of a character on either side of the cut.
      this.#decoder.end()
      for (let skipped = 0; skipped < 3 && (tail[0] ?? 0) >> 6 === 0b10; skipped++) tail = tail.subarray(1)
    }
    const end = this.#closed ? this.#decoder.end(tail) : this.#decoder.write(tail)
    const text = omitted > 0 ? aroundCut(start, omitted, end) : start + end
    this.#head = []
    this.#tail = []
    this.#bytes = this.#tailBytes = 0
    const spillPath = this.#spill?.path
    return { text, truncated: omitted > 0, ...(spillPath && { spillPath }) }
  }

  close(): void {
    this.#closed = true
    this.#spill?.close()
  }

  #lastBytes(): Buffer {
    const last = this.#tail.at(-1)
    const bytes = last && last.length >= this.#tailLimit ? last : Buffer.concat(this.#tail)
    return bytes.subarray(Math.max(0, bytes.length - this.#tailLimit))
  }
}

function aroundCut(start: string, omitted: number, end: string): string {
  const [before, after] = [beforeCut(start), afterCut(end)]
  const leftOut = omitted + start.length - before.length + end.length - after.length
  return `${before}\n[... ${leftOut} bytes left out ...]\n${after}`
}
