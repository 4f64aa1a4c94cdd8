// The model never sees a file's byte-order mark, line endings or encoding, so it cannot be left to repeat them.
import { isUtf8 } from 'node:buffer'
import { decode, encodingsOf, isBinary, toRaw, toUtf8, withBomOf, withoutBom } from './text.ts'

interface Line {
  text: string
  ending: string
}

/**
 * The bytes that replace `old` with `content`. A line that stays keeps its bytes; a new one takes the file's encoding
 * and its commonest ending. Content that has carriage returns of its own keeps its own endings.
 */
export function rewrite(old: Buffer, content: string, path: string): Buffer {
  if (isBinary(old)) return toUtf8(content)
  if (isUtf8(old) && !old.includes('\r')) return withBomOf(old, toUtf8(content))

  const raw = withoutBom(old).toString('latin1')
  const [encoding] = encodingsOf(old, old.toString('latin1'))
  const oldLines = linesOf(raw)
  const usual = usualEnding(raw, oldLines)
  // Reversed, so that `pop` takes equal lines in their order.
  const unused = Map.groupBy(oldLines.reverse(), ({ text }) => decode(Buffer.from(text, 'latin1')))
  const ownEndings = content.includes('\r\n')
  const lines = linesOf(content).map(({ text, ending }) => {
    const same = unused.get(text)?.pop()
    return (same?.text ?? toRaw(text, encoding, path)) + (ownEndings || !ending ? ending : same?.ending || usual)
  })
  return withBomOf(old, Buffer.from(lines.join(''), 'latin1'))
}

function linesOf(text: string): Line[] {
  return text.split(/(?<=\n)/).map((line) => {
    const ending = line.endsWith('\r\n') ? '\r\n' : line.endsWith('\n') ? '\n' : ''
    return { text: line.slice(0, line.length - ending.length), ending }
  })
}

function usualEnding(raw: string, lines: Line[]): string {
  if (raw.includes('\r') && !raw.includes('\n')) return '\r'
  const count = (wanted: string): number => lines.filter(({ ending }) => ending === wanted).length
  return count('\r\n') > count('\n') ? '\r\n' : '\n'
}
