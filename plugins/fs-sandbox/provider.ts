import { isUtf8 } from 'node:buffer'
import { lstatSync, readdirSync, statSync, type BigIntStats } from 'node:fs'
import { join } from 'node:path'
import { isInside } from '../../sdk/index.ts'
import type { FsChange, FsChanged, FsEntry, FsLocation, FsProvider, FsTarget } from '../../sdk/index.ts'
import type { FsWriteIntent, SandboxPolicy } from '../../sdk/index.ts'
import { insertLines, maxEditBytes, replaceText } from './edit.ts'
import { explain, FsError } from './errors.ts'
import { readWhole, writeWhole } from './files.ts'
import { rewrite } from './rewrite.ts'
import { glob, grep } from './search.ts'
import { infoOf, requireRegular, statOf, toTarget, versionOf } from './targets.ts'
import { decode, isBinary, requireText, toUtf8, withBomOf, withoutBom } from './text.ts'
import { readWindow } from './window.ts'

/** The most that is sent back whole. With a file's text before and after a change, it fits a frame of the wire. */
const maxSentBytes = 8 * 1024 * 1024

/** Relative paths start at `cwd`. No path is checked here: the sandbox decides what exists and what can be written. */
export function createProvider(cwd: string): FsProvider {
  /** The version of each file that each viewer last saw or wrote. */
  const seen = new Map<string, string>()
  const sightOf = ({ targetKey }: FsTarget, { viewer = '' }: { viewer?: string }): string => `${viewer}\0${targetKey}`

  const resolve = (path: string, options?: { cwd?: string }): FsTarget =>
    toTarget(path, options?.cwd ? toTarget(options.cwd, cwd).displayPath : cwd)

  async function using<T>(
    action: 'read' | 'write',
    location: FsLocation,
    signal: AbortSignal | undefined,
    work: (target: FsTarget) => T | Promise<T>,
  ): Promise<T> {
    const target = toTarget(location, cwd)
    try {
      signal?.throwIfAborted()
      return await work(target)
    } catch (error) {
      throw explain(error, target, action)
    }
  }

  function requireWithin(policy: SandboxPolicy | undefined, target: FsTarget): void {
    if (policy === undefined || policy.mode === 'danger-full-access') return
    const root = toTarget(policy.workspaceRoot ?? process.cwd(), cwd)
    if (policy.mode === 'workspace-write' && isInside(root.targetKey, target.targetKey)) return
    const why = policy.mode === 'read-only' ? 'is read-only' : `allows writing only in ${root.displayPath}`
    throw new FsError('FS_SANDBOX_DENIED', `Cannot write ${target.displayPath}: the caller's sandboxPolicy ${why}.`)
  }

  function change(target: FsTarget, request: FsChange): FsChanged {
    const existing = regularOrAbsent(target)
    const sight = sightOf(target, request)
    const lastSeen = seen.get(sight)
    if (existing && request.kind === 'create') throw alreadyExists(target)
    requireIntent(existing, request.intent, target)
    if (existing && request.ifSeen) {
      if (lastSeen === undefined) {
        throw new FsError('FS_NOT_OBSERVED', `Read ${target.displayPath} first, then make the change again.`)
      }
      requireVersion(existing, lastSeen, target)
    }
    if ('content' in request) {
      const old = existing && readWhole(target, maxSentBytes)
      const bytes = old ? rewrite(old, request.content, target.displayPath) : toUtf8(request.content)
      const version = writeWhole(target, bytes, existing)
      seen.set(sight, version)
      return { target, version, operation: existing ? 'update' : 'create' }
    }
    const before = readTextBytes(target, maxEditBytes)
    const { bytes, ...edited } =
      request.kind === 'replace'
        ? replaceText(before, request, target.displayPath)
        : insertLines(before, request.afterLine, request.text, target.displayPath)
    const version = writeWhole(target, bytes, existing)
    if (existing && lastSeen === versionOf(existing)) seen.set(sight, version)
    return { target, version, operation: 'update', edited }
  }

  return {
    resolve: async (path, options) => resolve(path, options),
    lstat: (path, options, signal) =>
      using('read', resolve(path, options), signal, ({ displayPath }) => {
        const stats = lstatSync(displayPath, { bigint: true, throwIfNoEntry: false })
        return stats && { ...infoOf(stats), ...(stats.isSymbolicLink() && { type: 'symlink' as const }) }
      }),
    stat: (location, signal) =>
      using('read', location, signal, (target) => {
        const stats = statOf(target)
        return stats && infoOf(stats)
      }),
    readText: (location, signal) => using('read', location, signal, (target) => readUtf8(target)),
    readBytes: (location, signal, maxBytes) =>
      using('read', location, signal, (target) => readWhole(target, Math.min(maxBytes, 2 * maxSentBytes))),
    listDir: (location, signal) => using('read', location, signal, listFolder),

    writeText: (location, content, intent, signal, policy) =>
      using('write', location, signal, (target) => {
        requireWithin(policy, target)
        const existing = regularOrAbsent(target)
        requireIntent(existing, intent, target)
        const old = existing && existing.size <= maxSentBytes ? readWhole(target, maxSentBytes) : undefined
        const version = writeWhole(target, old ? withBomOf(old, toUtf8(content)) : toUtf8(content), existing)
        const before = old && !isBinary(old) ? toText(old) : null
        return { operation: existing ? 'update' : 'create', version, before, after: content }
      }),
    editText: (location, edit, expected, signal, policy) =>
      using('write', location, signal, (target) => {
        requireWithin(policy, target)
        const existing = regularOrAbsent(target)
        if (expected) requireVersion(existing, expected.version, target)
        const before = readTextBytes(target, maxSentBytes)
        const { bytes } = replaceText(before, edit, target.displayPath)
        return { version: writeWhole(target, bytes, existing), before: toText(before), after: toText(bytes) }
      }),

    view: (location, window, signal) =>
      using('read', location, signal, async (target) => {
        const view = await readWindow(target, window, signal)
        seen.set(sightOf(target, window), view.version)
        return view
      }),
    change: (location, request, signal) => using('write', location, signal, (target) => change(target, request)),
    glob: ({ pattern, path, limit }, signal) =>
      using('read', path || cwd, signal, (root) => glob(pattern, { root, cwd, limit, signal })),
    grep: ({ pattern, path, include, limit }, signal) =>
      using('read', path || cwd, signal, (root) => grep(pattern, include, { root, cwd, limit, signal })),
  }
}

function toText(bytes: Buffer): string {
  return decode(withoutBom(bytes))
}

/** Text in another encoding is refused, because `writeText` would not give the same bytes back. */
function readUtf8(target: FsTarget): string {
  const bytes = readTextBytes(target, maxSentBytes)
  if (isUtf8(bytes)) return toText(bytes)
  throw new FsError('FS_NOT_TEXT', `${target.displayPath} is not UTF-8. Use readBytes, or editText to change it.`)
}

function readTextBytes(target: FsTarget, maxBytes: number): Buffer {
  const bytes = readWhole(target, maxBytes)
  requireText(bytes, target)
  return bytes
}

function regularOrAbsent(target: FsTarget): BigIntStats | undefined {
  const stats = statOf(target)
  if (stats) requireRegular(stats, target)
  return stats
}

function requireVersion(stats: BigIntStats | undefined, version: string, { displayPath }: FsTarget): void {
  if (stats && versionOf(stats) === version) return
  throw new FsError('FS_STALE_VERSION', `${displayPath} has changed since it was last read. Read it again, then retry.`)
}

function requireIntent(stats: BigIntStats | undefined, intent: FsWriteIntent | undefined, target: FsTarget): void {
  if (stats && intent?.kind === 'createIfAbsent') throw alreadyExists(target)
  if (intent?.kind === 'replaceIfVersion') requireVersion(stats, intent.version, target)
}

function alreadyExists({ displayPath }: FsTarget): FsError {
  return new FsError('FS_NOT_OBSERVED', `${displayPath} already exists. Edit it, or choose another name.`)
}

function listFolder(folder: FsTarget): FsEntry[] {
  return readdirSync(folder.targetKey)
    .sort()
    .map((name) => {
      const location = { targetKey: join(folder.targetKey, name), displayPath: join(folder.displayPath, name) }
      const target = toTarget(location, folder.targetKey)
      try {
        return { name, target, ...infoOf(statSync(target.targetKey, { bigint: true })) }
      } catch {
        return { name, target, type: 'other' } // A link that leads nowhere, or to something out of reach.
      }
    })
}
