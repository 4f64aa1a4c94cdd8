// ripgrep's own --glob overrides ignore files, so it only walks and searches, and paths are matched here.
import { spawn } from 'node:child_process'
import { statSync } from 'node:fs'
import { basename, dirname, join, relative } from 'node:path'
import picomatch from 'picomatch'
import { beforeCut } from '../../sdk/cut-text.ts'
import { isInside, type FsMatches, type FsPaths, type FsTarget } from '../../sdk/index.ts'
import { FsError } from './errors.ts'
import { requireRegular, toTarget } from './targets.ts'
import { decode } from './text.ts'

export interface Search {
  root: FsTarget
  /** Results below this folder are given relative to it. */
  cwd: string
  limit: number
  signal: AbortSignal | undefined
}

const walkOptions = ['--no-config', '--hidden', '--no-require-git', '--glob=!.{git,hg,svn,jj}', '--null']
const lineOptions = ['--line-number', '--with-filename', '--crlf', '--max-columns=500', '--max-columns-preview']
/** Finding the newest files takes a stat of each, so only this many are ranked. */
const maxRanked = 10_000
const maxGlobLength = 1_000
const deadlineMs = 60_000

export async function glob(pattern: string, { root, cwd, limit, signal }: Search): Promise<FsPaths> {
  if (!statSync(root.targetKey).isDirectory()) {
    throw new FsError('FS_NOT_DIRECTORY', `${root.displayPath} is not a directory. Give the folder to search as path.`)
  }
  // Starting in the folder that the pattern names is quicker, and reaches one that is ignored.
  const prefix = /^[^*?[\]{}()!\\]*\//.exec(pattern)?.[0]
  const folder = prefix ? toTarget(prefix, root.displayPath).displayPath : root.displayPath
  const matches = matcher(prefix ? `./${pattern.slice(prefix.length) || '**'}` : pattern)
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    return { root: root.displayPath, paths: [], more: false }

  const found: string[] = []
  const warning = await ripgrep(['--files'], { folder, separator: '\0', signal }, (record) => {
    const path = decode(record)
    if (matches(path)) found.push(join(folder, path))
    return found.length < maxRanked
  })
  const paths = found
    .sort()
    .map((path) => ({ path, time: statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
    .sort((a, b) => b.time - a.time)
    .slice(0, limit)
    .map(({ path }) => shorten(path, cwd))
  return { root: root.displayPath, paths, more: found.length > limit || found.length === maxRanked, warning }
}

export async function grep(pattern: string, include: string | undefined, search: Search): Promise<FsMatches> {
  const { root, cwd, limit, signal } = search
  const stats = statSync(root.targetKey, { bigint: true })
  const isFolder = stats.isDirectory()
  if (!isFolder) requireRegular(stats, root)
  if (pattern.includes('\0')) throw new FsError('FS_BAD_PATTERN', 'A pattern cannot contain a NUL character.')
  const folder = isFolder ? root.displayPath : dirname(root.displayPath)
  const included = include && isFolder ? matcher(include) : () => true
  // A file that is named is searched even if it is binary.
  const scope = isFolder ? [...skipOtherNames(include), '.'] : ['--text', `./${basename(root.displayPath)}`]

  const matches: FsMatches['matches'] = []
  const args = [...lineOptions, `--regexp=${pattern}`, ...scope]
  const warning = await ripgrep(args, { folder, separator: '\n', signal }, (record) => {
    const pathEnd = record.indexOf(0)
    const path = decode(record.subarray('./'.length, Math.max(0, pathEnd)))
    const [, number, line] = /^(\d+):(.*?)\r?$/s.exec(decode(record.subarray(pathEnd + 1))) ?? []
    if (pathEnd >= 0 && line !== undefined && included(path)) {
      matches.push({ path: shorten(join(folder, path), cwd), lineNumber: Number(number), line: withWholeWords(line) })
    }
    return matches.length <= limit
  })
  const more = matches.splice(limit).length > 0
  matches.sort((a, b) => (a.path === b.path ? a.lineNumber - b.lineNumber : a.path < b.path ? -1 : 1))
  return { matches, more, warning }
}

/** ripgrep cuts a long line wherever the limit falls, and says so after it. */
function withWholeWords(line: string): string {
  const cut = line.search(/ \[\.\.\. (omitted end of long line|\d+ more match(es)?)\]$/)
  return cut < 0 ? line : beforeCut(line.slice(0, cut)) + line.slice(cut)
}

/** A glob without a slash matches a file's name at any depth. */
function matcher(pattern: string): (path: string) => boolean {
  if (pattern === '' || pattern.length > maxGlobLength) {
    throw new FsError('FS_BAD_PATTERN', `A glob must have 1 to ${maxGlobLength} characters, such as **/*.ts.`)
  }
  // As one name it would match nothing, and that would read as an answer.
  if (/,\s*\*/.test(pattern.replace(/\{.*\}/, ''))) {
    throw new FsError('FS_BAD_PATTERN', 'Give one glob, not a list. Put alternatives in braces, as in *.{ts,tsx}.')
  }
  // In a path such as app/(admin)/page.tsx the brackets are part of a name, unless they belong to @(a|b) or its kin.
  const matches = picomatch(pattern.replace(/(?<![?*+@!\\])\(([^()|]*)\)/g, '\\($1\\)'), { dot: true })
  return pattern.includes('/') ? (path) => matches(path) : (path) => matches(basename(path))
}

/** Saves opening files that `include` would reject. Unlike --glob, a file type respects ignore files. */
function skipOtherNames(include: string | undefined): string[] {
  const name = /^(?:[\w*./-]*\/)?(\*?\.(?:\w+|\{\w+(?:,\w+)+\}))$/.exec(include ?? '')?.[1]
  return name ? [`--type-add=wanted:${name}`, '--type=wanted'] : []
}

function shorten(path: string, cwd: string): string {
  return isInside(cwd, path) ? relative(cwd, path) : path
}

/** Passes each record to `take` until that returns false. Resolves to what went wrong without stopping the search. */
async function ripgrep(
  args: string[],
  { folder, separator, signal }: { folder: string; separator: string; signal: AbortSignal | undefined },
  take: (record: Buffer) => boolean,
): Promise<string | undefined> {
  const child = spawn('rg', [...walkOptions, ...args], {
    cwd: folder,
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout: deadlineMs,
    signal,
  })
  let failure: NodeJS.ErrnoException | undefined
  let complaints = ''
  child.on('error', (error) => (failure = error))
  child.stderr.setEncoding('utf8').on('data', (text: string) => (complaints = (complaints + text).slice(0, 600)))
  const closed = new Promise((resolve) => child.on('close', resolve))

  let rest = Buffer.alloc(0)
  for await (const chunk of child.stdout) {
    rest = Buffer.concat([rest, chunk])
    for (let end; (end = rest.indexOf(separator)) >= 0; rest = rest.subarray(end + 1)) {
      if (take(rest.subarray(0, end))) continue
      child.kill()
      return undefined
    }
  }
  const exitCode = await closed
  if (failure?.code === 'ENOENT') throw new FsError('FS_IO_ERROR', 'Cannot search: the sandbox has no ripgrep (rg).')
  if (failure) throw failure
  if (exitCode === null) return 'The search was stopped before it had finished. Try a narrower path.'
  if (/^rg: (regex|the literal|compiled regex)/.test(complaints)) {
    const reason = /^error: (.*)/m.exec(complaints)?.[1] ?? complaints.slice('rg: '.length).split('\n')[0]
    throw new FsError(
      'FS_BAD_PATTERN',
      `The pattern is not a valid regular expression: ${reason}. A match lies within one line; put a backslash ` +
        'before ( ) [ ] { } . * + ? | to match it literally.',
    )
  }
  // Having nothing to search is an ordinary way to find nothing.
  return /^(rg: )?No files were searched/.test(complaints) ? undefined : complaints.trim() || undefined
}
