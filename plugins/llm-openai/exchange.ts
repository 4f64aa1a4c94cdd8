// One request and its reply. Nothing is retried here: each request that a server sees has its own entry in the log.
import { text } from 'node:stream/consumers'
import { finished } from 'node:stream/promises'
import { createParser } from 'eventsource-parser'
import { APIError, OpenAI } from 'openai'
import type { Chunk, Failure, ModelRequest } from '../../sdk/index.ts'
import { writeBody, type Dialect } from './body.ts'
import { ChatReader, chatWriter } from './chat.ts'
import type { Config, Provider } from './config.ts'
import { serverFailure, transportFailure } from './failures.ts'
import { Blocks, ServerFault } from './reader.ts'
import { ResponsesReader, responsesWriter } from './responses.ts'
import { replyOf, send } from './transport.ts'

const drainMs = 2000

const apis = {
  chat: { writer: chatWriter, Reader: ChatReader },
  responses: { writer: responsesWriter, Reader: ResponsesReader },
}

/** The exact bytes that are sent for a request. */
export function bodyOf(request: ModelRequest): Buffer {
  const dialect = request.dialect as Dialect
  return writeBody(apis[dialect.api].writer, request, dialect)
}

export class Server {
  readonly #provider: Provider
  readonly #config: Config
  readonly #client: OpenAI

  constructor(provider: Provider, config: Config) {
    this.#provider = provider
    this.#config = config
    // The client insists on a key; each request replaces or removes it.
    const options = { baseURL: provider.baseURL, apiKey: 'unset', maxRetries: 0, timeout: 2 ** 31 - 1 }
    this.#client = new OpenAI({ ...options, fetch: send, logLevel: 'off' })
  }

  async *stream(request: ModelRequest, key: string | undefined): AsyncGenerator<Chunk> {
    const { idleTimeoutMs, requestTimeoutMs } = this.#config
    const { writer, Reader } = apis[(request.dialect as Dialect).api]
    const blocks = new Blocks()
    const reader = new Reader(blocks)

    const stop = new AbortController()
    const cancel = (): void => stop.abort()
    let failure: Failure | undefined
    const limit = (setting: keyof Config, ms: number, what: string): NodeJS.Timeout =>
      setTimeout(() => {
        const message = `${this.#provider.id} ${what} ${ms / 1000} s. Check the server, or raise ${setting}.`
        failure = { code: 'TIMEOUT', message }
        cancel()
      }, ms)
    const idle = limit('idleTimeoutMs', idleTimeoutMs, 'sent nothing for')
    const overall = limit('requestTimeoutMs', requestTimeoutMs, 'did not finish its reply in')
    request.signal?.addEventListener('abort', cancel)

    let isDone = false
    let drained: Promise<void> | undefined
    try {
      request.signal?.throwIfAborted()
      const headers = { authorization: key ? `Bearer ${key}` : null, 'content-type': 'application/json' }
      const options = { body: bodyOf(request), headers, signal: stop.signal }
      const response = await this.#client.post(writer.path, options).asResponse()
      const reply = replyOf(response)
      if (/json$|html$/.test(response.headers.get('content-type')?.split(';')[0] ?? '')) {
        failure = serverFailure(this.#provider, key, { status: response.status, body: await text(reply) })
      } else {
        const parser = createParser({
          onEvent({ data }) {
            if (data.trim() === '[DONE]') isDone = true
            else if (data.trim() && !isDone) reader.read(JSON.parse(data))
          },
          // llama.cpp has sent its errors as a field of their own.
          onError({ field, value }) {
            if (field === 'error') throw new ServerFault(JSON.parse(value ?? ''))
          },
        })
        const decoder = new TextDecoder()
        for await (const bytes of reply.iterator({ destroyOnReturn: false })) {
          idle.refresh()
          parser.feed(decoder.decode(bytes, { stream: true }))
          yield* blocks.take()
          if (isDone || (reader.reason && writer === responsesWriter)) break
        }
        // The last event may lack its blank line.
        if (!reader.reason) parser.feed('\n\n')
        // Reading the reply to its end, without waiting for that, keeps the connection for the next request.
        drained = finished(reply.resume()).catch(() => {})
      }
    } catch (error) {
      // Once the reply is complete, a broken connection loses only the usage.
      if (!reader.reason || error instanceof ServerFault) failure ??= this.#explain(error, key)
      else failure = undefined
    } finally {
      clearTimeout(idle)
      clearTimeout(overall)
      request.signal?.removeEventListener('abort', cancel)
      if (drained) {
        const patience = setTimeout(cancel, drainMs).unref()
        void drained.then(() => clearTimeout(patience))
      } else cancel()
    }

    yield* blocks.close()
    if (reader.usage) yield { type: 'usage', usage: reader.usage }
    const reason = reader.reason ?? (isDone ? { kind: 'stop' } : undefined)
    if (reason && !failure) yield { type: 'finish', reason, replayState: reader.replayState }
    else {
      failure ??= { code: 'TRANSPORT', message: `The reply from ${this.#provider.id} broke off. Try again.` }
      yield { type: 'finish', reason: { kind: 'error', failure } }
    }
  }

  #explain(error: unknown, key: string | undefined): Failure {
    const provider = this.#provider
    if (error instanceof ServerFault) return serverFailure(provider, key, { body: error.body })
    if (error instanceof SyntaxError) return serverFailure(provider, key, { body: 'an event of the reply is not JSON' })
    if (!(error instanceof APIError) || !error.status) return transportFailure(provider, error)
    const { status, headers, error: body = error.message.replace(/^\d+ /, '') } = error as APIError<number, Headers>
    return serverFailure(provider, key, { status, headers, body })
  }
}
