// When the host replaces a file that is a mount point in a sandbox, as `git config` does, the kernel drops that mount
// and the new file is as writable as the folder around it. Nothing can mount it again, so the sandbox has to end.
import { watch } from 'node:fs'
import { dirname } from 'node:path'
import { withReason } from './exit.ts'
import { entryAt, isWithin } from './files.ts'
import { runtimeMounts } from './runtime.ts'
import type { Confined, SandboxSpec } from './types.ts'

const pollMs = 200

function identity(path: string): string {
  const entry = entryAt(path)
  return `${entry?.dev}:${entry?.ino}`
}

export async function endIfUnprotected(spec: SandboxSpec, start: () => Promise<Confined>): Promise<Confined> {
  const writable = spec.mounts.filter((mount) => mount.write && mount.source === mount.target)
  const guarded = [...spec.mounts, ...runtimeMounts()]
    .filter((mount) => !mount.write && writable.some((outer) => isWithin(mount.target, outer.target)))
    .map((mount) => ({ path: mount.target, before: identity(mount.target) }))
  const confined = await start()
  if (guarded.length === 0) return confined

  let reason: string | undefined
  const check = (): void => {
    const replaced = !reason && guarded.find(({ path, before }) => identity(path) !== before)
    if (!replaced) return
    reason = `${replaced.path} was replaced from outside the sandbox, which could no longer protect it and was ended.`
    void confined.kill()
  }
  // Notifications make it prompt. The timer makes it certain, since a user can run out of them.
  const timer = setInterval(check, pollMs).unref()
  const watchers = [...new Set(guarded.map(({ path }) => dirname(path)))].flatMap((folder) => {
    try {
      return watch(folder, { persistent: false }, check).on('error', check)
    } catch {
      return []
    }
  })
  const exited = confined.exited.then((exit) => {
    clearInterval(timer)
    for (const watcher of watchers) watcher.close()
    return withReason(exit, reason)
  })
  return { ...confined, exited }
}
