// Libraries are separate scripts, so they find the eager part, and each other, through one global.
import type { Natives } from '../runner/natives.ts'

/** Each is a file in libraries/, built to a script of the same name. */
export const libraryNames = [
  'ajv',
  'buffer',
  'clone',
  'crypto',
  'dsh',
  'encoding',
  'events',
  'fetch',
  'harness',
  'inspect',
  'path',
  'streams',
  'url',
  'util',
] as const

export type LibraryName = (typeof libraryNames)[number]

export interface Bridge {
  native(name: string, args: unknown[]): unknown
  /** A library's exports. It is evaluated at most once. */
  load(name: LibraryName): Record<string, unknown>
}

export interface FetchRequest {
  url: string
  method: string
  headers: [string, string][]
  /** In base64. */
  body?: string
}

export interface FetchReply {
  status: number
  statusText: string
  url: string
  headers: [string, string][]
  body: AsyncIterable<Uint8Array>
}

interface IsolateScope {
  __cordonGlobals: Bridge
  /** Provided by the guest runtime. */
  __cordon: {
    library(name: LibraryName): Record<string, unknown>
    fetch(request: FetchRequest, signal: AbortSignal): Promise<FetchReply>
  }
}

export const scope = globalThis as unknown as IsolateScope

export function native<Name extends keyof Natives>(
  name: Name,
  ...args: Parameters<Natives[Name]>
): ReturnType<Natives[Name]> {
  return scope.__cordonGlobals.native(name, args) as ReturnType<Natives[Name]>
}

export function load<Exports>(name: LibraryName): Exports {
  return scope.__cordonGlobals.load(name) as Exports
}
