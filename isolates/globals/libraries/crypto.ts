import { fixedLimits } from '../../../sdk/limits.ts'
import { native } from '../bridge.ts'
import { joinBytes, viewOf } from '../bytes.ts'
import type { ByteSource } from '../bytes.ts'

const randomBytesPerCall = fixedLimits.native.randomBytes

function bytesOf(data: string | ByteSource, encoding?: BufferEncoding): Uint8Array {
  return joinBytes([typeof data === 'string' ? Buffer.from(data, encoding) : data])
}

/** The runner keeps no state for a cell, so the input is gathered here and hashed in one call. */
class Hash {
  readonly #chunks: Uint8Array[] = []
  readonly #compute: (data: Uint8Array) => Uint8Array

  constructor(compute: (data: Uint8Array) => Uint8Array) {
    this.#compute = compute
  }

  update(data: string | ByteSource, encoding?: BufferEncoding): this {
    this.#chunks.push(bytesOf(data, encoding))
    return this
  }

  copy(): Hash {
    return new Hash(this.#compute).update(joinBytes(this.#chunks))
  }

  digest(encoding?: BufferEncoding | 'buffer'): Buffer | string {
    const digest = Buffer.from(this.#compute(joinBytes(this.#chunks)))
    return encoding && encoding !== 'buffer' ? digest.toString(encoding) : digest
  }
}

function createHash(algorithm: string): Hash {
  return new Hash((data) => native('hash', algorithm, data))
}

function createHmac(algorithm: string, key: string | ByteSource): Hash {
  const keyBytes = bytesOf(key)
  return new Hash((data) => native('hmac', algorithm, keyBytes, data))
}

export function getRandomValues<View extends ArrayBufferView>(array: View): View {
  const bytes = viewOf(array)
  for (let offset = 0; offset < bytes.length; offset += randomBytesPerCall) {
    bytes.set(native('randomBytes', Math.min(randomBytesPerCall, bytes.length - offset)), offset)
  }
  return array
}

function randomBytes(length: number, callback?: (error: null, bytes: Buffer) => void): Buffer | void {
  const bytes = getRandomValues(Buffer.alloc(length))
  return callback ? queueMicrotask(() => callback(null, bytes)) : bytes
}

export default {
  createHash,
  createHmac,
  hash: (algorithm: string, data: string | ByteSource, encoding: BufferEncoding | 'buffer' = 'hex') =>
    createHash(algorithm).update(data).digest(encoding),
  getRandomValues,
  randomBytes,
  randomUUID: () => native('randomUUID'),
}
