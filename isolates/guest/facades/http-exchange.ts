// Stand-ins for Node's request and response, which an isolate lacks and which need a socket in a worker.
import type { EventEmitter } from 'node:events'
import type { ResponsePart, RouteRequest, WebRoute } from '../../../sdk/contracts/web-server.ts'
import { scope } from '../../globals/bridge.ts'

type HeaderValue = string | number | readonly string[]
type Chunk = string | Uint8Array

const bufferedBytes = 256 * 1024

/** Only a client that the web app has authenticated gets this far, which is what plugins test an address for. */
export const localSocket = { remoteAddress: '127.0.0.1', setTimeout() {}, setNoDelay() {}, setKeepAlive() {} }

let Emitter: typeof EventEmitter | undefined

function emitter(): EventEmitter {
  Emitter ??= scope.__cordon.library('events').default as typeof EventEmitter
  return new Emitter()
}

export function incoming({
  method,
  url,
  headers,
  body,
}: RouteRequest): EventEmitter & { socket: object; aborted: boolean } {
  let decoder: InstanceType<typeof TextDecoder> | undefined
  let isFlowing = false
  let paused: PromiseWithResolvers<void> | undefined
  async function* chunks(): AsyncGenerator<Chunk> {
    for await (const bytes of body()) yield decoder ? decoder.decode(bytes, { stream: true }) : Buffer.from(bytes)
  }
  async function flow(): Promise<void> {
    if (isFlowing) return
    isFlowing = true
    try {
      for await (const chunk of chunks()) {
        await paused?.promise
        if (request.destroyed) return
        request.emit('data', chunk)
      }
      Object.assign(request, { complete: true, readable: false, readableEnded: true })
      request.emit('end')
    } catch (error) {
      if (request.listenerCount('error') > 0) request.emit('error', error)
    }
  }
  const socket = Object.assign(emitter(), localSocket)
  const request = Object.assign(emitter(), {
    ...{ method, url, socket, connection: socket, httpVersion: '1.1', complete: false, destroyed: false },
    ...{ readable: true, aborted: false, rawHeaders: headers.flatMap(({ name, value }) => [name, value]) },
    headers: Object.fromEntries(headers.map(({ name, value }) => [name.toLowerCase(), value])),
    [Symbol.asyncIterator]: chunks,
    setEncoding: (encoding: string): void => void (decoder = new TextDecoder(encoding)),
    setTimeout() {},
    resume(): void {
      paused?.resolve()
      paused = undefined
      void flow()
    },
    pause: (): void => void (paused ??= Promise.withResolvers()),
    destroy: (): void => void (request.destroyed = true),
    pipe(target: NodeJS.WritableStream, { end = true } = {}): unknown {
      request.on('data', (chunk) => target.write(chunk) === false && request.pause())
      request.on('end', () => end && target.end())
      return target.on('drain', request.resume)
    },
  })
  return request.on('newListener', (event) => void (event === 'data' && flow()))
}

/** Runs a handler, and gives what it writes as it writes it. */
export async function* exchange(
  handler: WebRoute['handler'],
  routed: RouteRequest,
  report: (error: unknown) => void,
): AsyncGenerator<ResponsePart> {
  const headers = new Map<string, HeaderValue>()
  const parts: ResponsePart[] = []
  let buffered = 0
  let wake = (): void => {}

  function sendHead(): void {
    if (response.headersSent) return
    response.headersSent = true
    const list = [...headers].flatMap(([name, values]) => [values].flat().map((value) => ({ name, value: `${value}` })))
    parts.push({ head: { status: response.statusCode, headers: list } })
    wake()
  }
  function write(chunk?: unknown, ...rest: unknown[]): boolean {
    if (response.writableEnded) return false
    sendHead()
    const encoding = typeof rest[0] === 'string' ? (rest[0] as BufferEncoding) : undefined
    const data = typeof chunk === 'string' ? Buffer.from(chunk, encoding) : chunk
    for (let start = 0; data instanceof Uint8Array && start < data.length; start += bufferedBytes) {
      parts.push({ data: Buffer.from(data.subarray(start, start + bufferedBytes)) })
      buffered += parts.at(-1)!.data!.length
    }
    const callback = [chunk, ...rest].find((argument) => typeof argument === 'function')
    if (callback) queueMicrotask(callback as () => void)
    wake()
    return buffered < bufferedBytes
  }
  const request = incoming(routed)
  const response = Object.assign(emitter(), {
    ...{ statusCode: 200, headersSent: false, writable: true, writableEnded: false, destroyed: false, req: request },
    ...{ write, flushHeaders: sendHead, setTimeout() {}, socket: request.socket, writableFinished: false },
    setHeader: (name: string, value: HeaderValue): unknown => headers.set(name.toLowerCase(), value) && response,
    getHeader: (name: string): HeaderValue | undefined => headers.get(name.toLowerCase()),
    getHeaders: (): object => Object.fromEntries(headers),
    hasHeader: (name: string): boolean => headers.has(name.toLowerCase()),
    removeHeader: (name: string): void => void headers.delete(name.toLowerCase()),
    writeHead(status: number, ...rest: unknown[]): unknown {
      response.statusCode = status
      const given = rest.find((argument) => typeof argument === 'object') ?? {}
      for (const [name, value] of Object.entries(given)) if (value !== undefined) response.setHeader(name, value)
      sendHead()
      return response
    },
    end(...args: unknown[]): unknown {
      write(...args)
      response.writableEnded = true
      return response
    },
    destroy(): void {
      response.destroyed = response.writableEnded = true
      wake()
    },
  })

  routed.signal.addEventListener('abort', response.destroy)
  Promise.try(handler, request as never, response as never).catch((error: unknown) => {
    report(error)
    if (!response.headersSent) response.writeHead(500)
    response.end()
  })
  try {
    while (!response.destroyed && (parts.length > 0 || !response.writableEnded)) {
      if (parts.length === 0) await new Promise<void>((resolve) => (wake = resolve))
      const wasFull = buffered >= bufferedBytes
      buffered = 0
      yield* parts.splice(0)
      if (wasFull) response.emit('drain')
    }
    response.writableFinished = !response.destroyed
    if (response.writableFinished) response.emit('finish')
  } finally {
    routed.signal.removeEventListener('abort', response.destroy)
    response.destroy()
    request.aborted = !response.writableFinished
    if (request.aborted) request.emit('aborted')
    for (const side of [request, response]) side.emit('close')
  }
}
