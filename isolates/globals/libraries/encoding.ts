import { native } from '../bridge.ts'
import { joinBytes } from '../bytes.ts'
import type { ByteSource } from '../bytes.ts'

const isContinuation = (byte: number): boolean => (byte & 0xc0) === 0x80

/** Where the last character starts if it is cut short, and otherwise the end. */
function endOfWholeUtf8(bytes: Uint8Array): number {
  for (let back = 1; back <= Math.min(3, bytes.length); back++) {
    const byte = bytes[bytes.length - back]!
    if (isContinuation(byte)) continue
    const length = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1
    return length > back ? bytes.length - back : bytes.length
  }
  return bytes.length
}

export class TextEncoder {
  readonly encoding = 'utf-8'

  encode(text: unknown = ''): Uint8Array {
    return native('encodeText', String(text))
  }

  encodeInto(text: string, target: Uint8Array): { read: number; written: number } {
    const fitting = this.encode(text.slice(0, target.length)).subarray(0, target.length)
    const whole = fitting.slice(0, endOfWholeUtf8(fitting))
    target.set(whole)
    return { read: native('decodeText', whole, 'utf-8', false, true).length, written: whole.length }
  }
}

/** A UTF-8 stream is decoded as it comes. A stream in any other encoding is held back until its last call. */
export class TextDecoder {
  readonly encoding: string
  readonly fatal: boolean
  readonly ignoreBOM: boolean
  #held: Uint8Array[] = []
  #midStream = false

  constructor(label = 'utf-8', options?: { fatal?: boolean; ignoreBOM?: boolean }) {
    this.encoding = native('encodingOf', label)
    this.fatal = Boolean(options?.fatal)
    this.ignoreBOM = Boolean(options?.ignoreBOM)
  }

  decode(input: ByteSource = new Uint8Array(), options?: { stream?: boolean }): string {
    const stream = Boolean(options?.stream)
    if (stream && this.encoding !== 'utf-8') {
      this.#held.push(joinBytes([input]))
      return ''
    }
    const bytes = joinBytes([...this.#held, input])
    const end = stream ? endOfWholeUtf8(bytes) : bytes.length
    const keepBOM = this.ignoreBOM || this.#midStream
    this.#held = [bytes.slice(end)]
    this.#midStream = stream && (this.#midStream || end > 0)
    return native('decodeText', bytes.subarray(0, end), this.encoding, this.fatal, keepBOM)
  }
}

function invalidCharacter(): never {
  throw new DOMException('Invalid character', 'InvalidCharacterError')
}

export const atob = (text: unknown): string => native('atob', String(text)) ?? invalidCharacter()
export const btoa = (text: unknown): string => native('btoa', String(text)) ?? invalidCharacter()
