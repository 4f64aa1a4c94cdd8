import { describe, expect, test } from 'vitest'
import { startTools } from '../../tests/support/local-tools.ts'

const file_path = 'f'
const raw = (text) => Buffer.from(text, 'latin1')

/** Each form of a file whose second line is given, and that is otherwise "café" and "“end”". */
const forms = {
  LF: (middle) => Buffer.from(`café\n${middle}\n“end”\n`),
  CRLF: (middle) => Buffer.from(`café\n${middle}\n“end”\n`.replaceAll('\n', '\r\n')),
  'mixed endings': (middle) => Buffer.from(`café\r\n${middle}\n“end”\n`),
  'a byte-order mark': (middle) => Buffer.from(`\ufeffcafé\n${middle}\n“end”\n`),
  'no final newline': (middle) => Buffer.from(`café\n${middle}\n“end”`),
  'Windows-1252': (middle) => raw(`café\n${middle}\n\x93end\x94\n`.replaceAll('\n', '\r\n')),
  'UTF-8 with a stray byte': (middle) => Buffer.concat([raw('caf\xe9\n'), Buffer.from(`${middle}\n“end”\n`)]),
}

describe.each(Object.entries(forms))('a file with %s', (name, form) => {
  test('reads as the same text, and an edit changes only what it names', async () => {
    const { call, bytes } = await startTools({ f: form('old') })
    expect(await call('read', { file_path })).toBe('1\tcafé\n2\told\n3\t“end”')
    expect(await call('edit', { file_path, old_string: 'old\n“end', new_string: 'née\nnew\n“end' })).toMatch('line 2')
    expect(bytes('f')).toEqual(form('née\nnew'))
  })

  test('keeps its form when it is written whole', async () => {
    const { call, bytes } = await startTools({ f: form('old') })
    await call('read', { file_path })
    await call('write', { file_path, content: `café\nnée\nnew\n“end”${name === 'no final newline' ? '' : '\n'}` })
    expect(bytes('f')).toEqual(form('née\nnew'))
  })
})

test('content with its own carriage returns is written as given, and a file of lone CRs stays one', async () => {
  const { call, text } = await startTools({ f: 'a\r\nb\r\n', mac: 'a\rb\r' })
  await call('read', { file_path })
  await call('write', { file_path, content: 'a\r\nb\n' })
  expect(await call('read', { file_path: 'mac' })).toBe('1\ta\rb\r')
  await call('write', { file_path: 'mac', content: 'a\nc\n' })
  expect([text('f'), text('mac')]).toEqual(['a\r\nb\n', 'a\rc\r'])
})

test.each([
  ['UTF-16', Buffer.from('\ufeffab\n', 'utf16le'), 'is UTF-16'],
  ['UTF-16 without a NUL', Buffer.from('\ufeff日本', 'utf16le').swap16(), 'is UTF-16'],
  ['binary', raw('ab\0'), 'NUL bytes'],
])('%s is refused by name and left alone', async (_name, content, why) => {
  const { call, bytes } = await startTools({ f: content })
  await expect(call('read', { file_path })).rejects.toThrow(why)
  await expect(call('write', { file_path, content: 'x' })).rejects.toThrow('Read')
  const replace = { command: 'str_replace', path: 'f', old_str: 'a', new_str: 'x' }
  await expect(call('str_replace_editor', replace)).rejects.toThrow(why)
  expect(bytes('f')).toEqual(content)
})

test.each([
  [raw('caf\xe9'), '日', 'has no "日"'],
  [Buffer.from('café'), '\ud83d', 'surrogate'],
])('text that the file cannot hold is refused', async (content, added, why) => {
  const { call, bytes } = await startTools({ f: content })
  await call('read', { file_path })
  await expect(call('edit', { file_path, old_string: 'caf', new_string: added })).rejects.toThrow(why)
  await expect(call('write', { file_path, content: added })).rejects.toThrow(why)
  expect(bytes('f')).toEqual(content)
})

test('a file is changed only as it was last seen', async () => {
  const { ctx, call, put, text } = await startTools({ f: 'a a' })
  const observed = []
  ctx.on('fs/observed', (_target, _state, { name }) => void observed.push(name))
  const edit = (old_string, new_string) => call('edit', { file_path, old_string, new_string, replace_all: true })
  await expect(edit('a', 'b')).rejects.toMatchObject({ code: 'FS_NOT_OBSERVED' })
  await call('read', { file_path })
  expect(await edit('a', 'b')).toMatch('2 replacements')
  await edit('b', '$&')
  expect(text('f')).toBe('$& $&')
  put('f', 'changed by the user')
  await expect(call('write', { file_path, content: '' })).rejects.toMatchObject({ code: 'FS_STALE_VERSION' })
  expect([text('f'), observed]).toEqual(['changed by the user', ['read', 'edit', 'edit']])
})

test('write makes folders, and takes no folder for a file', async () => {
  const { call, text } = await startTools()
  expect(await call('write', { file_path: 'a/b/c', content: '' })).toMatch('Created')
  expect([text('a/b/c'), await call('read', { file_path: 'a/b/c' })]).toEqual(['', '[The file is empty.]'])
  for (const path of ['d/', 'a'])
    await expect(call('write', { file_path: path, content: '' })).rejects.toThrow('directory')
})

test('a large file is read in windows that join up', async () => {
  const lines = Array.from({ length: 9000 }, (_, index) => `${index} ${'日本'.repeat(15)}`)
  const { call } = await startTools({ f: lines.join('\r\n'), huge: 'x\n'.repeat(5e6), wide: '🙂'.repeat(1e5) })
  const seen = []
  for (let offset = 1; offset;) {
    const shown = await call('read', { file_path, offset })
    seen.push(...[...shown.matchAll(/^\d+\t(.*)/gm)].map((match) => match[1]))
    offset = Number(/of 9000\. Continue with offset=(\d+)/.exec(shown)?.[1])
  }
  expect(seen).toEqual(lines)
  await expect(call('read', { file_path, offset: 9001 })).rejects.toThrow('has 9000 lines')
  expect(await call('read', { file_path: 'huge', limit: 1 })).toMatch('Lines 1-1 of a large file')
  expect(await call('read', { file_path: 'wide' })).toBe(`1\t${'🙂'.repeat(1000)}... [line cut; it has 400000 bytes]`)
})

test('read_image goes by content, not by name', async () => {
  const png = raw('\x89PNG\r\n\x1a\n\0\0')
  const { blocks } = await startTools({ f: png, 'fake.png': 'text' })
  const [, { attachment }] = await blocks('read_image', { file_path })
  expect(attachment).toMatchObject({ mediaType: 'image/png', data: png.toString('base64') })
  await expect(blocks('read_image', { file_path: 'fake.png' })).rejects.toThrow('is not a PNG')
})

test('a very long line is cut in its own encoding', async () => {
  const { call } = await startTools({ latin1: raw('é'.repeat(9000)), utf8: `a${'語'.repeat(9000)}` })
  expect(await call('read', { file_path: 'latin1' })).toMatch(/^1\té{2000}\.\.\. \[line cut/)
  expect(await call('read', { file_path: 'utf8' })).toMatch(/^1\ta語{1999}\.\.\. \[line cut/)
})
