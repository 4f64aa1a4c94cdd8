// An installed Cordon, which CORDON_TEST_BIN names, with none of the checkout's sources or development packages.
import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { bash, bin, Project } from '../support/cli.ts'

const checkout = join(import.meta.dirname, '../..')
const consumer = join(bin, '../../../..')

test('cordon demo', async () => {
  expect(bin.startsWith(checkout)).toBe(false)
  const { code, stdout, stderr } = await new Project().cordon(['demo'])
  expect([code, stdout], stderr).toEqual([0, expect.stringContaining('FAIL to PASS')])
})

test('cordon run', async () => {
  const project = new Project()
  const calls = [bash('echo needle > made'), { name: 'grep', args: { pattern: 'needle' } }]
  const { code, stdout, stderr, results } = await project.calls(calls)
  expect([code, stdout, results[1]], stderr).toEqual([0, 'done\n', expect.stringContaining('made')])
})

test('cordon web', async () => {
  const project = new Project()
  await project.model([])
  const { child, outcome } = project.start(['web', '--port', '0'])
  const [printed] = await Promise.race([once(child.stdout!, 'data'), outcome.then(({ stderr }) => [stderr])])
  const url = new URL(String(printed).trim())
  const entry = await fetch(url, { redirect: 'manual' })
  const headers = { cookie: entry.headers.get('set-cookie')?.split(';')[0] ?? '' }
  const page = await (await fetch(url.origin, { headers })).text()
  const script = await fetch(new URL(/<script[^>]* src="([^"]+)"/.exec(page)![1]!, url), { headers })
  expect([script.status, script.headers.get('content-type')]).toEqual([200, expect.stringContaining('javascript')])
  child.kill('SIGTERM')
  expect((await outcome).code).toBe(143)
})

test("the manual's program compiles against the package's types, and runs", async () => {
  const project = new Project()
  await project.model([{ text: 'embedded' }])
  const manual = readFileSync(join(checkout, 'docs/embedding.md'), 'utf8')
  const program = join(consumer, 'program.mts')
  writeFileSync(program, /```ts\n([^]*?)```/.exec(manual)![1]!)
  const node = (cwd: string, ...args: string[]) =>
    promisify(execFile)(process.execPath, args, { cwd, env: project.env })
  const types = ['--types', 'node', '--typeRoots', join(checkout, 'node_modules/@types')]
  const flags = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext', '--lib', 'esnext', ...types]
  await node(consumer, join(checkout, 'node_modules/typescript/bin/tsc'), ...flags, program)
  expect((await node(project.workspace, program)).stdout).toContain('completed embedded')
})
