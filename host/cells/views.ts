// Which of the user's files a sandbox is shown, beyond the workspace.
import { existsSync } from 'node:fs'
import { isWithin, realPath } from '../sandbox/files.ts'
import type { PathGrant } from '../sandbox/specs.ts'

export function isCovered({ path, write }: PathGrant, by: readonly PathGrant[]): boolean {
  return by.some((other) => isWithin(path, other.path) && (other.write || !write))
}

/** Whoever can write a folder on the way could aim a link anywhere, so a grant never follows one. */
export function whyUnmountable(path: string): string | undefined {
  if (!existsSync(path)) return `${path} does not exist`
  return realPath(path) === path ? undefined : `${path} leads through a symbolic link`
}

/** The grants that can be mounted, without those that a wider one covers. */
export function mountable(grants: readonly PathGrant[], skipped?: (why: string) => void): PathGrant[] {
  const widestFirst = grants.toSorted((a, b) => a.path.length - b.path.length || Number(b.write) - Number(a.write))
  const kept: PathGrant[] = []
  for (const grant of widestFirst) {
    const why = whyUnmountable(grant.path)
    if (why) skipped?.(why)
    else if (!isCovered(grant, kept)) kept.push(grant)
  }
  return kept
}

/** Read-only mounts for those of the files that the sandbox could otherwise write. */
export function protecting(files: Iterable<string>, shown: readonly PathGrant[]): PathGrant[] {
  return Array.from(files, realPath)
    .filter((path) => isCovered({ path, write: true }, shown) && existsSync(path))
    .map((path) => ({ path, write: false, isEssential: true }))
}
