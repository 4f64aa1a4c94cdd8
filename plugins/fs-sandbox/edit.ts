// An edit changes the bytes that it names and no others. The file is never decoded: it is held as a string with one
// character for each byte, and the edit's text is encoded to match. CRLF and LF match each other.
import type { FsEdit } from '../../sdk/index.ts'
import { FsError, megabytes } from './errors.ts'
import { encodingsOf, fits, toRaw, withoutBom } from './text.ts'

export const maxEditBytes = 64 * 1024 * 1024

export interface Edited {
  bytes: Buffer
  count: number
  /** The line on which the first change starts. */
  line: number
}

export function replaceText(bytes: Buffer, edit: FsEdit, path: string): Edited {
  const [oldText, newText] = [toLf(edit.oldString), toLf(edit.newString)]
  if (oldText === '') throw new FsError('FS_EDIT_NOT_FOUND', 'The text to replace is empty. Quote some of the file.')
  if (oldText === newText)
    throw new FsError('FS_EDIT_NOT_FOUND', 'The old and new text are the same, and an edit keeps line endings.')
  const raw = bytes.toString('latin1')
  const flat = toLf(raw)
  const encoding = encodingsOf(bytes, raw).find((it) => fits(oldText, it) && flat.includes(toRaw(oldText, it, path)))
  if (encoding === undefined) throw notFound(flat, oldText, path)
  const [needle, replacement] = [toRaw(oldText, encoding, path), toRaw(newText, encoding, path)]
  const first = flat.indexOf(needle)
  if (!edit.replaceAll && flat.includes(needle, first + 1)) throw ambiguous(flat, needle, path)

  // Lines quoted only for context keep their own endings.
  const { before, after } = sharedEnds(needle, replacement)
  const added = replacement.slice(before, replacement.length - after)
  const cursor = new Cursor(raw)
  const result = new Output(path)
  let count = 0
  let copied = 0
  for (let at = first; at >= 0; at = flat.indexOf(needle, at + needle.length), count++) {
    const start = cursor.seek(at + before)
    result.add(raw.slice(copied, start) + added.replaceAll('\n', cursor.ending))
    copied = cursor.seek(at + needle.length - after)
  }
  result.add(raw.slice(copied))
  return { bytes: result.bytes(), count, line: lineAt(flat, first + before) }
}

/** Adds whole lines after `afterLine`. A file without a final newline stays without one. */
export function insertLines(bytes: Buffer, afterLine: number, text: string, path: string): Edited {
  const raw = bytes.toString('latin1')
  let at = bytes.length - withoutBom(bytes).length
  for (let line = 0; line < afterLine; line++) {
    if (at === raw.length) {
      throw new FsError('FS_EDIT_NOT_FOUND', `${path} has ${line} lines, so insert after a line from 0 to ${line}.`)
    }
    at = raw.indexOf('\n', at) + 1 || raw.length
  }
  const neighbour = afterLine === 0 ? raw.indexOf('\n') : raw.lastIndexOf('\n', at - 1)
  const ending = raw[neighbour - 1] === '\r' ? '\r\n' : '\n'
  const lines = toRaw(toLf(text), encodingsOf(bytes, raw)[0], path).replace(/\n$/, '').replaceAll('\n', ending)
  const added = afterLine > 0 && raw[at - 1] !== '\n' ? ending + lines : lines + ending
  return { bytes: Buffer.from(raw.slice(0, at) + added + raw.slice(at), 'latin1'), count: 1, line: afterLine + 1 }
}

/** Walks forwards through a file, turning offsets in its LF form into real ones. */
class Cursor {
  #carriageReturns = 0
  #previous = -1
  #next: number
  readonly #raw: string

  constructor(raw: string) {
    this.#raw = raw
    this.#next = raw.indexOf('\n')
  }

  /** The ending of the current line, or of the one before if it has none. */
  get ending(): string {
    return this.#endsInCrLf(this.#next < 0 ? this.#previous : this.#next) ? '\r\n' : '\n'
  }

  seek(flatOffset: number): number {
    while (this.#next >= 0) {
      const extra = this.#endsInCrLf(this.#next) ? 1 : 0
      if (this.#next - extra - this.#carriageReturns >= flatOffset) break
      this.#carriageReturns += extra
      this.#previous = this.#next
      this.#next = this.#raw.indexOf('\n', this.#next + 1)
    }
    return flatOffset + this.#carriageReturns
  }

  #endsInCrLf(newline: number): boolean {
    return this.#raw[newline - 1] === '\r'
  }
}

/** Gathers a result without keeping a string for each of what may be millions of replacements. */
class Output {
  readonly #chunks: Buffer[] = []
  #pending = ''
  #length = 0
  readonly #path: string

  constructor(path: string) {
    this.#path = path
  }

  add(raw: string): void {
    this.#length += raw.length
    if (this.#length > maxEditBytes) {
      throw new FsError('FS_TOO_LARGE', `This edit would take ${this.#path} past ${megabytes(maxEditBytes)}.`)
    }
    this.#pending += raw
    if (this.#pending.length < 65_536) return
    this.#chunks.push(Buffer.from(this.#pending, 'latin1'))
    this.#pending = ''
  }

  bytes(): Buffer {
    return Buffer.concat([...this.#chunks, Buffer.from(this.#pending, 'latin1')])
  }
}

function toLf(text: string): string {
  return text.replaceAll('\r\n', '\n')
}

function sharedEnds(a: string, b: string): { before: number; after: number } {
  const shorter = Math.min(a.length, b.length)
  let before = 0
  let after = 0
  while (before < shorter && a[before] === b[before]) before++
  while (before + after < shorter && a.at(-1 - after) === b.at(-1 - after)) after++
  return { before, after }
}

function lineAt(text: string, offset: number): number {
  let line = 1
  for (let at = text.indexOf('\n'); at >= 0 && at < offset; at = text.indexOf('\n', at + 1)) line++
  return line
}

function notFound(flat: string, oldText: string, path: string): FsError {
  const squeeze = (text: string): string => text.replace(/[ \t]+|\xc2?\xa0/g, '')
  const squeezed = squeeze(flat)
  const wanted = squeeze(toRaw(oldText, 'utf8', path))
  const near = wanted.trim() === '' ? -1 : squeezed.indexOf(wanted)
  let hint = 'Read that part of the file again and copy it exactly, without the line numbers.'
  if (near >= 0)
    hint = `The text at line ${lineAt(squeezed, near)} differs from it only in its kind or amount of space.`
  else if (flat.includes('\r') && !flat.includes('\n')) hint = 'Its lines end in a lone CR, so edit one line at a time.'
  return new FsError('FS_EDIT_NOT_FOUND', `The text to replace is not in ${path}. ${hint}`)
}

function ambiguous(flat: string, needle: string, path: string): FsError {
  const lines: number[] = []
  let at = flat.indexOf(needle)
  for (; at >= 0 && lines.length < 5; at = flat.indexOf(needle, at + 1)) lines.push(lineAt(flat, at))
  return new FsError(
    'FS_AMBIGUOUS_EDIT',
    `The text to replace is in ${path} more than once (lines ${lines.join(', ')}${at >= 0 ? ' and more' : ''}). ` +
      'Quote more of the lines around it, so that it matches one place.',
  )
}
