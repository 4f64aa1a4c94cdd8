// Text that is not UTF-8 is taken as Windows-1252, in which every byte is a character that an edit can name. "Raw" text
// is a string with one character for each byte of a file.
import { isUtf8 } from 'node:buffer'
import type { FsTarget } from '../../sdk/index.ts'
import { FsError } from './errors.ts'

export type Encoding = 'utf8' | 'windows-1252'

/** As much as Git looks at to tell text from binary. */
const sniffedBytes = 8000
/** Bytes 0x80 to 0x9f. All others are as in Latin-1. */
const windowsExtras = '€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ'
const windowsExtra = new RegExp(`[${windowsExtras}]`, 'g')
const notWindows = new RegExp(`[^\\0-\\x7f\\xa0-\\xff${windowsExtras}]`, 'u')

export function requireText(start: Buffer, { displayPath }: FsTarget): void {
  if (/^(fffe|feff)/.test(start.toString('hex', 0, 2))) {
    throw new FsError('FS_NOT_TEXT', `${displayPath} is UTF-16. Read or convert it with iconv -f UTF-16 -t UTF-8.`)
  }
  if (!isBinary(start)) return
  throw new FsError(
    'FS_NOT_TEXT',
    `${displayPath} has NUL bytes, so it is binary or UTF-16. Use read_image for a picture, ` +
      'or a shell command such as file, xxd or iconv.',
  )
}

export function isBinary(start: Buffer): boolean {
  return start.subarray(0, sniffedBytes).includes(0)
}

export function decode(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString()
  return bytes.toString('latin1').replace(/[\x80-\x9f]/g, (byte) => windowsExtras[byte.charCodeAt(0) - 0x80]!)
}

/** The likeliest first. UTF-8 with a few stray bytes is still UTF-8. */
export function encodingsOf(bytes: Buffer, raw: string): [Encoding, ...Encoding[]] {
  if (isUtf8(bytes)) return ['utf8']
  const hasUtf8 = /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}/.test(raw)
  return hasUtf8 ? ['utf8', 'windows-1252'] : ['windows-1252']
}

export function fits(text: string, encoding: Encoding): boolean {
  return encoding === 'utf8' || !notWindows.test(text)
}

export function toRaw(text: string, encoding: Encoding, path: string): string {
  if (encoding === 'utf8') return toUtf8(text).toString('latin1')
  const misfit = notWindows.exec(text)?.[0]
  if (misfit === undefined)
    return text.replace(windowsExtra, (it) => String.fromCharCode(0x80 + windowsExtras.indexOf(it)))
  throw new FsError(
    'FS_NOT_TEXT',
    `${path} is not UTF-8, and Windows-1252 has no "${misfit}". Leave that out, or first convert the file with iconv.`,
  )
}

/** Node would write U+FFFD in place of half a surrogate pair. */
export function toUtf8(text: string): Buffer {
  if (text.isWellFormed()) return Buffer.from(text)
  throw new FsError(
    'FS_NOT_TEXT',
    'The text has half of a surrogate pair, which no file can hold. Nothing was changed.',
  )
}

export function withoutBom(bytes: Buffer): Buffer {
  return bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? bytes.subarray(3) : bytes
}

/** Puts the byte-order mark of `old`, if it has one, before `bytes`. */
export function withBomOf(old: Buffer, bytes: Buffer): Buffer {
  return withoutBom(old) === old ? bytes : Buffer.concat([old.subarray(0, 3), withoutBom(bytes)])
}
