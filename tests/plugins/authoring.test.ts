import { execFile } from 'node:child_process'
import { mkdirSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { expect, test, vi } from 'vitest'
import { packageRoot } from '../../host/paths.ts'
import { mountPlugin } from '../../host/testing.ts'
import { bash, Project } from '../support/cli.ts'
import { noDockerEnv } from '../support/docker.ts'
import { toolPlugin, writePackage } from './packages.ts'

vi.stubEnv('DOCKER_HOST', noDockerEnv.DOCKER_HOST)

test('a new plugin passes its own test, in a real cell', async () => {
  const project = new Project()
  expect((await project.cordon(['plugin', 'new', 'my-plugin'])).code).toBe(0)
  expect((await project.cordon(['plugin', 'new', 'my-plugin'])).stderr).toContain('is not empty')
  // What npm install would link.
  const cwd = join(project.workspace, 'my-plugin')
  mkdirSync(join(cwd, 'node_modules'))
  symlinkSync(packageRoot, join(cwd, 'node_modules', 'cordon-harness'))
  symlinkSync(join(packageRoot, 'node_modules', 'vitest'), join(cwd, 'node_modules', 'vitest'))
  const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--no-color']
  const { stdout } = await promisify(execFile)(process.execPath, vitest, { cwd, env: project.env })
  expect(stdout).toMatch(/Tests +1 passed/)
})

test('the examples install and work', async () => {
  const project = new Project({ 'poem.txt': 'one two three' })
  const names = ['word-count', 'no-force-push', 'notes-search', 'echo-model']
  const added = await project.cordon([
    'plugin',
    'add',
    '-y',
    ...names.map((name) => join(packageRoot, 'examples', name)),
  ])
  expect(added.stdout, added.stderr).not.toMatch(/Not given|Will not work/)
  const notes = [{ url: 'https://a.test/tides', snippet: 'Tides follow the moon' }]
  project.write('../cordon-home/cordis.patch.yml', JSON.stringify([{ id: 'notes-search', config: { notes } }]))
  const { results } = await project.calls([
    { name: 'word_count', args: { path: 'poem.txt' } },
    bash('echo git push --force'),
    bash('echo git push'),
    { name: 'web_search', args: { query: 'moon', queries: ['moon'] } },
  ])
  const parts = ['3 words', 'force-with-lease', 'git push', 'https://a.test/tides']
  expect(results).toEqual(parts.map((part) => expect.stringContaining(part)))
  expect((await project.cordon(['run', '--model', 'echo/any', 'hello'])).stdout).toBe('You said: hello\n')
})

test.each([
  ['an isolate', ''],
  ['a worker', "import { hostname } from 'node:os'; hostname()"],
])('in %s, a stack names the lines of the source', async (_, top) => {
  const index = toolPlugin('trace', 'if (args.fail) fail(); try { fail() } catch (error) { return error.stack }', {
    top: `${top}; import { fail } from './deep/fail.ts'`,
  })
  const fail = 'interface Gone {\n  a: 1\n}\n\nexport function fail(): Gone {\n  return (globalThis as any).no.such\n}'
  await using plugin = await mountPlugin(
    writePackage(new Project(), 'traced', { 'index.js': index, 'deep/fail.ts': fail }),
  )
  expect((await plugin.call('trace')).text).toMatch(/at fail \(deep\/fail\.ts:6\)\n.*\(index\.js:7\)/)
  expect((await plugin.call('trace', { fail: true })).isError).toBe(true)
  expect(plugin.logs.join()).toContain('(at deep/fail.ts:6)')
})
