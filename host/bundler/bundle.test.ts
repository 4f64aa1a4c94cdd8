import { execFileSync } from 'node:child_process'
import { cpSync, mkdirSync, symlinkSync, truncateSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, describe, expect, test } from 'vitest'
import { packageRoot } from '../paths.ts'
import { bundlePlugin } from './bundle.ts'
import { createWorkbench } from './fixtures/workbench.ts'
import { maxSourceBytes } from './sources.ts'

const { libraries, folder, evaluate, remove } = await createWorkbench()
afterAll(remove)

const bundleAt = (root, options = {}) => bundlePlugin({ entry: join(root, 'index.ts'), root, libraries, ...options })
const bundleText = (source, options = {}) => bundleAt(folder({ 'index.ts': source }), options)

describe.each(['isolate', 'worker'])('%s bundles', (cell) => {
  test('TypeScript, JSON, CommonJS dependencies and top-level await work', async () => {
    const root = folder({
      'index.ts': `#!/usr/bin/env node
        import data from './data.json'; import { double } from './double.js'; import dep from 'dep'
        export const result: number = await Promise.resolve(double(data.n) + dep.one)`,
      'double.ts': 'export const double = (n: number) => n * 2',
      'data.json': '\ufeff{"n": 20}\r\n',
      'node_modules/dep/index.js': 'exports.one = require("path").basename("/a/b").length',
    })
    const bundle = await bundleAt(root, { cell })
    expect(evaluate(bundle)).toBe(41)
    expect(bundle.files).toEqual(
      ['data.json', 'double.ts', 'index.ts', 'node_modules/dep/index.js'].map((name) => join(root, name)),
    )
  })

  test('each file knows its own location', async () => {
    const root = folder({
      'index.ts': `import { url } from './a b/inner.js'; import old from './old.cjs'
        const __dirname = 'mine'; export const result = [import.meta.url, url, old, __dirname]`,
      'a b/inner.js': 'export const url = import.meta.url',
      'old.cjs': 'module.exports = __dirname',
    })
    expect(evaluate(await bundleAt(root, { cell }))).toEqual([
      `file://${root}/index.ts`,
      `file://${root}/a%20b/inner.js`,
      root,
      'mine',
    ])
  })

  test("every name of the kernel is the cell's own kernel", async () => {
    const source = `import { Service as a } from 'cordis'; import { Service as b } from '@deepseek-ai/cordis'
      import { Service as c } from 'cordon-harness/kernel'; import { Service as d } from 'cordon-harness/sdk'
      export const all = [a, b, c, d]`
    for (const shipped of [false, true]) {
      const bundle = await bundleText(source, { cell, shipped })
      expect(evaluate(bundle, 'plugin.all.map((each) => each === __cordon.kernel.Service)')).toEqual(
        Array(4).fill(true),
      )
    }
  })

  test("DSH's helpers and schemastery are supplied, and what is missing fails by name when used", async () => {
    const source = `import z from '@deepseek-ai/schemastery'; import { HarnessError, missing } from '@deepseek-ai/dsh-llm'
      import { ToolArgsError } from '@deepseek-ai/dsh-tools'; import { other } from '@deepseek-ai/dsh-unheard-of'
      const attempt = async (use) => { try { await use() } catch (error) { return error.message } }
      export const result = [
        z.object({ n: z.number().default(3) })({}), require('schemastery') === z,
        new ToolArgsError([]) instanceof HarnessError,
        await attempt(() => missing()), await attempt(() => other()), await attempt(() => import('optional')),
      ]`
    expect(evaluate(await bundleText(source, { cell }))).toEqual([
      { n: 3 },
      true,
      true,
      'Cordon does not provide missing from @deepseek-ai/dsh-llm',
      'Cordon does not provide other from @deepseek-ai/dsh-unheard-of',
      "Cannot find module 'optional'",
    ])
  })

  test('an import that leads nowhere fails only when its file is loaded', async () => {
    const root = folder({
      'index.ts': `const attempt = (load) => load().then(({ value }) => value, (error) => error.code + ' ' + error.message)
        export const result = [await attempt(() => import('./lazy.js')), await attempt(() => import('./lazy.js')),
          await attempt(() => import('./gone.js')), await attempt(() => import('./whole.js'))]`,
      'lazy.js': `export { value } from './inner.js'`,
      'inner.js': `import { absent } from 'undeclared'; export const value = absent`,
      'whole.js': `export const value = 'whole'`,
    })
    expect(evaluate(await bundleAt(root, { cell }))).toEqual([
      "ERR_MODULE_NOT_FOUND Cannot find module 'undeclared'",
      "ERR_MODULE_NOT_FOUND Cannot find module 'undeclared'",
      "ERR_MODULE_NOT_FOUND Cannot find module './gone.js'",
      'whole',
    ])
    await expect(bundleAt(root, { cell, entry: join(root, 'lazy.js') })).rejects.toThrow(
      /inner\.js:1:24: Could not resolve "undeclared"/,
    )
  })

  test('the digest follows the code, and not the name or place of its folder', async () => {
    const plugin = {
      'index.ts': `import dep from 'dep'; import { defineTool } from 'cordon-harness/sdk'; import 'cordis'
        export default { dep, defineTool, url: import.meta.url }`,
    }
    const first = folder({ ...plugin, 'node_modules/dep/index.js': 'module.exports = 1' })
    const hoisted = join(folder({ 'node_modules/dep/index.js': 'module.exports = 1' }), 'deep', 'other-name')
    const otherLibraries = join(folder({}), 'libraries')
    cpSync(folder(plugin), hoisted, { recursive: true })
    cpSync(libraries, otherLibraries, { recursive: true })
    const changed = folder({ ...plugin, 'node_modules/dep/index.js': 'module.exports = 2' })
    const { digest } = await bundleAt(first, { cell })
    expect((await bundleAt(hoisted, { cell, libraries: otherLibraries })).digest).toBe(digest)
    expect((await bundleAt(changed, { cell })).digest).not.toBe(digest)
  })
})

test('a worker reads its own package, and loads what could not be bundled', async () => {
  const root = folder({
    'index.ts': `import { readFileSync } from 'node:fs'; const name = ['.', 'late.mjs'].join('/')
      export const result = [readFileSync(new URL('notes.md', import.meta.url), 'utf8'), (await import(name)).late,
        require(name).late, require.resolve('./late.mjs')]`,
    'notes.md': 'notes',
    'late.mjs': 'export const late = 1',
  })
  expect(evaluate(await bundleAt(root))).toEqual(['notes', 1, 1, join(root, 'late.mjs')])
})

test.each([
  ['isolate', `export const a = 'process.env.HOME', b = (process) => process.exit(), c = { process: 1 }.process`],
  [
    'isolate',
    `import path, { join } from 'path'; import * as c from 'node:crypto'; export default [path, join, c.hash]`,
  ],
  ['isolate', `import { createHash as h } from 'crypto'; export default [h, crypto.randomUUID(), Buffer, fetch]`],
  ['isolate', `export default typeof process === 'object' && process.env.NODE_ENV + process.platform`],
  ['isolate', `import { readFile } from 'node:fs'; const unused = () => readFile; export default require('events')`],
  ['isolate', `import z from 'schemastery'; import * as llm from '@deepseek-ai/dsh-llm'; export default [z, llm]`],
  ['worker', `export { readFile } from 'node:fs'`],
  ['worker', `export { createCipheriv } from 'node:crypto'`],
  ['worker', `import crypto from 'node:crypto'; export const a = () => crypto.scrypt()`],
  ['worker', `import util from 'node:util'; export default util`],
  ['worker', `export default process.env.API_KEY`],
  ['worker', `export default globalThis.process?.cwd()`],
  ['worker', `export default () => crypto.subtle`],
  ['worker', `export default () => new WebSocket('')`],
  ['worker', `export default (name) => import(name)`],
  ['worker', `export default (name) => require(name)`],
  ['worker', `export { resolveDshHome } from '@deepseek-ai/dsh-home-paths'`],
])('%s is the cell for %s', async (cell, source) => {
  expect((await bundleText(source)).cell).toBe(cell)
})

describe("a third-party plugin's imports", () => {
  const secret = '{"token": "canary"}'
  const layout = (files) => {
    const outer = folder({ 'secret.json': secret, 'other/node_modules/private/index.json': secret, ...files })
    mkdirSync(join(outer, 'plugin/node_modules'), { recursive: true })
    return { outer, root: join(outer, 'plugin') }
  }

  test.each([
    ['a relative path', `export { default } from '../secret.json'`],
    ['a path through a package', `export { default } from 'dep/../../../secret.json'`],
    ['a link', `export { default } from './link.json'`],
    ['a linked package', `export { default } from 'linked/secret.json'`],
    ["another project's dependencies", `export { default } from '../other/node_modules/private/index.json'`],
    ['a pattern', 'export default (name) => import(`../sec${name}.json`)'],
    ["a package's main file", `export { default } from 'escaping'`],
  ])('cannot leave its folder by %s', async (_route, source) => {
    const { outer, root } = layout({
      'plugin/index.ts': source,
      'plugin/node_modules/dep/index.js': '',
      'plugin/node_modules/escaping/package.json': '{"main": "../../../secret.json"}',
    })
    symlinkSync(join(outer, 'secret.json'), join(root, 'link.json'))
    symlinkSync(outer, join(root, 'node_modules/linked'))
    await expect(bundleAt(root)).rejects.toThrow(/index\.ts:1:\d+: .* is outside the plugin's folder/)
    expect((await bundleAt(root, { root: outer })).code).toContain('canary')
  })

  test('are not redirected by tsconfig.json, and source maps are not read', async () => {
    const { root } = layout({
      'plugin/tsconfig.json': '{"compilerOptions": {"paths": {"dep": ["../secret.json"]}}}',
      'plugin/node_modules/dep/index.js': 'export default "installed"',
      'plugin/index.ts': `export { default as result } from 'dep'\n//# sourceMappingURL=../secret.json`,
    })
    const bundle = await bundleAt(root)
    expect(bundle.code).not.toContain('canary')
    expect(evaluate(bundle)).toBe('installed')
  })

  test.each([`'./notes.txt'`, `'./key' with { type: 'text' }`, `'./disguised.json'`, `'./pipe.js'`])(
    'are code or JSON, unlike %s',
    async (target) => {
      const root = folder({ 'index.ts': `export { default } from ${target}`, 'notes.txt': 'canary', key: 'canary' })
      symlinkSync('key', join(root, 'disguised.json'))
      execFileSync('mkfifo', [join(root, 'pipe.js')])
      await expect(bundleAt(root)).rejects.toThrow(/index\.ts:1:25: .*(is not JavaScript|Could not resolve)/)
    },
  )

  test('include hidden files only in a package', async () => {
    const files = { 'index.ts': `export { default } from './.docker/config.json'`, '.docker/config.json': secret }
    await expect(bundleAt(folder(files))).rejects.toThrow('is hidden')
    expect((await bundleAt(folder({ ...files, 'package.json': '{}' }))).code).toContain('canary')
  })

  test('have a limit on their size', async () => {
    const root = folder({ 'index.ts': `import './big.js'`, 'big.js': '' })
    truncateSync(join(root, 'big.js'), maxSourceBytes)
    await expect(bundleAt(root)).rejects.toThrow('exceed 64 MiB at big.js')
  })
})

test.each([
  ['\n  const = 1', {}, /index\.ts:2:9: Expected identifier/],
  [`import 'absent'; import.meta.url`, {}, /index\.ts:1:8: Could not resolve "absent"; .*install/],
  [`export * from 'node:fs'`, { cell: 'isolate' }, /an isolate has no node:fs/],
  [`import { nothing } from 'cordon-harness/sdk'; nothing()`, {}, /index\.ts:1:10: No matching export/],
])('%j is refused in one line', async (source, options, message) => {
  await expect(bundleText(source, options)).rejects.toMatchObject({
    name: 'UserError',
    message: expect.stringMatching(message),
  })
})

test("a shipped bundle holds only what it uses, and never the contracts' schemas", async () => {
  const from = (path) => JSON.stringify(join(packageRoot, path))
  const { code } = await bundleText(`export { HarnessError } from ${from('sdk/index.ts')}`, { shipped: true })
  expect(code).not.toMatch(/defineTool|Service/)
  await expect(bundleText(`export * from ${from('sdk/contracts/tools.ts')}`, { shipped: true })).rejects.toThrow(
    'import type',
  )
})
