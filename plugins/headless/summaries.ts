// A tool call and its result in a few lines, for somebody who is watching. The whole text is in the session's log.
import { counted } from '../shared/tool-output.ts'

const maxLineCharacters = 200
const maxErrorCharacters = 1000

/** The arguments that say most about a call, in order of preference. */
const tellingArguments = ['command', 'pattern', 'file_path', 'path', 'url', 'query', 'description', 'name']

export interface Call {
  name: string
  arguments: string
}

export function describeCall({ name, arguments: json }: Call): string {
  let telling: string | undefined
  try {
    const args = Object(JSON.parse(json))
    telling = tellingArguments.map((key) => args[key]).find((value) => typeof value === 'string')
    if (telling && telling === args.pattern && typeof args.path === 'string') telling += ` in ${args.path}`
  } catch {
    // The call's result says what is wrong with its arguments.
  }
  // With a space in its place, two commands would read as one.
  return shorten(`${name} ${telling?.trim().replaceAll('\n', ' ↵ ') ?? json}`)
}

/** Each gives nothing for a result of another shape, such as "No matches." */
const summaries = new Map<string, (lines: string[]) => string[] | undefined>([
  ['read', summariseRead],
  ['grep', summariseMatches],
  ['glob', summariseFiles],
  // What went wrong is usually in the first lines, or in the tally at the end.
  ['bash', (lines) => (/^\[(exit code|killed|timed out)/.test(lines.at(-1)!) ? ends(lines, 5, 5) : undefined)],
])

export function describeResult(name: string, text: string, isError: boolean): string[] {
  const lines = text.split('\n').filter((line) => line.trim() && line !== '[stderr]')
  if (lines.length === 0) return ['(no text)']
  if (isError) return ends(lines, 3, 1).map((line) => shorten(line, maxErrorCharacters))
  return (summaries.get(name)?.(lines) ?? ends(lines, 1, 2)).map((line) => shorten(line))
}

function summariseRead(lines: string[]): string[] | undefined {
  const numbers = lines.flatMap((line) => /^(\d+)\t/.exec(line)?.[1] ?? [])
  if (numbers.length === 0) return undefined
  const total = /^\[Lines \S+( of [^.]+)/.exec(lines.at(-1)!)?.[1] ?? ''
  if (numbers[0] === '1' && !total) return [`Read ${counted(numbers.length, 'line')}`]
  return [`Read lines ${numbers[0]}-${numbers.at(-1)}${total}`]
}

function summariseMatches(lines: string[]): string[] | undefined {
  const paths = lines.flatMap((line) => /^(.+?):\d+:/.exec(line)?.[1] ?? [])
  if (paths.length < 2) return undefined
  const files = [...new Set(paths)]
  const where = `${counted(files.length, 'file')}: ${files.join(', ')}`
  return [`${paths.length} matches in ${where}`, ...lines.slice(paths.length)]
}

function summariseFiles(lines: string[]): string[] {
  if (lines[0]!.startsWith('No files match.')) return ['No files match.', ...lines.slice(1)]
  const isNote = (line: string): boolean => /^\[.* .*\]$/.test(line)
  const paths = lines.filter((line) => !isNote(line))
  return [`${counted(paths.length, 'file')}: ${paths.join(', ')}`, ...lines.filter(isNote)]
}

function ends(lines: string[], first: number, last: number): string[] {
  const hidden = lines.length - first - last
  return hidden > 1 ? [...lines.slice(0, first), `… ${hidden} more lines`, ...lines.slice(-last)] : lines
}

export function shorten(text: string, length: number = maxLineCharacters): string {
  const line = text
    .slice(0, length * 4)
    .replace(/\s+/g, ' ')
    .trim()
  return line.length > length ? `${line.slice(0, length - 1).toWellFormed()}…` : line
}
