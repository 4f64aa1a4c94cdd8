import { closeSync, readSync } from 'node:fs'
import { setImmediate as breathe } from 'node:timers/promises'
import { beforeCut } from '../../sdk/cut-text.ts'
import type { FsTarget, FsView, FsWindow } from '../../sdk/index.ts'
import { openRegular } from './files.ts'
import { versionOf } from './targets.ts'
import { decode, requireText, withoutBom } from './text.ts'

const chunkBytes = 256 * 1024
/** A larger file is not read past the window just to count its lines. */
const countedBytes = 8 * 1024 * 1024
const newline = 0x0a
const carriageReturn = 0x0d

/** Reads some lines of a file of any size, holding only one chunk and the lines themselves. */
export async function readWindow(target: FsTarget, window: FsWindow, signal?: AbortSignal): Promise<FsView> {
  const { file, stats } = openRegular(target)
  const picker = new LinePicker(window)
  const chunk = Buffer.allocUnsafe(chunkBytes)
  const seen = { target, version: versionOf(stats), lines: picker.lines }
  try {
    for (let first = true, length; (length = readSync(file, chunk)) > 0; first = false) {
      const bytes = chunk.subarray(0, length)
      if (first) requireText(bytes, target)
      picker.add(first ? withoutBom(bytes) : bytes)
      if (picker.more && stats.size > countedBytes) return { ...seen, more: true }
      if (length === chunkBytes) await breathe(undefined, { signal })
    }
    const totalLines = picker.finish()
    return { ...seen, more: picker.more, totalLines }
  } finally {
    closeSync(file)
  }
}

/** A line cut in the middle of a character has to stay UTF-8. */
function withoutLastCharacter(bytes: Buffer): Buffer {
  let last = bytes.length - 1
  while (last > bytes.length - 4 && bytes[last]! >> 6 === 0b10) last--
  return bytes.subarray(0, last)
}

class LinePicker {
  readonly lines: string[] = []
  /** Whether a line was found that the window had no room for. */
  more = false
  #number = 1
  #chars = 0
  #parts: Buffer[] = []
  #lineBytes = 0
  readonly #window: FsWindow

  constructor(window: FsWindow) {
    this.#window = window
  }

  add(bytes: Buffer): void {
    for (let start = 0; start < bytes.length;) {
      const found = bytes.indexOf(newline, start)
      const end = found < 0 ? bytes.length : found
      this.more ||= this.lines.length === this.#window.limit
      // Four bytes for each character is enough in any script.
      const room = this.#wanted ? 4 * (this.#window.maxLineChars + 1) - this.#lineBytes : 0
      if (room > 0) this.#parts.push(Buffer.from(bytes.subarray(start, Math.min(end, start + room))))
      this.#lineBytes += end - start
      if (found >= 0) this.#endLine(true)
      start = end + 1
    }
  }

  /** Returns the number of lines. */
  finish(): number {
    if (this.#lineBytes > 0) this.#endLine(false)
    return this.#number - 1
  }

  get #wanted(): boolean {
    return !this.more && this.#number >= this.#window.offset
  }

  #endLine(atNewline: boolean): void {
    if (this.#wanted) {
      const line = this.#lineText(atNewline)
      this.#chars += line.length + 1
      this.more = this.#chars > this.#window.maxChars && this.lines.length > 0
      if (!this.more) this.lines.push(line)
      this.#parts = []
    }
    this.#number++
    this.#lineBytes = 0
  }

  #lineText(atNewline: boolean): string {
    const bytes = Buffer.concat(this.#parts)
    const { maxLineChars } = this.#window
    const cut = bytes.length < this.#lineBytes
    const endsInCrLf = atNewline && bytes.at(-1) === carriageReturn
    const text = decode(cut ? withoutLastCharacter(bytes) : endsInCrLf ? bytes.subarray(0, -1) : bytes)
    if (text.length <= maxLineChars) return text
    return `${beforeCut(text.slice(0, maxLineChars)).toWellFormed()}... [line cut; it has ${this.#lineBytes} bytes]`
  }
}
