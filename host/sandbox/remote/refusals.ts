// Which of a sandbox's changes may come back.
import { isAbsolute, normalize, relative } from 'node:path'
import { linkTarget, parentsOf } from '../../../isolates/courier/tree.ts'
import type { Stamp, Tree } from '../../../isolates/courier/tree.ts'

/** The spelling under which a file system that ignores case and invisible characters would find a path. */
function folded(path: string): string {
  return path
    .normalize('NFKC')
    .replace(/\p{Cf}/gu, '')
    .toUpperCase()
}

const isPlainName = (name: string): boolean => !/^\.{0,2}$|\0/.test(name) && Buffer.byteLength(name) < 256

/** After a name, `..` leads wherever that name's own link does, so a link may climb only at its start. */
function staysInside(path: string, target: string, root: string): boolean {
  const steps = target.split('/')
  const firstName = steps.findIndex((step) => step !== '..' && step !== '.')
  if (!target || target.includes('\0') || (firstName >= 0 && steps.includes('..', firstName))) return false
  if (isAbsolute(target)) return !/^\.\.(\/|$)/.test(relative(root, normalize(target)))
  return steps.filter((step) => step === '..').length <= parentsOf(path).length
}

/** Why this change is refused, if it is. A removal has no stamp. */
export function refusalOf(path: string, stamp: Stamp | undefined, { root, only, excluded }: Tree): string | undefined {
  if (!path.split('/').every(isPlainName) || (only && path !== only)) return 'not a path inside the copy'
  const name = folded(path)
  for (const other of excluded.map(folded)) {
    const replacesParent = other.startsWith(`${name}/`) && stamp !== 'folder'
    if (replacesParent || name === other || name.startsWith(`${other}/`)) return 'protected'
  }
  if (stamp === undefined) return undefined
  // A protected repository's Git folder is a tree of its own.
  if (/\/\.GIT\/(MODULES\/.+\/)?HOOKS\/[^/.]+$/.test(`${folded(root)}/${name}`)) return 'a Git hook'
  if (/^(folder|(file|program) [\w-]{43})$/.test(stamp)) return undefined
  const target = linkTarget(stamp)
  if (target === undefined) return 'not a file, folder or link'
  return !only && staysInside(path, target, root) ? undefined : 'a link that leads out'
}
