import { expect, test } from 'vitest'
import { callNative, nativeLimits } from './natives.ts'

test.each(['constructor', '__proto__', 'toString', 'readFile', 7])('%s is not a native function', (name) => {
  expect(() => callNative(name, [])).toThrow('No such native function')
})

test.each([
  ['randomBytes', nativeLimits.randomBytes, (size) => [size]],
  ['parseQuery', nativeLimits.urlLength, (size) => ['a'.repeat(size)]],
  ['hash', nativeLimits.dataLength, (size) => ['sha1', new Uint8Array(size)]],
])('%s works up to its limit and no further', (name, limit, argsOfSize) => {
  expect(callNative(name, argsOfSize(limit))).not.toHaveLength(0)
  expect(() => callNative(name, argsOfSize(limit + 1))).toThrow(RangeError)
})

test('arguments of the wrong type are refused', () => {
  expect(() => callNative('toBase64', [{ length: 2 ** 30 }])).toThrow(TypeError)
  expect(() => callNative('changeUrl', ['http://a.test', '__proto__', 'x'])).toThrow(TypeError)
  expect(() => callNative('now', 'text')).toThrow(TypeError)
})

test("a result shares no memory with the runner, and does not reveal the runner's folder", () => {
  for (const bytes of [callNative('encodeText', ['é']), callNative('hash', ['md5', new Uint8Array()])]) {
    expect(bytes.buffer.byteLength).toBe(bytes.length)
  }
  expect(callNative('pathToFileUrl', ['a'])).toBe('file:///a')
})
