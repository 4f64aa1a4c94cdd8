// In an isolate's libraries, `buffer` and `events` are the npm packages of those names.
import { Buffer, kMaxLength } from 'buffer'

// The package lacks the base64url encoding. Its base64 decoder reads both alphabets already.
const withBase64 = (args: unknown[]): unknown[] =>
  args.map((arg, index) => (index > 0 && arg === 'base64url' ? 'base64' : arg))
const { from, byteLength, isEncoding } = Buffer
const { toString, write } = Buffer.prototype as Buffer

Object.assign(Buffer, {
  from: (...args: unknown[]): unknown => Reflect.apply(from, Buffer, withBase64(args)),
  byteLength: (...args: unknown[]): unknown => Reflect.apply(byteLength, Buffer, withBase64(args)),
  isEncoding: (encoding: string) => encoding === 'base64url' || isEncoding(encoding),
})
Object.assign(Buffer.prototype, {
  write(...args: unknown[]): unknown {
    return Reflect.apply(write, this, withBase64(args))
  },
  toString(encoding?: BufferEncoding, start?: number, end?: number): string {
    if (encoding !== 'base64url') return toString.call(this, encoding, start, end)
    return toString.call(this, 'base64', start, end).replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', '')
  },
})

export { Buffer }
export default { Buffer, kMaxLength }
