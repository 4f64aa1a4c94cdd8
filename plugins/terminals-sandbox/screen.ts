// What a person would see in a terminal, as lines of plain text.
import xterm from '@xterm/headless'
import { endOf } from '../../sdk/cut-text.ts'
import type { TerminalPage, TerminalRange } from '../../sdk/index.ts'

export const size = { cols: 160, rows: 40 }
const scrollback = 5_000
const defaultLines = 500
const maxChars = 30_000

export interface Bookmark {
  /** The lines that have been added or redrawn since. It can be asked once. */
  news(): TerminalPage
}

export class Screen {
  readonly #emulator = new xterm.Terminal({ ...size, scrollback, allowProposedApi: true, logLevel: 'off' })

  /** `answer` takes the replies to a program's questions, such as where the cursor is. */
  constructor(answer: (data: string) => void) {
    this.#emulator.onData(answer)
  }

  draw(data: string): Promise<void> {
    return new Promise((resolve) => this.#emulator.write(data, resolve))
  }

  page({ offset = 0, count }: TerminalRange): TerminalPage {
    return pageOf(this.#linesFrom(0), offset, count || defaultLines)
  }

  bookmark(): Bookmark {
    const { buffer } = this.#emulator
    const { baseY, cursorY } = buffer.normal
    const above = Array.from({ length: cursorY }, (_, row) => buffer.normal.getLine(baseY + row)?.translateToString())
    // A marker follows its line as older ones are dropped.
    const marker = buffer.active.type === 'normal' ? this.#emulator.registerMarker() : undefined
    const firstNewRow = (): number => {
      if (buffer.active.type === 'alternate') return 0
      if (!marker) return baseY + cursorY
      if (marker.isDisposed) return 0
      const top = marker.line - cursorY
      const redrawn = above.findIndex((text, row) => buffer.normal.getLine(top + row)?.translateToString() !== text)
      return redrawn < 0 ? marker.line : Math.max(0, top + redrawn)
    }
    return {
      news: () => {
        const lines = this.#linesFrom(firstNewRow())
        marker?.dispose()
        return pageOf(lines, 0, defaultLines)
      },
    }
  }

  dispose(): void {
    this.#emulator.dispose()
  }

  /** Rows that the terminal wrapped are joined again. */
  #linesFrom(firstRow: number): string[] {
    const { active } = this.#emulator.buffer
    const lines: string[] = []
    for (let row = firstRow; row < active.length; row++) {
      const line = active.getLine(row)!
      const continued = line.isWrapped && active.type === 'normal' ? (lines.pop() ?? '') : ''
      lines.push(continued + line.translateToString(true))
    }
    const trimmed = lines.map((line) => line.trimEnd())
    return trimmed.slice(0, trimmed.findLastIndex(Boolean) + 1)
  }
}

function pageOf(lines: string[], offset: number, count: number): TerminalPage {
  const end = Math.max(0, lines.length - offset)
  let start = end
  for (let chars = 0; start > 0 && end - start < count; start--) {
    chars += lines[start - 1]!.length + 1
    if (chars > maxChars && start < end) break
  }
  const text = lines.slice(start, end).join('\n')
  return {
    text: endOf(text, maxChars).toWellFormed(),
    totalLines: lines.length,
    lineBegin: lines.length - end,
    lineEnd: lines.length - start,
    truncated: start > 0 || text.length > maxChars,
  }
}
