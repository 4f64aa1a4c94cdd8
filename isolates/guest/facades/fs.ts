// `ctx.fs` shows the session's sandbox, which lacks the plugin's package. A worker has that, so it reads it by itself.
import type { FsEntry, FsInfo, FsLocation, FsProvider, FsTarget } from '../../../sdk/contracts/fs.ts'
import { HarnessError } from '../../../sdk/errors.ts'
import { isInside, packageVariable } from '../../../sdk/paths.ts'

const files = (): typeof import('node:fs/promises') => process.getBuiltinModule('node:fs/promises')
const targetOf = (path: string): FsTarget => ({ targetKey: path, displayPath: path })

/** The absolute path, if it lies in the plugin's installed package. */
function ownPath(location: FsLocation, cwd = '/'): string | undefined {
  const folder = globalThis.process?.env?.[packageVariable]
  const given = typeof location === 'string' ? location : location?.targetKey
  if (!folder || typeof given !== 'string') return undefined
  const path = process.getBuiltinModule('node:path').resolve(cwd, given)
  return isInside(folder, path) ? path : undefined
}

function explain({ code, message }: NodeJS.ErrnoException): never {
  const codes: Record<string, string> = { ENOENT: 'FS_NOT_FOUND', ENOTDIR: 'FS_NOT_DIRECTORY' }
  throw new HarnessError(message, codes[code!] ?? 'FS_IO_ERROR')
}

async function infoOf(path: string): Promise<FsInfo | undefined> {
  const stats = await files()
    .stat(path)
    .catch(() => undefined)
  const type = stats?.isDirectory() ? 'directory' : 'file'
  return stats && { version: String(stats.mtimeMs), type, size: stats.size }
}

async function entriesOf(path: string): Promise<FsEntry[]> {
  const entry = async (name: string): Promise<FsEntry> => ({
    ...{ name, type: 'other', target: targetOf(`${path}/${name}`) },
    ...(await infoOf(`${path}/${name}`)),
  })
  return Promise.all((await files().readdir(path)).map(entry))
}

function reading(method: 'stat' | 'readText' | 'readBytes' | 'listDir', read: (path: string) => Promise<unknown>) {
  return (remote: FsProvider, location: FsLocation, ...rest: unknown[]): Promise<unknown> => {
    const path = ownPath(location)
    return path ? read(path).catch(explain) : Reflect.apply(remote[method], remote, [location, ...rest])
  }
}

export const fsFacade = {
  processPath: (_remote: FsProvider, target: FsTarget): string => target.targetKey,
  fileUrl: (_remote: FsProvider, target: FsTarget): string =>
    `file://${target.targetKey.split('/').map(encodeURIComponent).join('/')}`,
  contains: (_remote: FsProvider, parent: FsTarget, child: FsTarget): boolean =>
    isInside(parent.targetKey, child.targetKey),
  resolve(remote: FsProvider, ...[given, options]: Parameters<FsProvider['resolve']>): Promise<FsTarget> {
    const path = ownPath(given, options?.cwd)
    return path ? Promise.resolve(targetOf(path)) : remote.resolve(given, options)
  },
  stat: reading('stat', infoOf),
  listDir: reading('listDir', entriesOf),
  readText: reading('readText', (path) => files().readFile(path, 'utf8')),
  readBytes: reading('readBytes', (path) => files().readFile(path)),
}
