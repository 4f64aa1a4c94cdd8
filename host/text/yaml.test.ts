import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { parseYaml, readYaml, yamlLimits } from './yaml.ts'

const clean = 'rules:\n  - allow: [read]\n    note: |\n      one\n      two\n'

test.each([
  ['a byte order mark', `\uFEFF${clean}`],
  ['CRLF', clean.replaceAll('\n', '\r\n')],
  ['document markers', `---\n${clean}---\n`],
])('a file with %s means the same as a clean one', (_, text) => {
  expect(parseYaml(text, 'f.yml').value).toEqual({ rules: [{ allow: ['read'], note: 'one\ntwo\n' }] })
})

test.each(['', '\n', '# only a comment\r\n', '\uFEFF'])('%j has no value', (text) => {
  expect(parseYaml(text, 'f.yml').value).toBeUndefined()
})

test('a position points at the key, or at its closest ancestor', () => {
  const yaml = parseYaml(`\uFEFF${clean}`, 'f.yml')
  expect(yaml.position(['rules'])).toBe('f.yml:1:1')
  expect(yaml.position(['rules', 0, 'note'])).toBe('f.yml:3:5')
  expect(yaml.error(['rules', 0, 'absent', 3], 'Bad.')).toMatchObject({ message: 'f.yml:2:5: Bad.', exitCode: 2 })
})

test('aliases and merge keys expand', () => {
  expect(parseYaml('a: &x {b: 1}\nc: {<<: *x, d: 2}', 'f.yml').value).toEqual({ a: { b: 1 }, c: { b: 1, d: 2 } })
})

const multiplying = Array.from({ length: 9 }, (_, i) => `l${i + 1}: &l${i + 1} [${`*l${i},`.repeat(9)}]`).join('\n')

test.each([
  ['bad indentation', 'a:\n  b: 1\n c: 2', /^f\.yml:3:\d+: Invalid YAML/],
  ['a tab', 'a:\n\tb: 1', /^f\.yml:2:1: .*Use spaces/],
  ['a non-breaking space', '- id:\u00a0a\n  b: 1', /Line 1 has a non-breaking space/],
  ['a Markdown fence', '```yaml\n- a: 1\n```', /Line 1 is a Markdown fence/],
  ['a stray bracket', '}\n'.repeat(400_000), /^f\.yml:1:1: Invalid YAML/],
  ['a repeated key', 'a: 1\na: 2', /^f\.yml:2:1: The key "a" appears twice/],
  ['an unknown tag', 'a: !!js 1', /^f\.yml:1:4: .*Unresolved tag/],
  ['a second document', 'a: 1\n---\nb: 2', /^f\.yml:2:1: A second YAML document/],
  ['a collection as a key', 'a: {{name}}', /^f\.yml:1:5: A key must be plain text/],
  ['an alias inside its own anchor', '&a [*a]', /^f\.yml:1:5: The alias \*a/],
  ['a merge of a scalar', '<<: 1', /^f\.yml:1:1: "<<" takes a mapping/],
  ['deep nesting', '['.repeat(500_000), /nested more than 64/],
  ['too many aliases', `- &a 1\n${'- *a\n'.repeat(101)}`, /^f\.yml:102:3: More than 100 aliases/],
  ['aliases that multiply', `l0: &l0 [1]\n${multiplying}`, /expands to more than/],
  ['too much text', '#'.repeat(yamlLimits.bytes + 1), /larger than the limit of 1 MiB/],
])('%s is refused', (_, text, message) => {
  expect(() => parseYaml(text, 'f.yml')).toThrow(message)
})

test('a file that is missing, a folder or not UTF-8 is named with the remedy', () => {
  const folder = mkdtempSync(join(tmpdir(), 'cordon-yaml-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const file = join(folder, 'f.yml')
  expect(() => readYaml(file)).toThrow(`${file} does not exist`)
  expect(() => readYaml(folder)).toThrow('is not a regular file')
  writeFileSync(file, '\uFEFFa: é', 'utf16le')
  expect(() => readYaml(file)).toThrow('Save it as UTF-8')
  writeFileSync(file, '\uFEFFa: é')
  expect(readYaml(file).value).toEqual({ a: 'é' })
})
