import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { insertLines, replaceText } from './edit.ts'
import { decode, toRaw } from './text.ts'

const raw = (text) => Buffer.from(text, 'latin1')
const replace = (file, oldString, newString, replaceAll = false) =>
  replaceText(raw(file), { oldString, newString, replaceAll }, 'f').bytes.toString('latin1')

test('an edit does what a plain replacement does, whatever the line endings', () => {
  const text = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 30 })
  const flat = (it) => it.replaceAll('\r\n', '\n')
  fc.assert(
    fc.property(text('a', 'b', '\n', '\r\n'), fc.nat(10), fc.nat(4), text('a', 'c', '\n'), (file, at, size, next) => {
      const old = flat(file).slice(at, at + size + 1)
      fc.pre(old !== '' && old !== next)
      expect(flat(replace(file, old, next, true))).toBe(flat(file).replaceAll(old, next))
      const windows = flat(`${file}\n`).replaceAll('\n', '\r\n')
      expect(replace(windows, old, next, true)).not.toMatch(/(?<!\r)\n/)
    }),
    { numRuns: 500 },
  )
})

test('any bytes around an edit stay as they are', () => {
  const noise = fc.uint8Array().map((bytes) => Buffer.from(bytes).toString('latin1'))
  fc.assert(
    fc.property(noise, noise, (before, after) => {
      expect(replace(`${before}<the old text>${after}`, 'the old text', 'new')).toBe(`${before}<new>${after}`)
    }),
  )
})

test('every byte is shown as a character that names it again', () => {
  const all = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte))
  expect(raw(toRaw(decode(all), 'windows-1252', 'f'))).toEqual(all)
})

test.each([
  ['a\nb\na\n', 'a', /more than once \(lines 1, 3\)/],
  ['aaa', 'aa', /more than once/],
  ['x\n\tif (a)\n', '  if (a)', /line 2 differs from it only in .* space/],
  ['a\xc2\xa0b', 'a b', /line 1 differs/],
  ['a\rb\r', 'a\nb', /lone CR/],
  ['a', '', /is empty/],
  ['a', 'b', /Read that part/],
])('says why %j has no one place for %j', (file, old, why) => {
  expect(() => replace(file, old, 'new')).toThrow(why)
})

test('an edit that would grow a file past the limit is refused', () => {
  expect(() => replace('a'.repeat(100), 'a', 'b'.repeat(2 ** 20), true)).toThrow('past 64 MB')
})

test.each([
  ['a\nb\n', 1, 'a\nx\nb\n'],
  ['a\r\nb', 2, 'a\r\nb\r\nx'],
  ['\xef\xbb\xbfa\r\n', 0, '\xef\xbb\xbfx\r\na\r\n'],
  ['', 0, 'x\n'],
])('inserts into %j after line %i', (file, line, expected) => {
  expect(insertLines(raw(file), line, 'x\n', 'f').bytes.toString('latin1')).toBe(expected)
})

test('refuses to insert after a line that is not there', () => {
  expect(() => insertLines(raw('a\n'), 2, 'x', 'f')).toThrow('from 0 to 1')
})
