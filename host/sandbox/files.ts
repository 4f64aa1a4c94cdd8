import { accessSync, constants, lstatSync, readdirSync, readFileSync, realpathSync } from 'node:fs'
import type { Dirent, Stats } from 'node:fs'
import { basename, dirname, join, resolve, sep } from 'node:path'

/** Whether `path` is `folder` or lies below it. Both are absolute and normalised. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep)
}

function orUndefined<T>(read: () => T): T | undefined {
  try {
    return read()
  } catch {
    return undefined
  }
}

/** Describes the entry itself, not what it links to. */
export function entryAt(path: string): Stats | undefined {
  return orUndefined(() => lstatSync(path, { throwIfNoEntry: false }))
}

export function entriesOf(folder: string): Dirent[] {
  return orUndefined(() => readdirSync(folder, { withFileTypes: true })) ?? []
}

export function textOf(path: string): string | undefined {
  return orUndefined(() => readFileSync(path, 'utf8'))
}

/** The path with its links resolved, as far as it exists. */
export function realPath(path: string): string {
  const absolute = resolve(path)
  return orUndefined(() => realpathSync.native(absolute)) ?? join(realPath(dirname(absolute)), basename(absolute))
}

export function mayAccess(path: string, mode: keyof typeof constants): boolean {
  return orUndefined(() => (accessSync(path, constants[mode]), true)) ?? false
}
