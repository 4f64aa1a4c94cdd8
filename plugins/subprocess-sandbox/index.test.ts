import { readdirSync, rmSync, statSync } from 'node:fs'
import { text } from 'node:stream/consumers'
import { expect, test, vi } from 'vitest'
import { isRunning, startTools } from '../../tests/support/local-tools.ts'
import { Collector } from './collector.ts'

const kept = { maxBytes: 30 }
const spec = (argv, stdio = {}) => ({ argv, stdio: { stdin: 'ignore', stdout: kept, stderr: kept, ...stdio } })

test('pipes carry input and output in order', async () => {
  const { ctx } = await startTools()
  const child = ctx.subprocess.spawn(spec(['cat'], { stdin: 'pipe', stdout: 'pipe' }))
  const parts = ['é'.repeat(2e6), 'b', 'c']
  for (const part of parts) void child.stdin.write(part)
  void child.stdin.end()
  expect((await text(child.stdout)) === parts.join('')).toBe(true)
  expect(await child.done).toEqual({ exitCode: 0, signal: null })
})

test.each(['terminate', 'abort'])('%s ends a program whose piped output nobody reads', async (how) => {
  const { ctx } = await startTools()
  const controller = new AbortController()
  const flood = spec(['bash', '-c', 'head -c 1100000 /dev/zero; touch full; exec yes'], { stdout: 'pipe' })
  const child = ctx.subprocess.spawn({ ...flood, signal: controller.signal })
  await vi.waitFor(() => statSync('full'), { timeout: 60_000 })
  expect(await child.waitForExit(AbortSignal.abort())).toBe(false)
  if (how === 'abort') controller.abort()
  else child.terminate()
  expect(await child.done).toEqual({ exitCode: null, signal: 'SIGTERM' })
  expect((await text(child.stdout)).length).toBeGreaterThanOrEqual(1_100_000)
})

test('collected output is read by offset, and a gap is reported', async () => {
  const { ctx } = await startTools()
  const child = ctx.subprocess.spawn(spec(['bash', '-c', 'cat; seq 100 >&2'], { stdin: { data: 'input' } }))
  await child.done
  expect(child.collected.stdout.readFrom(2)).toMatchObject({ text: 'put', nextOffset: 5, lossy: false })
  expect(child.collected.stderr.readFrom(0)).toMatchObject({ text: expect.stringMatching(/100\n$/), lossy: true })
})

test('a spec that DSH would take, with no input and no limit, runs', async () => {
  const { ctx } = await startTools()
  const child = ctx.subprocess.spawn({ argv: ['echo', 'whole'], stdio: { stdout: {}, stderr: 'inherit' } })
  await child.done
  expect(child.collected.stdout.readFrom(0).text).toBe('whole\n')
})

test('leaving the stream ends a silent program', async () => {
  const { ctx } = await startTools()
  const events = ctx.subprocess.launch(spec(['sleep', '600']))
  const { pid } = (await events.next()).value
  void events.next()
  await events.return()
  expect(isRunning(pid)).toBe(false)
})

test('a missing program and a narrower policy are refused by code', async () => {
  const { ctx } = await startTools()
  const missing = { code: 'EXECUTABLE_NOT_FOUND' }
  await expect(ctx.subprocess.spawn(spec(['no-such-program'])).done).rejects.toMatchObject(missing)
  await expect(ctx.subprocess.resolveExecutable('no-such-program')).rejects.toMatchObject(missing)
  const under = async (mode) =>
    ctx.subprocess.run({ ...spec([await ctx.subprocess.resolveExecutable('true')]), sandboxPolicy: { mode } })
  await expect(under('read-only')).rejects.toMatchObject({ code: 'SANDBOX_UNAVAILABLE' })
  expect((await under('workspace-write')).exitCode).toBe(0)
})

test('commands still run without a temporary folder, and leave no descriptor open', async () => {
  const { ctx, tmp, stop } = await startTools()
  const open = () => readdirSync('/proc/self/fd').length
  const run = () => ctx.subprocess.run(spec(['seq', '100'], { stdout: { ...kept, spill: { maxBytes: 1000 } } }))
  expect((await run()).stdout.spillPath).toMatch(tmp)
  const withSparePipes = open()
  rmSync(tmp, { recursive: true })
  for (const { stdout } of await Promise.all(Array.from({ length: 40 }, run))) expect(stdout.text).toMatch(/100\n$/)
  await stop()
  expect(open()).toBeLessThanOrEqual(withSparePipes - 60)
})

test('a cut never leaves part of a character, however the bytes arrive', () => {
  const bytes = Buffer.from('日🙂'.repeat(100))
  for (let maxBytes = 20; maxBytes < 41; maxBytes++) {
    const collector = new Collector({ maxBytes })
    for (let at = 0; at < bytes.length; at += maxBytes - 19) collector.add(bytes.subarray(at, at + maxBytes - 19))
    expect(collector.take().text).toMatch(/^[日🙂]+\n\[\.\.\. \d+ bytes left out \.\.\.\]\n[日🙂]+$/u)
  }
})
