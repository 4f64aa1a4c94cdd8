// Parsing is the runner's, so a URL means the same here as it does to the egress gate.
import type { UrlParts } from '../../runner/natives.ts'
import { native } from '../bridge.ts'

type Pair = [string, string]

const wellFormed = (value: unknown): string => String(value).toWellFormed()

function formEncode(text: string): string {
  return encodeURIComponent(text).replace(/[!'()~]|%20/g, (match) =>
    match === '%20' ? '+' : `%${match.charCodeAt(0).toString(16).toUpperCase()}`,
  )
}

/** Gives a URL's parameters their content, and the way to report a change. */
let attach: (params: URLSearchParams, search: string, onChange: (query: string) => void) => void

export class URLSearchParams {
  #pairs: Pair[]
  #onChange?: (query: string) => void

  static {
    attach = (params, search, onChange) => {
      params.#pairs = native('parseQuery', search)
      params.#onChange = onChange
    }
  }

  constructor(init?: string | Iterable<Iterable<unknown>> | Record<string, unknown> | null) {
    if (typeof init !== 'object' || init === null) {
      this.#pairs = init == null ? [] : native('parseQuery', String(init))
      return
    }
    const entries = Symbol.iterator in init ? [...(init as Iterable<Iterable<unknown>>)] : Object.entries(init)
    this.#pairs = entries.map((entry) => {
      const pair = Array.from(entry, wellFormed)
      if (pair.length !== 2) throw new TypeError('Each query pair must be a [name, value] tuple')
      return pair as Pair
    })
  }

  #update(pairs: Pair[]): void {
    this.#pairs = pairs
    this.#onChange?.(this.toString())
  }

  get size(): number {
    return this.#pairs.length
  }

  append(name: string, value: unknown): void {
    this.#pairs.push([wellFormed(name), wellFormed(value)])
    this.#update(this.#pairs)
  }

  set(name: string, value: unknown): void {
    const first = this.#pairs.find(matching(name))
    if (!first) return this.append(name, value)
    first[1] = wellFormed(value)
    this.#update(this.#pairs.filter((pair) => pair === first || pair[0] !== first[0]))
  }

  delete(name: string, value?: unknown): void {
    const matches = matching(name, value)
    this.#update(this.#pairs.filter((pair) => !matches(pair)))
  }

  sort(): void {
    this.#update(this.#pairs.sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0)))
  }

  get(name: string): string | null {
    return this.#pairs.find(matching(name))?.[1] ?? null
  }

  getAll(name: string): string[] {
    return this.#pairs.filter(matching(name)).map(([, value]) => value)
  }

  has(name: string, value?: unknown): boolean {
    return this.#pairs.some(matching(name, value))
  }

  forEach(callback: (value: string, name: string, params: this) => void, self?: unknown): void {
    for (const [name, value] of this) callback.call(self, value, name, this)
  }

  entries(): IteratorObject<Pair> {
    return this.#pairs.values().map((pair): Pair => [...pair])
  }

  keys(): IteratorObject<string> {
    return this.entries().map(([name]) => name)
  }

  values(): IteratorObject<string> {
    return this.entries().map(([, value]) => value)
  }

  [Symbol.iterator](): IteratorObject<Pair> {
    return this.entries()
  }

  toString(): string {
    return this.#pairs.map((pair) => pair.map(formEncode).join('=')).join('&')
  }
}

function matching(name: unknown, value?: unknown): (pair: Pair) => boolean {
  const wanted = wellFormed(name)
  return (pair) => pair[0] === wanted && (value === undefined || pair[1] === wellFormed(value))
}

function tryParse(input: unknown, base?: unknown): UrlParts | null {
  return native('parseUrl', String(input), base === undefined ? undefined : String(base))
}

function parse(input: unknown, base?: unknown): UrlParts {
  const parts = tryParse(input, base)
  if (!parts) throw Object.assign(new TypeError('Invalid URL'), { code: 'ERR_INVALID_URL', input: String(input) })
  return parts
}

export class URL {
  #parts: UrlParts
  #params?: URLSearchParams

  static {
    const names = 'href protocol username password host hostname port pathname search hash'.split(' ')
    for (const name of names as (keyof UrlParts)[]) {
      Object.defineProperty(this.prototype, name, {
        enumerable: true,
        configurable: true,
        get(this: URL) {
          return this.#parts[name]
        },
        set(this: URL, value: unknown) {
          this.#parts = name === 'href' ? parse(value) : native('changeUrl', this.#parts.href, name, String(value))
          if (this.#params) this.#attach(this.#params)
        },
      })
    }
  }

  constructor(input: unknown, base?: unknown) {
    this.#parts = parse(input, base)
  }

  static canParse(input: unknown, base?: unknown): boolean {
    return tryParse(input, base) !== null
  }

  static parse(input: unknown, base?: unknown): URL | null {
    return URL.canParse(input, base) ? new URL(input, base) : null
  }

  #attach(params: URLSearchParams): URLSearchParams {
    attach(
      params,
      this.#parts.search,
      (query) => (this.#parts = native('changeUrl', this.#parts.href, 'search', query)),
    )
    return params
  }

  get origin(): string {
    return this.#parts.origin
  }

  get searchParams(): URLSearchParams {
    return (this.#params ??= this.#attach(new URLSearchParams()))
  }

  get [Symbol.toStringTag](): string {
    return 'URL'
  }

  toString(): string {
    return this.#parts.href
  }

  toJSON(): string {
    return this.#parts.href
  }
}

export default {
  URL,
  URLSearchParams,
  fileURLToPath: (url: string | URL) => native('fileUrlToPath', String(url)),
  pathToFileURL: (path: string) => new URL(native('pathToFileUrl', path)),
}
