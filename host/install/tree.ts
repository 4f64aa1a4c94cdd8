// A package as a whole. A worker can load any file in its package, so the digest that its grants bind to covers them all.
import { createHash, hash } from 'node:crypto'
import { lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync, writeFileSync, type BigIntStats } from 'node:fs'
import { dirname, isAbsolute, join, resolve } from 'node:path'
import { exitCodes, UserError } from '../errors.ts'
import { isWithin, realPath, textOf } from '../sandbox/files.ts'
import { oneLine } from '../terminal-text.ts'

export const packageLimits = { bytes: 1024 * 2 ** 20, files: 100_000 } as const

export function refusal(message: string): UserError {
  return new UserError(oneLine(message), exitCodes.failed)
}

/** Gives a function that counts one more file, and throws once there is too much. */
export function sizeMeter(what: string): (size: number) => void {
  let [bytes, files] = [0, 0]
  return (size) => {
    if ((bytes += size) <= packageLimits.bytes && ++files <= packageLimits.files) return
    const limit = `${packageLimits.bytes / 2 ** 20} MiB or ${packageLimits.files} files`
    throw refusal(`${what} holds more than ${limit}, the most that a plugin may. Leave out what it does not need.`)
  }
}

export interface TreeEntry {
  name: string
  stats: BigIntStats
}

/** Everything but folders, in a fixed order. Links are not followed. */
export function filesOf(root: string, skips: (name: string) => boolean = () => false): TreeEntry[] {
  const count = sizeMeter(root)
  const walk = (folder: string): TreeEntry[] =>
    readdirSync(join(root, folder))
      .sort()
      .flatMap((entry) => {
        const name = join(folder, entry)
        if (skips(name)) return []
        const stats = lstatSync(join(root, name), { bigint: true })
        count(Number(stats.size))
        return stats.isDirectory() ? walk(name) : [{ name, stats }]
      })
  return walk('')
}

/** Once this has passed, reading or writing anything in the folder stays in the folder. */
export function assertSelfContained(root: string): void {
  for (const { name, stats } of filesOf(root)) {
    if (stats.isFile()) continue
    if (!stats.isSymbolicLink()) throw refusal(`${name} is neither a file nor a link. Take it out of the package.`)
    const path = join(root, name)
    const target = readlinkSync(path)
    // A dangling link is judged by its text, which says where it leads only if every `..` comes first.
    const isPlain =
      !isAbsolute(target) &&
      !target
        .replace(/^(\.\.?(\/|$))+/, '')
        .split('/')
        .includes('..')
    if (isPlain && isWithin(resolve(dirname(path), target), root) && isWithin(realPath(path), root)) continue
    throw refusal(`${name} is a link to ${target}, outside the package. Replace it with a copy.`)
  }
}

/** With `home`, files whose size, inode and times are all as they were last time are not read again. */
export function treeDigest(root: string, home?: string, skips?: (name: string) => boolean): string {
  const files = filesOf(root, skips)
  const stamps = files.map(({ name, stats }) => [name, `${stats.ino} ${stats.size} ${stats.mtimeNs} ${stats.ctimeNs}`])
  const stamp = hash('sha256', JSON.stringify(stamps))
  const memo = home && join(home, 'cache', 'trees', hash('sha256', root))
  const [knownStamp, known] = (memo && textOf(memo)?.split(' ')) || []
  if (knownStamp === stamp && known) return known

  const total = createHash('sha256')
  for (const { name, stats } of files) {
    const path = join(root, name)
    const content = stats.isFile() ? readFileSync(path) : stats.isSymbolicLink() ? readlinkSync(path) : ''
    const kind = stats.isFile() ? (stats.mode & 0o100n ? 'program' : 'file') : 'link'
    total.update(JSON.stringify([name, kind, hash('sha256', content)]))
  }
  const digest = `sha256:${total.digest('hex')}`
  if (memo) {
    mkdirSync(dirname(memo), { recursive: true, mode: 0o700 })
    writeFileSync(memo, `${stamp} ${digest}`)
  }
  return digest
}
