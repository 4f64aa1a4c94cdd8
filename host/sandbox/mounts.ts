// A mount inside a writable one holds only while the way to it cannot change: renaming a parent would move it aside,
// and a link in its place would aim the next sandbox's mount somewhere else. The kernel refuses to rename a mount
// point, so every folder on the way becomes one, and a link on the way is refused.
import { existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs'
import { userInfo } from 'node:os'
import { join, relative, sep } from 'node:path'
import { exitCodes, UserError } from '../errors.ts'
import { entryAt, isWithin, textOf } from './files.ts'
import { runtimeMounts } from './runtime.ts'
import type { Mount } from './types.ts'

export const sandboxHome = '/home/cordon'

/** The mount through which `target` is seen, given mounts with the outermost first. */
export function enclosingMount(target: string, mounts: Mount[]): Mount | undefined {
  return mounts.findLast((mount) => isWithin(target, mount.target))
}

export function hostPathOf(target: string, mount: Mount): string {
  return join(mount.source, relative(mount.target, target))
}

function makeMountPoint(path: string, isFolder: boolean): void {
  const entry = entryAt(path)
  if (entry?.isSymbolicLink()) {
    throw new UserError(
      `The sandbox cannot protect ${path}, because it is a symbolic link. Replace the link with what it points to.`,
      exitCodes.noSandbox,
    )
  }
  if (entry) return
  if (isFolder) mkdirSync(path, { recursive: true })
  else writeFileSync(path, '', { flag: 'wx' })
}

function pinWayTo(mount: Mount, outer: Mount): Mount[] {
  const pins: Mount[] = []
  let target = outer.target
  for (const name of relative(outer.target, mount.target).split(sep).slice(0, -1)) {
    target = join(target, name)
    const source = hostPathOf(target, outer)
    makeMountPoint(source, true)
    pins.push({ source, target, write: true })
  }
  makeMountPoint(hostPathOf(mount.target, outer), statSync(mount.source).isDirectory())
  return pins
}

/** The runtime and `wanted`, outermost first. Of two mounts at one target a read-only one wins, or else the later. */
export function planMounts(wanted: Mount[]): Mount[] {
  // A link that the sandbox can see needs no stand-in.
  const seenAsOnHost = (target: string): boolean =>
    wanted.some((mount) => mount.source === mount.target && isWithin(target, mount.target))
  const runtime = runtimeMounts().filter((mount) => mount.source === mount.target || !seenAsOnHost(mount.target))

  const byTarget = new Map<string, Mount>()
  for (const mount of [...wanted, ...runtime]) {
    if (!mount.write || byTarget.get(mount.target)?.write !== false) byTarget.set(mount.target, mount)
  }

  const plan: Mount[] = []
  for (const mount of [...byTarget.values()].sort((a, b) => a.target.length - b.target.length)) {
    if (!existsSync(mount.source)) {
      throw new UserError(
        `Cannot show ${mount.source} in the sandbox: it does not exist. Create it or correct the path.`,
      )
    }
    const outer = enclosingMount(mount.target, plan)
    if (outer?.write) plan.push(...pinWayTo(mount, outer))
    else if (outer && !mount.write && hostPathOf(mount.target, outer) === mount.source) continue
    plan.push(mount)
  }
  return plan
}

function userName(): string {
  try {
    return userInfo().username
  } catch {
    return 'cordon' // Containers often run under an id that has no entry in /etc/passwd.
  }
}

/** Stand-ins for the host's lists of users and hosts, so that `whoami` and `localhost` work. */
export function identityMounts(home: string, uid: number, gid: number): Mount[] {
  const folder = join(home, 'sandbox', `etc-${uid}-${gid}`)
  const name = uid === 0 ? 'root' : userName()
  const files = {
    passwd: `${name}:x:${uid}:${gid}::${sandboxHome}:/bin/bash\n`,
    group: `${name}:x:${gid}:\n`,
    hosts: '127.0.0.1 localhost cordon\n::1 localhost\n',
  }
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  return Object.entries(files).map(([file, text]) => {
    const source = join(folder, file)
    if (textOf(source) !== text) writeFileSync(source, text, { mode: 0o600 })
    return { source, target: `/etc/${file}`, write: false }
  })
}
