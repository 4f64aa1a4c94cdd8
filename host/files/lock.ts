// An exclusive advisory lock. The kernel ties it to an open file, so it ends with its process, however that dies, and
// two holders in one process exclude each other too. The lock file is never removed: a waiter may have it open.
import { closeSync, mkdirSync, openSync } from 'node:fs'
import { dirname } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { exitCodes, UserError } from '../errors.ts'

export interface FileLock {
  release(): void
}

/** Takes the lock, or gives undefined when another holder has it. Creates the file and its folder, privately. */
export async function tryLockFile(path: string): Promise<FileLock | undefined> {
  const { tryLock, unlock } = await import('fs-native-extensions')
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
  const descriptor = openSync(path, 'a', 0o600)
  let held = false
  try {
    held = tryLock(descriptor)
  } finally {
    if (!held) closeSync(descriptor)
  }
  if (!held) return undefined
  return {
    release() {
      if (!held) return
      held = false
      // Closing alone would leave it held by a child that another thread has forked and that has not yet run its program.
      unlock(descriptor)
      closeSync(descriptor)
    },
  }
}

/** Runs `work` under the lock. It polls, because a blocking wait would occupy one of libuv's few threads. */
export async function withFileLock<T>(path: string, work: () => Promise<T>, timeoutMs: number = 30_000): Promise<T> {
  const deadline = performance.now() + timeoutMs
  let lock: FileLock | undefined
  while (!(lock = await tryLockFile(path))) {
    if (performance.now() >= deadline) {
      throw new UserError(`Another process holds the lock ${path}; let it finish or end it.`, exitCodes.failed)
    }
    await sleep(2 + Math.random() * 10)
  }
  try {
    return await work()
  } finally {
    lock.release()
  }
}
