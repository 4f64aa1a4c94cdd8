import { execFileSync } from 'node:child_process'
import { chmodSync, lstatSync, readdirSync, statSync, symlinkSync } from 'node:fs'
import { expect, test } from 'vitest'
import { startTools } from '../../tests/support/local-tools.ts'

const failure = (code) => expect.objectContaining({ name: 'FsError', code })

test('a write follows a link, keeps the mode and leaves no draft', async () => {
  const { ctx, text } = await startTools({ 'run.sh': 'old' })
  chmodSync('run.sh', 0o750)
  symlinkSync('run.sh', 'link')
  symlinkSync('later/new', 'dangling')
  expect(await ctx.fs.writeText('link', 'new')).toMatchObject({ operation: 'update', before: 'old', after: 'new' })
  await ctx.fs.writeText('dangling', 'made')
  expect([text('run.sh'), text('later/new'), statSync('run.sh').mode & 0o777]).toEqual(['new', 'made', 0o750])
  expect(lstatSync('link').isSymbolicLink()).toBe(true)
  expect(readdirSync('.').sort()).toEqual(['dangling', 'later', 'link', 'run.sh'])
})

test('a write can be made to depend on the version', async () => {
  const { ctx, text } = await startTools({ f: 'one' })
  const { version } = await ctx.fs.stat('f')
  await ctx.fs.writeText('f', 'two', { kind: 'replaceIfVersion', version })
  const edit = { oldString: 'two', newString: 'x' }
  await expect(ctx.fs.editText('f', edit, { version })).rejects.toEqual(failure('FS_STALE_VERSION'))
  await expect(ctx.fs.writeText('f', 'x', { kind: 'createIfAbsent' })).rejects.toEqual(failure('FS_NOT_OBSERVED'))
  expect(text('f')).toBe('two')
})

test('readText and writeText give the same bytes back, or refuse', async () => {
  const { ctx, text } = await startTools({ marked: '\ufeffé\r\n', legacy: Buffer.from([0xe9]) })
  await ctx.fs.writeText('marked', await ctx.fs.readText('marked'))
  expect(text('marked')).toBe('\ufeffé\r\n')
  await expect(ctx.fs.readText('legacy')).rejects.toEqual(failure('FS_NOT_TEXT'))
})

test("a caller's sandboxPolicy narrows where it may write", async () => {
  const { ctx, text } = await startTools({ 'in/f': '' })
  symlinkSync('..', 'in/up')
  const write = (path, policy) => ctx.fs.writeText(path, 'x', undefined, undefined, policy)
  const within = { mode: 'workspace-write', workspaceRoot: 'in' }
  await expect(write('in/f', { mode: 'read-only' })).rejects.toEqual(failure('FS_SANDBOX_DENIED'))
  await expect(write('in/up/f', within)).rejects.toEqual(failure('FS_SANDBOX_DENIED'))
  await write('in/f', within)
  expect(text('in/f')).toBe('x')
})

test('each kind of unusable path has its code, and a pipe does not block', async () => {
  const { ctx } = await startTools({ f: 'text' })
  execFileSync('mkfifo', ['pipe'])
  symlinkSync('loop', 'loop')
  const codes = {
    missing: 'FS_NOT_FOUND',
    '': 'FS_NOT_FOUND',
    'a\0b': 'FS_NOT_FOUND',
    'f/below': 'FS_NOT_DIRECTORY',
    '.': 'FS_NOT_REGULAR_FILE',
    pipe: 'FS_NOT_REGULAR_FILE',
    loop: 'FS_IO_ERROR',
    ['n'.repeat(300)]: 'FS_IO_ERROR',
  }
  for (const [path, code] of Object.entries(codes)) await expect(ctx.fs.readText(path)).rejects.toEqual(failure(code))
  await expect(ctx.fs.writeText('f/below', '')).rejects.toEqual(failure('FS_NOT_DIRECTORY'))
  await expect(ctx.fs.readBytes('f', undefined, 3)).rejects.toEqual(failure('FS_TOO_LARGE'))
  await expect(ctx.fs.readText('f', AbortSignal.abort())).rejects.toEqual(failure('FS_ABORTED'))
  expect((await ctx.fs.listDir('.')).map(({ type }) => type)).toEqual(['file', 'other', 'other'])
})

test('targets convert to paths and URLs in the cell', async () => {
  const { ctx, workspace } = await startTools()
  const [folder, file, sibling] = await Promise.all(['a', 'a/b #.txt', 'ab'].map((path) => ctx.fs.resolve(path)))
  expect(ctx.fs.processPath(file)).toBe(`${workspace}/a/b #.txt`)
  expect(ctx.fs.fileUrl(file)).toBe(`file://${workspace}/a/b%20%23.txt`)
  expect([ctx.fs.contains(folder, file), ctx.fs.contains(folder, sibling)]).toEqual([true, false])
})
