import { Type, type Static } from '@sinclair/typebox'
import { Agent } from './agents.ts'
import { Bytes, Count, event, method, Name, OneOf, Signal } from './define.ts'
import type { Api, Listeners } from './define.ts'
import { SandboxPolicy } from './subprocess.ts'

export type FsErrorCode =
  | 'FS_NOT_FOUND'
  | 'FS_NOT_DIRECTORY'
  | 'FS_NOT_TEXT'
  | 'FS_NOT_REGULAR_FILE'
  | 'FS_TOO_LARGE'
  | 'FS_PERMISSION_DENIED'
  | 'FS_SANDBOX_DENIED'
  | 'FS_IO_ERROR'
  | 'FS_STALE_VERSION'
  | 'FS_NOT_OBSERVED'
  | 'FS_AMBIGUOUS_EDIT'
  | 'FS_EDIT_NOT_FOUND'
  | 'FS_BAD_PATTERN'
  | 'FS_ABORTED'

const Text = Type.String()
const Version = Type.String()
const Positive = Type.Integer({ minimum: 1 })
const signal = Type.Optional(Signal)

/** `targetKey` is the absolute path with every link followed; `displayPath` is the one to show. */
export const FsTarget = Type.Object({ targetKey: Text, displayPath: Text })
export type FsTarget = Static<typeof FsTarget>

/** A plain path saves the call to `resolve`. */
const FsLocation = Type.Union([Text, FsTarget])
export type FsLocation = Static<typeof FsLocation>

const EntryType = OneOf('file', 'directory', 'other')
export const FsInfo = Type.Object({ version: Version, type: EntryType, size: Type.Optional(Count) })
export type FsInfo = Static<typeof FsInfo>

const FsPathInfo = Type.Object({ ...FsInfo.properties, type: OneOf('file', 'directory', 'symlink', 'other') })

export const FsEntry = Type.Object({
  ...FsInfo.properties,
  name: Text,
  target: FsTarget,
  version: Type.Optional(Version),
})
export type FsEntry = Static<typeof FsEntry>

export const FsWriteIntent = Type.Union([
  Type.Object({ kind: Type.Literal('createIfAbsent') }),
  Type.Object({ kind: Type.Literal('replaceIfVersion'), version: Version }),
])
export type FsWriteIntent = Static<typeof FsWriteIntent>

export const FsEdit = Type.Object({ oldString: Text, newString: Text, replaceAll: Type.Optional(Type.Boolean()) })
export type FsEdit = Static<typeof FsEdit>

/** Who is looking, where several agents share a sandbox. What one has seen does not count for another. */
const viewer = Type.Optional(Name)

/** Lines count from 1. The window closes at `limit` lines or `maxChars` characters, whichever comes first. */
export const FsWindow = Type.Object({
  offset: Positive,
  limit: Positive,
  maxChars: Positive,
  maxLineChars: Positive,
  viewer,
})
export type FsWindow = Static<typeof FsWindow>

export const FsView = Type.Object({
  target: FsTarget,
  version: Version,
  lines: Type.Array(Text),
  more: Type.Boolean(),
  /** Absent when a large file was not read to its end. */
  totalLines: Type.Optional(Count),
})
export type FsView = Static<typeof FsView>

/** With `ifSeen`, an existing file must be as `view` or `change` last left it. `intent` is a further condition. */
const conditions = { ifSeen: Type.Optional(Type.Boolean()), viewer, intent: Type.Optional(FsWriteIntent) }

/** `create` never overwrites. */
export const FsChange = Type.Union([
  Type.Object({ kind: Type.Literal('create'), content: Text, ...conditions }),
  Type.Object({ kind: Type.Literal('write'), content: Text, ...conditions }),
  Type.Object({ kind: Type.Literal('replace'), ...FsEdit.properties, ...conditions }),
  Type.Object({ kind: Type.Literal('insert'), afterLine: Count, text: Text, ...conditions }),
])
export type FsChange = Static<typeof FsChange>

const Operation = OneOf('create', 'update')

/** An edit also says how many places it changed, and the line of the first. */
export const FsChanged = Type.Object({
  target: FsTarget,
  version: Version,
  operation: Operation,
  edited: Type.Optional(Type.Object({ count: Count, line: Positive })),
})
export type FsChanged = Static<typeof FsChanged>

export const FsSearch = Type.Object({ pattern: Text, path: Type.Optional(Text), limit: Positive })
export type FsSearch = Static<typeof FsSearch>

/** `more` says that the limit cut the list short; `warning` tells of files that could not be searched. */
const searched = { more: Type.Boolean(), warning: Type.Optional(Text) }

export const FsPaths = Type.Object({ root: Text, paths: Type.Array(Text), ...searched })
export type FsPaths = Static<typeof FsPaths>

export const FsMatches = Type.Object({
  matches: Type.Array(Type.Object({ path: Text, lineNumber: Count, line: Text })),
  ...searched,
})
export type FsMatches = Static<typeof FsMatches>

const read = 'workspace:read'
const write = 'workspace:write'
const patient = { patient: true }
const policy = Type.Optional(SandboxPolicy)

export const fs = {
  resolve: method('async', read, [Text, Type.Optional(Type.Object({ cwd: Type.Optional(Text), signal }))], FsTarget),
  stat: method('async', read, [FsLocation, signal], Type.Optional(FsInfo)),
  /** Of the last part of the path itself, even if that is a link. */
  lstat: method(
    'async',
    read,
    [Text, Type.Optional(Type.Object({ cwd: Type.Optional(Text) })), signal],
    Type.Optional(FsPathInfo),
  ),
  readText: method('async', read, [FsLocation, signal], Text),
  readBytes: method('async', read, [FsLocation, signal, Count], Bytes),
  listDir: method('async', read, [FsLocation, signal], Type.Array(FsEntry)),
  writeText: method(
    'async',
    write,
    [FsLocation, Text, Type.Optional(FsWriteIntent), signal, policy],
    Type.Object({ operation: Operation, version: Version, before: Type.Union([Text, Type.Null()]), after: Text }),
  ),
  editText: method(
    'async',
    write,
    [FsLocation, FsEdit, Type.Optional(Type.Object({ version: Version })), signal, policy],
    Type.Object({ version: Version, before: Text, after: Text }),
  ),

  // The methods below each do the whole work of a tool in one call, and never send a whole file back.

  /** Reads some lines for the model, and remembers which version of the file it saw. */
  view: method('async', read, [FsLocation, FsWindow, signal], FsView, patient),
  change: method('async', write, [FsLocation, FsChange, signal], FsChanged),
  /** Files whose path matches a glob, newest first. */
  glob: method('async', read, [FsSearch, signal], FsPaths, patient),
  /** Lines that match a regular expression, in the files that match the glob `include`. */
  grep: method(
    'async',
    read,
    [Type.Object({ ...FsSearch.properties, include: Type.Optional(Text) }), signal],
    FsMatches,
    patient,
  ),
}

/** The tool call on whose behalf a file is used. */
export const FsActor = Type.Object({ callId: Name, name: Text, agent: Type.Optional(Agent), signal })
export type FsActor = Static<typeof FsActor>

export const FsObservation = Type.Union([
  Type.Object({ kind: Type.Literal('present'), version: Version }),
  Type.Object({ kind: Type.Literal('absent') }),
])
export type FsObservation = Static<typeof FsObservation>

const deciding = { listen: 'rewrite', dispatch: write } as const

export const fsEvents = {
  /** A tool has read or written this version of a file, or found none to read. */
  'fs/observed': event('emit', { listen: read, dispatch: read }, [FsTarget, FsObservation, FsActor]),
  /** A tool is about to write a whole file. A listener may give a condition, or throw to refuse. */
  'fs/write-intent': event('waterfall', deciding, [FsTarget, FsActor], Type.Optional(FsWriteIntent)),
  /** The same, before a tool changes part of a file. */
  'fs/edit-intent': event('waterfall', deciding, [FsTarget, FsActor], Type.Optional(Type.Object({ version: Version }))),
  /** A tool has changed a file. The text that the listeners give is added to the tool's result. */
  'fs/changed': event('waterfall', deciding, [FsTarget, FsActor], Type.Optional(Text)),
}

export type FsProvider = Api<typeof fs>

export interface FileSystem extends FsProvider {
  /** The path by which a command in the sandbox reaches the target. */
  processPath(target: FsTarget): string
  fileUrl(target: FsTarget): string
  contains(parent: FsTarget, child: FsTarget): boolean
  streamText(location: FsLocation, signal?: AbortSignal): Promise<AsyncIterable<string>>
}

declare module '../../kernel/index.ts' {
  interface Context {
    fs: FileSystem
  }
  interface Events extends Listeners<typeof fsEvents> {}
}
