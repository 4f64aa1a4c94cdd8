import { readdirSync, statSync, utimesSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, onTestFinished, test } from 'vitest'
import { UserError } from '../errors.ts'
import { descendantsOf } from '../sandbox/usage.ts'
import { Bundler } from './bundler.ts'
import { createWorkbench } from './fixtures/workbench.ts'
import { pluginRoot } from './root.ts'

const { libraries, folder, remove } = await createWorkbench()
afterAll(remove)

function setUp(files) {
  const [home, root] = [folder({}), folder(files)]
  const bundler = new Bundler(home, libraries)
  onTestFinished(() => bundler.close())
  const cache = join(home, 'cache', 'bundles')
  const cacheFile = () => join(cache, readdirSync(cache)[0])
  return { root, cacheFile, bundle: () => bundler.bundle(join(root, 'index.js')) }
}

test('an unchanged plugin comes from the cache, and a damaged entry is rebuilt', async () => {
  const { bundle, cacheFile } = setUp({ 'index.js': 'export const a = 1' })
  const processes = descendantsOf(process.pid)
  const first = await bundle()
  // One that outlived its thread would stay as a zombie.
  expect(descendantsOf(process.pid)).toEqual(processes)
  const { ino } = statSync(cacheFile())
  expect(await bundle()).toEqual(first)
  expect(statSync(cacheFile()).ino).toBe(ino)
  writeFileSync(cacheFile(), '{"bundle":')
  expect(await bundle()).toEqual(first)
})

test('a change of content, or of what an import resolves to, is noticed', async () => {
  const { root, bundle } = setUp({
    'index.js': `export * from './part'; export * from 'dep'`,
    'part.js': 'export const a = "one"',
    'node_modules/dep/package.json': '{"main": "old.js"}',
    'node_modules/dep/old.js': 'export const b = "old"',
    'node_modules/dep/new.js': 'export const b = "new"',
  })
  await bundle()
  const { atime, mtime } = statSync(join(root, 'part.js'))
  writeFileSync(join(root, 'part.js'), 'export const a = "two"')
  utimesSync(join(root, 'part.js'), atime, mtime)
  expect((await bundle()).code).toContain('"two"')
  writeFileSync(join(root, 'part.ts'), 'export const a = "shadow"')
  expect((await bundle()).code).toContain('"shadow"')
  writeFileSync(join(root, 'node_modules/dep/package.json'), '{"main": "new.js"}')
  expect((await bundle()).code).toContain('"new"')
})

test('a failure in the pool is still a UserError', async () => {
  await expect(setUp({ 'index.js': 'const = 1' }).bundle()).rejects.toBeInstanceOf(UserError)
  await expect(setUp({}).bundle()).rejects.toThrow('does not exist')
})

test.each([
  [{ name: 'plugin', dsh: {} }, ''],
  [{ name: 'plugin', exports: { '.': './lib/index.js' } }, ''],
  [{ name: 'the-users-project', main: 'app.js' }, 'lib'],
])('under %j, the root of lib/index.js is "%s"', (manifest, expected) => {
  const base = folder({ 'package.json': JSON.stringify(manifest), 'lib/package.json': '{"type": "module"}' })
  expect(pluginRoot(join(base, 'lib/index.js'))).toBe(join(base, expected))
})
