// The shape of fetch. The request itself is the guest runtime's, and goes through the supervisor's egress gate.
import { Headers } from 'headers-polyfill'
import { native, scope } from '../bridge.ts'
import { joinBytes } from '../bytes.ts'
import type { ByteSource } from '../bytes.ts'

type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>
type BodyInit = string | ByteSource | URLSearchParams | AsyncIterable<Uint8Array> | null | undefined
type HeadersInit = ConstructorParameters<typeof Headers>[0]

interface RequestInit {
  method?: string
  headers?: HeadersInit
  body?: BodyInit
  signal?: AbortSignal | null
}

interface ResponseInit {
  status?: number
  statusText?: string
  headers?: HeadersInit
}

function chunksOf(body: NonNullable<BodyInit>, headers: Headers): Chunks {
  if (ArrayBuffer.isView(body) || body instanceof ArrayBuffer) return [joinBytes([body])]
  if (typeof body === 'object' && Symbol.asyncIterator in body) return body
  const type = body instanceof URLSearchParams ? 'application/x-www-form-urlencoded' : 'text/plain'
  if (!headers.has('content-type')) headers.set('content-type', `${type};charset=UTF-8`)
  return [new TextEncoder().encode(String(body))]
}

let takeBody: (message: Message) => Promise<Uint8Array<ArrayBuffer> | undefined>

/** Streams are a heavy library, so a body becomes one only when `body` or `clone` asks for it. */
class Message {
  readonly headers: Headers
  #chunks: Chunks | null
  #stream?: ReadableStream<Uint8Array>
  #used = false

  static {
    takeBody = async (message) => (message.#chunks ? message.bytes() : undefined)
  }

  constructor(body: BodyInit, headers: HeadersInit) {
    this.headers = new Headers(headers)
    this.#chunks = body == null ? null : chunksOf(body, this.headers)
  }

  get body(): ReadableStream<Uint8Array> | null {
    return this.#chunks && (this.#stream ??= ReadableStream.from(this.#chunks))
  }

  get bodyUsed(): boolean {
    return this.#used || Boolean(this.#stream?.locked)
  }

  protected forkBody(): ReadableStream<Uint8Array> | null {
    this.#assertUnused()
    const [own, fork = null] = this.body?.tee() ?? []
    this.#stream = own
    return fork
  }

  #assertUnused(): void {
    if (this.bodyUsed) throw new TypeError('The body has already been read')
  }

  async bytes(): Promise<Uint8Array<ArrayBuffer>> {
    this.#assertUnused()
    this.#used = this.#chunks !== null
    return joinBytes(await Array.fromAsync<Uint8Array>(this.#stream ?? this.#chunks ?? []))
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await this.bytes()).buffer
  }

  async text(): Promise<string> {
    return new TextDecoder().decode(await this.bytes())
  }

  async json(): Promise<unknown> {
    return JSON.parse(await this.text())
  }
}

export class Request extends Message {
  readonly url: string
  readonly method: string
  readonly signal: AbortSignal

  constructor(input: string | URL | Request, init: RequestInit = {}) {
    const base = input instanceof Request ? input : undefined
    const body = init.body ?? base?.body
    super(body, init.headers ?? base?.headers)
    this.url = base?.url ?? new URL(String(input)).href
    this.method = (init.method ?? base?.method ?? 'GET').toUpperCase()
    this.signal = init.signal ?? base?.signal ?? new AbortController().signal
    if (body != null && ['GET', 'HEAD'].includes(this.method)) {
      throw new TypeError(`A ${this.method} request cannot have a body`)
    }
  }

  clone(): Request {
    return new Request(this, { body: this.forkBody() })
  }
}

export class Response extends Message {
  readonly status: number
  readonly statusText: string
  readonly url: string = ''
  readonly redirected: boolean = false

  constructor(body?: BodyInit, init: ResponseInit = {}) {
    super(body, init.headers)
    this.status = init.status ?? 200
    this.statusText = init.statusText ?? ''
  }

  static json(value: unknown, init: ResponseInit = {}): Response {
    const headers = new Headers(init.headers)
    if (!headers.has('content-type')) headers.set('content-type', 'application/json')
    return new Response(JSON.stringify(value), { ...init, headers })
  }

  get ok(): boolean {
    return this.status >= 200 && this.status < 300
  }

  clone(): Response {
    return Object.assign(new Response(this.forkBody(), this), { url: this.url, redirected: this.redirected })
  }
}

export async function fetch(input: string | URL | Request, init?: RequestInit): Promise<Response> {
  const request = new Request(input, init)
  const { method, headers, signal } = request
  const url = request.url.split('#')[0]!
  const body = await takeBody(request)
  signal.throwIfAborted()
  const reply = await scope.__cordon.fetch(
    { url, method, headers: [...headers], ...(body && { body: native('toBase64', body) }) },
    signal,
  )
  return Object.assign(new Response(reply.body, reply), { url: reply.url, redirected: reply.url !== url })
}

export { Headers }
