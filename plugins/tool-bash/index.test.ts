import { readFileSync } from 'node:fs'
import { expect, test, vi } from 'vitest'
import { isRunning, startTools } from '../../tests/support/local-tools.ts'

const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 10 })
/** Three children, each of which sheds one way of being found. They write their ids to a file. */
const family = `for way in '' setsid 'env -i'; do $way sleep 600 & echo $! >> ids; done; mv ids pids`
const pids = () => readFileSync('pids', 'utf8').trim().split('\n')

test.each([
  ['echo é; echo bad > /dev/stderr; exit 3', 'é\n[stderr]\nbad\n[exit code: 3]'],
  ['cat', '[no output]'],
  ['kill -KILL $$', '[no output]\n[killed by signal: SIGKILL]'],
  ['echo $PAGER | tee /dev/stdout', 'cat\ncat'],
  ['printf "a\\xe6\\x97"', 'a\ufffd'],
  ['yes | head -1', 'y'],
])('bash: %s', async (command, shown) => {
  expect(await (await startTools()).call('bash', { command })).toBe(shown)
})

test('a command that cannot start says why', async () => {
  const { call, workspace } = await startTools({ 'sub/f': '' })
  expect(await call('bash', { command: 'pwd', workdir: 'sub' })).toBe(`${workspace}/sub`)
  for (const workdir of ['none', 'sub/f']) {
    await expect(call('bash', { command: 'pwd', workdir })).rejects.toThrow('no such directory')
  }
  await expect(call('bash', { command: ' ' })).rejects.toThrow('empty')
  await expect(call('bash', { command: 'a\0' })).rejects.toThrow('NUL')
  await expect(call('bash', { command: 'x'.repeat(2 ** 22) })).rejects.toThrow('too long')
})

test('long output keeps its start and end, and the rest is in a file that read can open', async () => {
  const { call } = await startTools()
  const shown = await call('bash', { command: 'seq 100000' })
  expect(shown.length).toBeLessThan(30_500)
  const [, file_path] = /^1\n2\n.*bytes left out.*\n100000\n.*saved in (.*)\]$/s.exec(shown)
  expect(await call('read', { file_path, offset: 50_000, limit: 1 })).toMatch(/^50000\t50000\n.* of 100000/)
})

test('background children do not hold up the call, and end with the session', async () => {
  const { call, stop } = await startTools()
  expect(await call('bash', { command: 'sleep 600 & echo $! > pids; setsid sleep 600 & echo $! >> pids' })).toBe(
    '[no output]',
  )
  expect(pids().map(isRunning)).toEqual([true, true])
  await stop()
  expect(pids().map(isRunning)).toEqual([false, false])
})

test('cancelling ends the whole tree, even one that ignores SIGTERM', async () => {
  const { call } = await startTools()
  const controller = new AbortController()
  const shown = call('bash', { command: `trap '' TERM; echo begun; ${family}; wait` }, controller.signal)
  expect((await eventually(pids)).map(isRunning)).toEqual([true, true, true])
  controller.abort()
  expect(await shown).toMatch(/^begun\n.*\[cancelled\]/s)
  expect(pids().filter(isRunning)).toEqual([])
})

test('a timeout is reported apart from the signal', async () => {
  const { call } = await startTools()
  expect(await call('bash', { command: 'sleep 600', timeoutMs: 20 })).toMatch(/timed out after 20 ms.*SIGTERM/s)
})

test('a job gives each piece of output once', async () => {
  const { call, put } = await startTools()
  const command = 'echo one; until [ -e go ]; do sleep 0.01; done; echo two >&2; exit 4'
  expect(await call('bash', { command, description: 'waits', run_in_background: true })).toMatch('bash-1')
  const job_id = 'bash-1'
  await eventually(async () => expect(await call('job_output', { job_id })).toBe('one\n[status: running]'))
  put('go', '')
  expect(await call('job_output', { job_id, wait: true })).toBe('[stderr]\ntwo\n[status: completed, exit code: 4]')
  expect(await call('job_list', {})).toBe('bash-1 [status: completed, exit code: 4] waits')
  expect(await call('job_kill', { job_id })).toMatch('already ended')
  await expect(call('job_output', { job_id: 'bash-2' })).rejects.toThrow('no job bash-2')
})

test('job_kill returns once the tree has gone, and a job that could not start says why', async () => {
  const { call } = await startTools()
  await call('bash', { command: `${family}; wait`, run_in_background: true })
  await eventually(pids)
  expect(await call('job_kill', { job_id: 'bash-1' })).toMatch(/Stopped.*killed/s)
  expect(pids().filter(isRunning)).toEqual([])
  await call('bash', { command: 'true', workdir: 'none', run_in_background: true })
  expect(await call('job_output', { job_id: 'bash-2', wait: true })).toMatch('no such directory')
})
