import { isUtf8 } from 'node:buffer'
import type { FsTarget } from '../../sdk/index.ts'
import { FsError } from './errors.ts'

/** As much as Git looks at to tell text from binary. */
const sniffedBytes = 8000

export function requireText(start: Buffer, { displayPath }: FsTarget): void {
  if (!start.subarray(0, sniffedBytes).includes(0)) return
  throw new FsError(
    'FS_NOT_TEXT',
    `${displayPath} has NUL bytes, so it is binary or UTF-16. Use read_image for a picture, ` +
      'or a shell command such as file, xxd or iconv.',
  )
}

/** What is not UTF-8 is shown as Latin-1, in which every byte is a character that an edit can name. */
export function decode(bytes: Buffer): string {
  return bytes.toString(isUtf8(bytes) ? 'utf8' : 'latin1')
}

export function withoutBom(bytes: Buffer): Buffer {
  return bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? bytes.subarray(3) : bytes
}
