// A scripted model on loopback that speaks Chat Completions and the Responses API. Benchmarks use it too.
import { once } from 'node:events'
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text as readText } from 'node:stream/consumers'

export interface Call {
  name: string
  args?: unknown
  /** Sent as it is, in place of `args`. */
  rawArguments?: string
  id?: string
}

export interface Reply {
  /** A list is sent as one delta for each element. */
  text?: string | string[]
  reasoning?: string
  calls?: Call[]
  usage?: { input: number; output: number; cached?: number }
  /** In place of the above: the data of each server-sent event. A string is written to the stream as it is. */
  events?: (object | string)[]
  /** With `body`, an HTTP answer that is not a stream. */
  status?: number
  body?: object | string
  headers?: Record<string, string>
  /** Sends what the reply holds, if anything, but no finish; then says nothing more. */
  hang?: boolean
  /** The same, but then drops the connection. */
  cut?: boolean
}

/** An element of `messages` (Chat Completions) or of `input` (Responses). */
export interface Item {
  role?: string
  type?: string
  content?: unknown
  tool_calls?: { id: string; function: { name: string; arguments: string } }[]
  tool_call_id?: string
  call_id?: string
  output?: unknown
  [field: string]: unknown
}

export interface Body {
  model: string
  messages: Item[]
  input?: Item[]
  tools?: { name?: string; function: { name: string; description: string; parameters: object } }[]
  [field: string]: unknown
}

export interface ModelRequest {
  path: string
  headers: IncomingHttpHeaders
  /** Tells one connection from another. */
  clientPort?: number
  raw: string
  body: Body
  /** `performance.now()` when the whole request had arrived, and when the reply's last byte was written. */
  arrivedAt: number
  endedAt?: number
  /** Why the server refused the history, if it did. */
  rejected?: string
}

/** A refused request uses up no reply and no index. */
export type Script = Reply[] | ((request: ModelRequest, index: number) => Reply | Promise<Reply>)

export interface Model {
  /** The base URL, which ends in /v1. */
  url: string
  requests: ModelRequest[]
  close(): Promise<void>
}

export async function startModel(script: Script): Promise<Model> {
  const requests: ModelRequest[] = []
  let answered = 0

  const server = createServer({ keepAliveTimeout: 60_000 }, async (incoming, response) => {
    try {
      const path = incoming.url ?? ''
      if (!/\/(chat\/completions|responses)$/.test(path)) return refuse(response, 404, `no such path: ${path}`)
      const raw = await readText(incoming)
      const arrivedAt = performance.now()
      const request: ModelRequest = { path, headers: incoming.headers, raw, arrivedAt, body: JSON.parse(raw) }
      request.clientPort = incoming.socket.remotePort
      requests.push(request)

      request.rejected = historyFault(request.body.input ?? request.body.messages)
      if (request.rejected) return refuse(response, 400, request.rejected)
      const index = answered++
      const reply = Array.isArray(script) ? script[index] : await script(request, index)
      if (!reply) return refuse(response, 400, `the script has no reply for request ${index + 1}`)
      send(response, reply, path.endsWith('/responses') ? responsesEvents : chatEvents, index)
      request.endedAt = performance.now()
    } catch (error) {
      refuse(response, 400, `the scripted model failed: ${String(error)}`)
    }
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve))
      server.closeAllConnections()
      await closed
    },
  }
}

/** The text of every tool result in the request, oldest first. */
export function toolResults(request: ModelRequest): string[] {
  return (request.body.input ?? request.body.messages).filter(isResult).map((item) => {
    const content = (item.output ?? item.content) as string | { text?: string }[]
    return typeof content === 'string' ? content : content.map((part) => part.text ?? '').join('')
  })
}

function isResult(item: Item): boolean {
  return item.role === 'tool' || item.type === 'function_call_output'
}

function historyFault(items: Item[]): string | undefined {
  const seen = new Set<string>()
  const open = new Set<string | undefined>()
  for (const item of items) {
    if (isResult(item)) {
      const id = item.tool_call_id ?? item.call_id
      if (!open.delete(id)) return `the tool result ${id} answers no open tool call`
      continue
    }
    if (open.size > 0 && item.type !== 'function_call') break
    for (const id of item.type === 'function_call' ? [item.call_id] : (item.tool_calls ?? []).map((call) => call.id)) {
      if (!id || seen.has(id)) return `the tool call id "${id}" is empty or used twice`
      seen.add(id)
      open.add(id)
    }
  }
  return open.size > 0 ? `the tool call ${[...open].join(', ')} has no result` : undefined
}

function refuse(response: ServerResponse, status: number, message: string): void {
  if (!response.headersSent) response.writeHead(status, { 'content-type': 'application/json' })
  response.end(JSON.stringify({ error: { message, type: 'invalid_request_error' } }))
}

type Dialect = (reply: Reply, calls: WireCall[]) => { content: object[]; ending: (object | string)[] }

interface WireCall {
  id: string
  name: string
  arguments: string
}

function send(response: ServerResponse, reply: Reply, dialect: Dialect, index: number): void {
  if (reply.status !== undefined) {
    response.writeHead(reply.status, { 'content-type': 'application/json', ...reply.headers })
    response.end(typeof reply.body === 'string' ? reply.body : JSON.stringify(reply.body ?? {}))
    return
  }
  const calls = (reply.calls ?? []).map((call, position) => ({
    id: call.id ?? `call_${index}_${position}`,
    name: call.name,
    arguments: call.rawArguments ?? JSON.stringify(call.args ?? {}),
  }))
  const { content, ending } = dialect(reply, calls)
  const events = reply.events ?? (reply.hang || reply.cut ? content : [...content, ...ending])
  const stream = events.map((event) => (typeof event === 'string' ? event : `data: ${JSON.stringify(event)}\n\n`))

  response.writeHead(200, { 'content-type': 'text/event-stream', ...reply.headers })
  if (reply.cut) response.write(stream.join(''), () => response.destroy())
  else if (reply.hang) response.write(stream.join(''))
  else response.end(stream.join(''))
}

/** One Chat Completions event, for scripts that spell out `events`. */
export function delta(fields: object, finishReason: string | null = null): object {
  return { object: 'chat.completion.chunk', choices: [{ index: 0, delta: fields, finish_reason: finishReason }] }
}

const defaultUsage: NonNullable<Reply['usage']> = { input: 10, output: 5 }

const chatEvents: Dialect = ({ text = [], reasoning, usage = defaultUsage }, calls) => ({
  content: [
    delta({ role: 'assistant', content: '' }),
    ...(reasoning ? [delta({ reasoning_content: reasoning })] : []),
    ...[text].flat().map((content) => delta({ content })),
    ...calls.flatMap(({ id, name, arguments: json }, index) => [
      delta({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' } }] }),
      delta({ tool_calls: [{ index, function: { arguments: json } }] }),
    ]),
  ],
  ending: [
    delta({}, calls.length > 0 ? 'tool_calls' : 'stop'),
    {
      object: 'chat.completion.chunk',
      choices: [],
      usage: {
        prompt_tokens: usage.input,
        completion_tokens: usage.output,
        total_tokens: usage.input + usage.output,
        prompt_tokens_details: { cached_tokens: usage.cached ?? 0 },
      },
    },
    'data: [DONE]\n\n',
  ],
})

const responsesEvents: Dialect = ({ text, reasoning, usage = defaultUsage }, calls) => {
  const content: object[] = [{ type: 'response.created', response: { id: 'resp', status: 'in_progress' } }]
  const output: object[] = []
  const add = (empty: object, filled: object, kind: string, pieces: string[]): void => {
    const output_index = output.length
    const start = { id: `item_${output_index}`, ...empty }
    const item = { ...start, ...filled }
    output.push(item)
    content.push({ type: 'response.output_item.added', output_index, item: start })
    for (const delta of pieces) content.push({ type: `response.${kind}.delta`, output_index, item_id: item.id, delta })
    content.push({ type: 'response.output_item.done', output_index, item })
  }
  if (reasoning) {
    const filled = { summary: [{ type: 'summary_text', text: reasoning }], encrypted_content: `sealed:${reasoning}` }
    add({ type: 'reasoning', summary: [] }, filled, 'reasoning_summary_text', [reasoning])
  }
  if (text !== undefined) {
    const pieces = [text].flat()
    const filled = { content: [{ type: 'output_text', text: pieces.join('') }] }
    add({ type: 'message', role: 'assistant', content: [] }, filled, 'output_text', pieces)
  }
  for (const { id, name, arguments: json } of calls) {
    const empty = { type: 'function_call', call_id: id, name, arguments: '' }
    add(empty, { arguments: json }, 'function_call_arguments', [json])
  }
  const counts = {
    input_tokens: usage.input,
    output_tokens: usage.output,
    total_tokens: usage.input + usage.output,
    input_tokens_details: { cached_tokens: usage.cached ?? 0 },
  }
  const response = { id: 'resp', status: 'completed', output, usage: counts }
  return { content, ending: [{ type: 'response.completed', response }] }
}
