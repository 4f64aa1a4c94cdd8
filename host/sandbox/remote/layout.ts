// Where each of a sandbox's mounts goes in its volume. Every mount is a tree of its own, so one that is read-only
// cannot be written there, and is never asked for its changes.
import { statSync } from 'node:fs'
import { basename, dirname, join, relative } from 'node:path'
import type { Tree } from '../../../isolates/courier/tree.ts'
import { distPath, packageRoot } from '../../paths.ts'
import { isWithin } from '../files.ts'
import { enclosingMount, planMounts } from '../mounts.ts'
import { runtimeMounts } from '../runtime.ts'
import type { Mount } from '../types.ts'

export interface Part {
  tree: Tree
  /** The tree's folder in the volume. */
  folder: string
  /** From the volume's top to what is mounted. */
  subPath: string
  target: string
  write: boolean
  /** Empty entries on which the inner parts are mounted. */
  mountPoints: { path: string; isFolder: boolean }[]
}

/** No runner reads these parts of the build. */
const supervisorOnly = ['host', 'web', 'types']

/** Outermost first. */
export function layOut(wanted: Mount[]): Part[] {
  // The image has its own Node and native packages. The build is sent, so that both ends are the same version.
  const sent = [distPath(), join(packageRoot, 'package.json')]
  const isInImage = (mount: Mount): boolean =>
    runtimeMounts().includes(mount) &&
    !sent.includes(mount.target) &&
    !wanted.some(({ source, target }) => source === target && isWithin(mount.target, target))
  const mounts = planMounts(wanted).filter((mount) => !isInImage(mount))
  const isFolder = ({ source }: Mount): boolean => statSync(source).isDirectory()
  return mounts.map((mount, index) => {
    const { source, target, write } = mount
    const mountPoints = mounts
      .filter((inner, place) => enclosingMount(inner.target, mounts.slice(0, place)) === mount)
      .map((inner) => ({ path: relative(target, inner.target), isFolder: isFolder(inner) }))
    const excluded = [...mountPoints.map(({ path }) => path), ...(target === distPath() ? supervisorOnly : [])]
    const only = isFolder(mount) ? undefined : basename(source)
    const tree = { root: only ? dirname(source) : source, only, excluded }
    return { tree, folder: String(index), subPath: join(String(index), only ?? ''), target, write, mountPoints }
  })
}
