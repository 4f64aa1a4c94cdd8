import { utimesSync } from 'node:fs'
import { expect, test, vi } from 'vitest'
import { startTools } from '../../tests/support/local-tools.ts'

const project = {
  '.gitignore': 'built\n*.log\n',
  '.git/config': 'needle',
  '.github/ci.yml': 'needle\r\n',
  'app/(admin)/[id]/page.tsx': '',
  'built/out.ts': 'needle',
  'debug.log': 'needle',
  'src/a.ts': 'one\n-needle: é\n',
  'src/deep/b c.ts': Buffer.from('needle caf\xe9', 'latin1'),
  'src/image.bin': 'needle\0',
}

test.each([
  ['*.ts', ['src/a.ts', 'src/deep/b c.ts']],
  ['src/*.ts', ['src/a.ts']],
  ['./src/**/*.{ts,bin}', ['src/a.ts', 'src/deep/b c.ts', 'src/image.bin']],
  ['**/*.@(yml|log)', ['.github/ci.yml']],
  ['built/*', ['built/out.ts']],
  ['app/(admin)/[id]/*', ['app/(admin)/[id]/page.tsx']],
  ['nowhere/*', [expect.stringMatching('No files match')]],
])('glob %s', async (pattern, paths) => {
  const { call } = await startTools(project)
  expect((await call('glob', { pattern })).split('\n').sort()).toEqual(paths)
})

test('glob lists the newest first, and both tools say when there is more', async () => {
  const { call } = await startTools(Object.fromEntries(Array.from({ length: 201 }, (_, index) => [`f${index}`, 'x'])))
  utimesSync('f77', 4e9, 4e9)
  expect(await call('glob', { pattern: '*' })).toMatch(/^f77\n.*More than these 200 files/s)
  expect(await call('grep', { pattern: 'x' })).toMatch('More than these 200 lines')
})

test('grep skips ignored and binary files unless they are named', async () => {
  const { call } = await startTools(project)
  const all = ['.github/ci.yml:1:needle', 'src/a.ts:2:-needle: é', 'src/deep/b c.ts:1:needle café']
  expect(await call('grep', { pattern: 'needle' })).toBe(all.join('\n'))
  expect(await call('grep', { pattern: 'needle$' })).toBe(all[0])
  expect(await call('grep', { pattern: '-needle', include: '*.{ts,log}' })).toBe(all[1])
  expect(await call('grep', { pattern: 'needle', include: '*.rs' })).toBe('No matches.')
  expect(await call('grep', { pattern: 'needle', path: 'built' })).toBe('built/out.ts:1:needle')
  expect(await call('grep', { pattern: 'needle', path: 'debug.log' })).toBe('debug.log:1:needle')
})

test('a search that cannot be made says why', async () => {
  const { call, tmp } = await startTools(project)
  await expect(call('grep', { pattern: 'f(' })).rejects.toThrow(/unclosed group.*backslash/)
  await expect(call('grep', { pattern: 'a\\nb' })).rejects.toThrow('within one line')
  await expect(call('grep', { pattern: 'a', path: 'nowhere' })).rejects.toThrow('does not exist')
  await expect(call('glob', { pattern: '*', path: 'debug.log' })).rejects.toThrow('not a directory')
  await expect(call('grep', { pattern: 'a', include: '*.ts,*.yml' })).rejects.toThrow('in braces')
  expect(await call('grep', { pattern: 'é', include: '{*.ts,*.yml}' })).toMatch('src/a.ts')
  vi.stubEnv('PATH', tmp)
  await expect(call('grep', { pattern: 'a' })).rejects.toThrow('no ripgrep')
})
