import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readdirSync, readlinkSync, realpathSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, onTestFinished } from 'vitest'
import { scratch } from '../policy/fixtures/scratch.ts'
import { tryLockFile, withFileLock } from './lock.ts'

it('excludes a second holder in the same process until it is released', async () => {
  const file = join(scratch().home, 'a.lock')
  const lock = await tryLockFile(file)
  await expect(withFileLock(file, async () => {}, 0)).rejects.toThrow('holds the lock')
  lock.release()
  lock.release()
  await expect(withFileLock(file, () => Promise.reject(new Error('mine')))).rejects.toThrow('mine')
  expect(await withFileLock(file, async () => 'free', 0)).toBe('free')
})

it('ends with a killed process', async () => {
  const file = join(scratch().home, 'a.lock')
  const script = `const { tryLockFile } = await import('${new URL('lock.ts', import.meta.url)}')
    await tryLockFile(process.argv[1]); console.log('held'); process.stdin.resume()`
  const child = spawn(process.execPath, ['-e', script, file])
  onTestFinished(() => void child.kill('SIGKILL'))
  await once(child.stdout, 'data')
  expect(await tryLockFile(file)).toBeUndefined()
  child.kill('SIGKILL')
  await once(child, 'exit')
  expect(await withFileLock(file, async () => 'free', 0)).toBe('free')
})

it('is free once released, even while a child has the file open', async () => {
  const file = join(scratch().home, 'a.lock')
  const lock = await tryLockFile(file)
  const descriptor = readdirSync('/proc/self/fd').find(
    (name) => existsSync(`/proc/self/fd/${name}`) && readlinkSync(`/proc/self/fd/${name}`) === realpathSync(file),
  )
  const child = spawn('cat', { stdio: ['pipe', 'ignore', 'ignore', Number(descriptor)] })
  onTestFinished(() => void child.kill('SIGKILL'))
  expect(await tryLockFile(file)).toBeUndefined()
  lock.release()
  expect(await withFileLock(file, async () => 'free', 0)).toBe('free')
})
