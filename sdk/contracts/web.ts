import { Type, type Static } from '@sinclair/typebox'
import { Callback, Count, event, method, Name, OneOf, Signal } from './define.ts'
import type { Api, Listeners } from './define.ts'

const MaybeText = Type.Optional(Type.String())
const signal = Type.Optional(Signal)
const patient = { patient: true }

export const WebSearchRequest = Type.Object({
  query: Type.String({ minLength: 1, maxLength: 4096 }),
  maxResults: Type.Optional(Count),
})
export type WebSearchRequest = Static<typeof WebSearchRequest>

export const WebSource = Type.Object({
  url: Type.String(),
  title: MaybeText,
  snippet: MaybeText,
  publishedAt: MaybeText,
})
export type WebSource = Static<typeof WebSource>

/** `content` is an answer that the provider wrote itself. */
export const WebSearchResult = Type.Object({
  content: MaybeText,
  sources: Type.Array(WebSource),
  truncated: Type.Boolean(),
})
export type WebSearchResult = Static<typeof WebSearchResult>

export const WebFetchRequest = Type.Object({ url: Type.String({ maxLength: 8192 }) })
export type WebFetchRequest = Static<typeof WebFetchRequest>

/** `url` is the address after redirects. */
export const WebFetchResult = Type.Object({
  url: Type.String(),
  statusCode: Count,
  body: Type.Object({ kind: OneOf('html', 'text'), content: Type.String() }),
  truncated: Type.Boolean(),
})
export type WebFetchResult = Static<typeof WebFetchResult>

const provider = { id: Name, available: Callback([], Type.Boolean()) }

export const WebSearchProvider = Type.Object({
  ...provider,
  search: Callback([WebSearchRequest, signal], WebSearchResult, patient),
})
export type WebSearchProvider = Static<typeof WebSearchProvider>

export const WebFetchProvider = Type.Object({
  ...provider,
  fetch: Callback([WebFetchRequest, signal], WebFetchResult, patient),
})
export type WebFetchProvider = Static<typeof WebFetchProvider>

/** Of the providers that are available, the one registered last answers. */
export const web = {
  registerSearchProvider: method('register', 'web:provide', [WebSearchProvider]),
  registerFetchProvider: method('register', 'web:provide', [WebFetchProvider]),
  searchProviders: method('sync', 'basic', [], Type.Array(Name)),
  /** Also needs the grant of the tool `web_search`. */
  search: method('async', 'basic', [WebSearchRequest, signal], WebSearchResult),
  /** Also needs the grant of the host. With no provider, the page comes through the egress gate. */
  fetch: method('async', 'basic', [WebFetchRequest, signal], WebFetchResult),
}

export const webEvents = {
  /** A provider came or went. */
  'web/change': event('emit', { listen: 'basic' }, []),
}

declare module '../../kernel/index.ts' {
  interface Context {
    web: Api<typeof web>
  }
  interface Events extends Listeners<typeof webEvents> {}
}
