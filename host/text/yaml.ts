// Every YAML file that Cordon reads comes through here. What comes out is a finite tree of bounded size and depth, and
// anything the parser would only warn about (an unknown tag, a second document) is an error with a position.
import { readFileSync, statSync } from 'node:fs'
import { Composer, isAlias, isCollection, isMap, isNode, isScalar, isSeq, Lexer, LineCounter, Parser } from 'yaml'
import type { CST, Document, Node, Pair, ScalarTag, YAMLError } from 'yaml'
import { exitCodes, UserError } from '../errors.ts'
import { oneLine } from '../terminal-text.ts'

export const yamlLimits = { bytes: 1024 * 1024, depth: 64, aliases: 100, values: 200_000 } as const

/** Keys and indexes from the top of a file, such as `['rules', 2, 'allow']`. */
export type YamlPath = readonly (string | number)[]

export interface YamlOptions {
  /** Scalar tags to accept beyond YAML's core schema. */
  readonly tags?: readonly ScalarTag[]
}

export interface YamlFile {
  readonly file: string
  /** `undefined` when the file is empty or holds only comments. */
  readonly value: unknown
  /** `file:line:column` of the key or list item at `path`, or of its closest ancestor that exists. */
  position(path: YamlPath): string
  /** A one-line error, exit code 2, that starts with the position of `path`. */
  error(path: YamlPath, message: string): UserError
}

export function readYaml(file: string, options: YamlOptions = {}): YamlFile {
  return parseYaml(readText(file), file, options)
}

export function parseYaml(text: string, file: string, options: YamlOptions = {}): YamlFile {
  if (Buffer.byteLength(text) > yamlLimits.bytes) throw tooLarge(file)
  const source = text.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n')
  const lineCounter = new LineCounter()
  const positionAt = (offset: number): string => {
    const { line, col } = lineCounter.linePos(offset)
    return `${file}:${line}:${col}`
  }
  const errorAt = (offset: number, message: string): UserError =>
    new UserError(oneLine(`${positionAt(offset)}: ${message}`))

  const composer = new Composer({
    customTags: [...(options.tags ?? [])],
    merge: true,
    resolveKnownTags: false,
    // The library's own check takes quadratic time; `checkShape` does it instead.
    uniqueKeys: false,
  })
  const [first, ...others] = composer.compose(tokenize(source, lineCounter, errorAt), true, source.length)
  const document = first!
  const second = others.find(({ contents }) => !isScalar(contents) || contents.source !== '')
  if (second) throw errorAt(second.range[0], 'A second YAML document starts here. Remove the "---" line.')
  const problem = document.errors[0] ?? document.warnings[0]
  if (problem) throw errorAt(problem.pos[0], describe(problem, source))
  checkShape(document, errorAt)
  return {
    file,
    value: document.toJS({ maxAliasCount: -1 }) ?? undefined,
    position: (path) => positionAt(offsetOf(document, path)),
    error: (path, message) => errorAt(offsetOf(document, path), message),
  }
}

export function readText(file: string): string {
  try {
    const stats = statSync(file)
    if (!stats.isFile()) throw new UserError(oneLine(`${file} is not a regular file. Name a YAML file.`))
    if (stats.size > yamlLimits.bytes) throw tooLarge(file)
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file))
  } catch (cause) {
    if (cause instanceof UserError) throw cause
    const { code } = cause as NodeJS.ErrnoException
    const reasons: Record<string, string> = {
      ENOENT: 'does not exist. Check the path.',
      ERR_ENCODING_INVALID_ENCODED_DATA: 'is not UTF-8 text. Save it as UTF-8.',
    }
    const reason = reasons[code ?? ''] ?? `cannot be read (${code}). Check its path and permissions.`
    throw new UserError(oneLine(`${file} ${reason}`), exitCodes.usage, { cause })
  }
}

function tooLarge(file: string): UserError {
  return new UserError(oneLine(`${file} is larger than the limit of ${yamlLimits.bytes / 1024 ** 2} MiB. Shorten it.`))
}

const tooDeep = `Values are nested more than ${yamlLimits.depth} levels deep. Flatten them.`

type ErrorAt = (offset: number, message: string) => UserError

/** The library's parser, stopped at the first sign of trouble instead of reading a hopeless file to its end. */
function* tokenize(source: string, lineCounter: LineCounter, errorAt: ErrorAt): Generator<CST.Token> {
  const parser = new Parser(lineCounter.addNewLine)
  lineCounter.addNewLine(0)
  for (const lexeme of new Lexer().lex(source)) {
    for (const token of parser.next(lexeme)) {
      yield token
      if (token.type === 'error') return
    }
    // Beside the open collections, the stack holds the document and the scalar being read.
    if (parser.stack.length > yamlLimits.depth + 2) throw errorAt(parser.offset, tooDeep)
  }
  yield* parser.end()
}

/** Causes that are hard to see in an editor, and that the parser reports only by their consequences. */
const likelyCauses: [RegExp, string][] = [
  [/^```/, 'is a Markdown fence. Remove it.'],
  [/^ *\t/, 'is indented with a tab. Use spaces.'],
  [/(^ *|[:-])\u00a0/, 'has a non-breaking space. Use a plain space.'],
]

function describe({ message }: YAMLError, source: string): string {
  const lines = source.split('\n')
  for (const [pattern, cause] of likelyCauses) {
    const index = lines.findIndex((line) => pattern.test(line))
    if (index >= 0) return `Invalid YAML: ${message}. Line ${index + 1} ${cause}`
  }
  return `Invalid YAML: ${message}.`
}

/** How much a node holds once its aliases are expanded. */
interface Extent {
  values: number
  depth: number
}

function checkShape(document: Document, errorAt: ErrorAt): void {
  const anchors = new Map<string, { node: Node; extent?: Extent }>()
  let aliases = 0
  const fail = (node: unknown, message: string): UserError => errorAt(startOf(node) ?? 0, message)

  function checkPairs(pairs: Pair[]): void {
    const seen = new Set<string>()
    for (const { key } of pairs) {
      if (!isScalar(key) || (typeof key.value === 'object' && key.value !== null)) {
        throw fail(key, 'A key must be plain text. Put quotes around a value that starts with "{" or "[".')
      }
      const name = String(key.value ?? '')
      if (seen.has(name)) throw fail(key, `The key "${key.source}" appears twice. Remove one.`)
      seen.add(name)
    }
  }

  function checkMerges(pairs: Pair[]): void {
    for (const { key, value } of pairs) {
      if (!isScalar(key) || typeof key.value !== 'symbol') continue
      const sources = (isSeq(value) ? value.items : [value]).map((v) => (isAlias(v) ? anchors.get(v.source)?.node : v))
      if (!sources.every(isMap)) throw fail(key, '"<<" takes a mapping or a list of mappings.')
    }
  }

  function measure(node: unknown, level: number): Extent {
    if (!isNode(node)) return { values: 1, depth: 0 }
    if (level > yamlLimits.depth) throw fail(node, tooDeep)
    if (isAlias(node)) {
      const extent = anchors.get(node.source)?.extent
      if (!extent)
        throw fail(node, `The alias *${node.source} has no complete anchor before it. Quote it if it is text.`)
      if (++aliases > yamlLimits.aliases) throw fail(node, `More than ${yamlLimits.aliases} aliases. Use fewer.`)
      if (level + extent.depth > yamlLimits.depth) throw fail(node, tooDeep)
      return extent
    }
    const anchor: { node: Node; extent?: Extent } = { node }
    if (node.anchor) anchors.set(node.anchor, anchor)
    // A long string counts as many values, so that aliases cannot multiply it either.
    const extent = { values: 1 + (isScalar(node) ? Math.floor((node.source?.length ?? 0) / 16) : 0), depth: 0 }
    if (isCollection(node)) {
      if (isMap(node)) checkPairs(node.items)
      for (const child of isMap(node) ? node.items.flatMap((pair) => [pair.key, pair.value]) : node.items) {
        const inner = measure(child, level + 1)
        extent.values += inner.values
        extent.depth = Math.max(extent.depth, inner.depth + 1)
      }
      if (isMap(node)) checkMerges(node.items)
    }
    if (extent.values > yamlLimits.values) {
      throw fail(node, `This expands to more than ${yamlLimits.values} values. Shorten it or use fewer aliases.`)
    }
    return (anchor.extent = extent)
  }

  measure(document.contents, 0)
}

function startOf(node: unknown): number | undefined {
  return isNode(node) ? node.range?.[0] : undefined
}

function offsetOf(document: Document, path: YamlPath): number {
  let node: unknown = document.contents
  let offset = startOf(node) ?? 0
  for (const step of path) {
    if (isMap(node)) {
      const pair = node.items.find(({ key }) => isScalar(key) && String(key.value) === String(step))
      offset = startOf(pair?.key) ?? offset
      node = pair?.value
    } else if (isSeq(node)) {
      node = node.items[Number(step)]
      offset = startOf(node) ?? offset
    } else break
  }
  return offset
}
