// Each operation as a request of the protocol, and the many shapes of its answer as one.
import { relative } from 'node:path'
import { SymbolKind } from 'vscode-languageserver-protocol'
import type * as Protocol from 'vscode-languageserver-protocol'
import { startOf } from '../../sdk/cut-text.ts'
import { HarnessError, isInside, type LspLocation, type LspQuery, type LspResult } from '../../sdk/index.ts'
import { diagnosticsOf, pathOf } from './diagnostics.ts'
import { sourceIfReadable, uriOf } from './documents.ts'
import type { Server } from './server.ts'

const maxLocations = 200
const maxTextChars = 500
const maxHoverChars = 16_000

const navigation = { goToDefinition: 'definition', findReferences: 'references', goToImplementation: 'implementation' }
const kindNames = new Map<number, string>(
  Object.entries(SymbolKind).map(([name, kind]) => [Number(kind), name.toLowerCase()]),
)
const fileStart = { start: { line: 0, character: 0 }, end: { line: 0, character: 0 } }

type Found = Protocol.Location & { text?: string }
type AnySymbol = Protocol.DocumentSymbol | Protocol.SymbolInformation | Protocol.WorkspaceSymbol
type Target = Protocol.Location | Protocol.LocationLink

export async function answer(
  server: Server,
  { operation, position, query = '' }: LspQuery,
  { file, text }: { file: string; text: string },
  signal: AbortSignal | undefined,
): Promise<LspResult> {
  const uri = uriOf(file)
  const ask = <Result>(method: string, more: object = {}): Promise<Result | null> =>
    server.request(`textDocument/${method}`, { textDocument: { uri }, ...more }, signal)

  if (operation === 'diagnostics') return locations(problems(await diagnosticsOf(server, file, signal), uri))
  if (operation === 'documentSymbol') return locations(symbols(await ask<AnySymbol[]>('documentSymbol'), uri))
  if (operation === 'workspaceSymbol') {
    return locations(symbols(await server.request<AnySymbol[] | null>('workspace/symbol', { query }, signal), uri))
  }
  const lineCount = text.replace(/\n$/, '').split('\n').length
  if (!position || position.line >= lineCount) {
    throw new HarnessError(
      `${operation} needs a position in the file, which ends at line ${lineCount}.`,
      'INVALID_ARGS',
    )
  }
  if (operation === 'hover') return hover(await ask<Protocol.Hover>('hover', { position }))
  const found = await ask<Target | Target[]>(navigation[operation], { position, context: { includeDeclaration: true } })
  const targets = [found ?? []].flat()
  return locations(targets.map((it) => ('uri' in it ? it : { uri: it.targetUri, range: it.targetSelectionRange })))
}

function hover(found: Protocol.Hover | null): LspResult {
  const parts = [found?.contents ?? []].flat().map((part) => (typeof part === 'string' ? part : part.value))
  const contents = startOf(parts.join('\n\n').trim(), maxHoverChars)
  return { kind: 'hover', hover: contents ? { contents } : null }
}

/** Errors, then warnings. Hints are an editor's business. */
function problems(diagnostics: Protocol.Diagnostic[], uri: string): Found[] {
  return diagnostics
    .map(({ severity = 1, ...rest }) => ({ severity, ...rest }))
    .filter(({ severity }) => severity <= 2)
    .sort((a, b) => a.severity - b.severity || a.range.start.line - b.range.start.line)
    .map(({ range, severity, message, code }) => {
      const words = typeof message === 'string' ? message : message.value
      return { uri, range, text: `${severity === 1 ? 'error' : 'warning'}: ${words}${code ? ` (${code})` : ''}` }
    })
}

function symbols(found: AnySymbol[] | null | undefined, uri: string, prefix: string = ''): Found[] {
  return (found ?? []).flatMap((symbol) => {
    const text = `${kindNames.get(symbol.kind) ?? 'symbol'} ${prefix}${symbol.name}`
    if ('location' in symbol) return { range: fileStart, ...symbol.location, text }
    return [{ uri, range: symbol.selectionRange, text }, ...symbols(symbol.children, uri, `${prefix}${symbol.name}.`)]
  })
}

function locations(found: Found[]): LspResult {
  const sources = new Map<string, string[] | undefined>()
  const describe = ({ uri, range, text }: Found): LspLocation => {
    const file = pathOf(uri)
    if (text === undefined && !sources.has(file)) sources.set(file, sourceIfReadable(file)?.split('\n'))
    const shown = text ?? sources.get(file)?.[range.start.line] ?? ''
    const path = isInside(process.cwd(), file) ? relative('.', file) : file
    return { uri, range, path, text: startOf(shown.replace(/\s+/g, ' ').trim(), maxTextChars) }
  }
  return { kind: 'locations', locations: found.slice(0, maxLocations).map(describe), total: found.length }
}
