import { Type, type Static } from '@sinclair/typebox'
import { Count, method, OneOf, Signal } from './define.ts'
import type { Api } from './define.ts'

const Text = Type.String()

/** As in the protocol, both count from 0, and `character` in UTF-16 units. */
export const LspPosition = Type.Object({ line: Count, character: Count })
export const LspRange = Type.Object({ start: LspPosition, end: LspPosition })

/** `filePath` chooses the server. `workspaceSymbol` takes a `query`; the first four operations take a `position`. */
export const LspQuery = Type.Object({
  operation: OneOf(
    'goToDefinition',
    'findReferences',
    'goToImplementation',
    'hover',
    'documentSymbol',
    'workspaceSymbol',
    'diagnostics',
  ),
  filePath: Text,
  position: Type.Optional(LspPosition),
  query: Type.Optional(Text),
})
export type LspQuery = Static<typeof LspQuery>

/** `path` is relative to the workspace where it can be. `text` is the line of source, the symbol or the problem. */
export const LspLocation = Type.Object({ uri: Text, range: LspRange, path: Text, text: Text })
export type LspLocation = Static<typeof LspLocation>

export const LspResult = Type.Union([
  /** `total` also counts those that were left out. */
  Type.Object({ kind: Type.Literal('locations'), locations: Type.Array(LspLocation), total: Count }),
  Type.Object({ kind: Type.Literal('hover'), hover: Type.Union([Type.Null(), Type.Object({ contents: Text })]) }),
])
export type LspResult = Static<typeof LspResult>

export const lsp = {
  /** The answer is about the files as they are now. A language server may run the project's code, as a command may. */
  query: method('async', 'shell', [LspQuery, Type.Optional(Signal)], LspResult, { patient: true }),
}

export type Lsp = Api<typeof lsp>

declare module '../../kernel/index.ts' {
  interface Context {
    lsp: Lsp
  }
}
