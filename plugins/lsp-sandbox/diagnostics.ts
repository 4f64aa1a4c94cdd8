// A server that publishes diagnostics never says which are its last word. So it is asked, wherever it can be.
import { fileURLToPath } from 'node:url'
import type { Diagnostic, FullDocumentDiagnosticReport, PublishDiagnosticsParams } from 'vscode-languageserver-protocol'
import { uriOf } from './documents.ts'
import type { Server } from './server.ts'

const tsserverRequest = 'typescript.tsserverRequest'
/** Published diagnostics count as complete when no others follow for this long. */
const quietMs = 500

interface TsserverDiagnostic {
  start: { line: number; offset: number }
  end: { line: number; offset: number }
  text: string
  code?: number
  category: string
}

export function diagnosticsOf(server: Server, file: string, signal?: AbortSignal): Promise<Diagnostic[]> {
  const { diagnosticProvider, executeCommandProvider } = server.capabilities
  if (diagnosticProvider) return pull(server, file, signal)
  if (executeCommandProvider?.commands.includes(tsserverRequest)) return askTsserver(server, file, signal)
  return awaitPublished(server, file, signal)
}

async function pull(server: Server, file: string, signal?: AbortSignal): Promise<Diagnostic[]> {
  const params = { textDocument: { uri: uriOf(file) } }
  return (await server.request<FullDocumentDiagnosticReport>('textDocument/diagnostic', params, signal)).items
}

async function askTsserver(server: Server, file: string, signal?: AbortSignal): Promise<Diagnostic[]> {
  const found: TsserverDiagnostic[] = []
  for (const check of ['syntacticDiagnosticsSync', 'semanticDiagnosticsSync']) {
    const params = { command: tsserverRequest, arguments: [check, { file: uriOf(file) }] }
    const reply = await server.request<{ body?: TsserverDiagnostic[] }>('workspace/executeCommand', params, signal)
    // Without a list, nothing was checked.
    if (!reply.body) throw new Error('tsserver did not check the file. Ask again.')
    found.push(...reply.body)
  }
  return found.map(({ start, end, text, code, category }) => ({
    range: {
      start: { line: start.line - 1, character: start.offset - 1 },
      end: { line: end.line - 1, character: end.offset - 1 },
    },
    message: text,
    code,
    severity: category === 'error' ? 1 : 2,
  }))
}

async function awaitPublished(server: Server, file: string, signal?: AbortSignal): Promise<Diagnostic[]> {
  const { promise, resolve } = Promise.withResolvers<Diagnostic[]>()
  const sent = server.documents.resend(file)
  let timer: NodeJS.Timeout | undefined
  const hear = ({ uri, version, diagnostics }: PublishDiagnosticsParams): void => {
    if (pathOf(uri) !== file || (version ?? sent) < sent) return
    clearTimeout(timer)
    timer = setTimeout(resolve, quietMs, diagnostics)
  }
  // A server that has only just started may yet offer to be asked, and then it publishes nothing.
  server.news.on('diagnostics', hear).once('pullable', () => resolve(pull(server, file, signal)))
  return server.whileRunning(promise, signal).finally(() => server.news.removeAllListeners())
}

/** Servers differ in what they escape, so URIs are compared as paths. */
export function pathOf(uri: string): string {
  try {
    return fileURLToPath(uri)
  } catch {
    return uri
  }
}
