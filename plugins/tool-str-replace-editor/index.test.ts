import { expect, test } from 'vitest'
import { startTools } from '../../tests/support/local-tools.ts'

async function start(files) {
  const tools = await startTools(files)
  return { ...tools, editor: (command, args) => tools.call('str_replace_editor', { command, path: 'f', ...args }) }
}

test('creates, edits and views a file', async () => {
  const { editor, text } = await start()
  await editor('create', { file_text: 'a\r\nb\r\n' })
  await editor('insert', { insert_line: 1, new_str: 'x\ny' })
  await editor('str_replace', { old_str: 'a\n' })
  expect(text('f')).toBe('x\r\ny\r\nb\r\n')
  expect(await editor('view', { view_range: [2, 2] })).toBe('2\ty')
  expect(await editor('view', { view_range: [2, -1] })).toBe('2\ty\n3\tb')
})

test.each([
  ['create', { file_text: 'x' }, 'already exists'],
  ['create', {}, 'needs file_text'],
  ['insert', { new_str: 'x' }, 'needs insert_line'],
  ['insert', { new_str: 'x', insert_line: -1 }, '0 or more'],
  ['view', { view_range: [2, 1] }, 'view_range must be'],
  ['str_replace', { old_str: 'a', path: 'missing' }, 'does not exist'],
])('%s with %j changes nothing and says why', async (command, args, why) => {
  const { editor, text } = await start({ f: 'a\n' })
  await expect(editor(command, args)).rejects.toThrow(why)
  expect(text('f')).toBe('a\n')
})

test('a long view says where to go on', async () => {
  const { editor } = await start({ f: 'line\n'.repeat(5000) })
  const [, last, next] = /(\d+)\tline\n\[.* of 5000\. Continue with view_range \[(\d+), -1\]/.exec(await editor('view'))
  expect(Number(next)).toBe(Number(last) + 1)
})

test('a folder is listed two levels deep', async () => {
  const { editor } = await start({ 'a/b/c': '', 'a/d': '', '.hidden': '', 'node_modules/x': '' })
  expect((await editor('view', { path: '.' })).split('\n').slice(1)).toEqual(['a/', 'a/b/', 'a/d'])
})
