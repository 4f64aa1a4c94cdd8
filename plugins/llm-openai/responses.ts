// The Responses API without state on the server: reasoning goes back to the model that wrote it, still encrypted.
import type { FinishReason, Message, ModelRequest, Usage } from '../../sdk/index.ts'
import { argumentsOf, blocksOf, imageUrlsIn, textIn, type Dialect, type Writer } from './body.ts'
import { ServerFault, usageFrom, type Blocks, type Call, type Reader } from './reader.ts'

interface ReplayState {
  reasoning: object[]
  phase?: string
}

export const responsesWriter: Writer = {
  path: '/responses',
  listName: 'input',

  fields: ({ model, system, tools, maxTokens, temperature, reasoningEffort: effort }) => ({
    model,
    stream: true,
    store: false,
    include: ['reasoning.encrypted_content'],
    max_output_tokens: maxTokens,
    reasoning: effort ? { effort, summary: effort === 'none' ? undefined : 'auto' } : undefined,
    temperature: effort && effort !== 'none' ? undefined : temperature,
    instructions: system || undefined,
    // Strict mode, the default here, would make every optional argument required.
    tools: tools?.length
      ? tools.map(({ name, description, parameters }) => ({
          type: 'function',
          name,
          description,
          parameters,
          strict: false,
        }))
      : undefined,
  }),

  opening: () => [],

  items(message, request, dialect) {
    if (message.role === 'assistant') return { now: assistantItems(message, request, dialect) }
    const content = contentOf(message, dialect)
    const own = content ? [{ role: 'user', content }] : []
    const results = blocksOf(message, 'tool-result').map((result) => ({
      type: 'function_call_output',
      call_id: result.toolCallId,
      output: contentOf(result, dialect),
    }))
    return results.length > 0 ? { now: results, later: own } : { now: own }
  },
}

function contentOf(from: Pick<Message, 'content'>, dialect: Dialect): string | object[] {
  const text = textIn(from, dialect)
  const images = imageUrlsIn(from, dialect).map((url) => ({ type: 'input_image', image_url: url, detail: 'auto' }))
  return images.length > 0 ? [...(text ? [{ type: 'input_text', text }] : []), ...images] : text
}

function assistantItems(message: Message, { provider, model }: ModelRequest, dialect: Dialect): object[] {
  const { source } = message
  const isOwn = source.provider === provider && source.model === model
  const state = isOwn ? (source.replayState as Partial<ReplayState> | null) : undefined
  const text = textIn(message, dialect)
  const said = [
    ...(text ? [{ role: 'assistant', content: text, phase: state?.phase }] : []),
    ...blocksOf(message, 'tool-call').map((call) => ({
      type: 'function_call',
      call_id: call.id,
      name: call.name,
      arguments: argumentsOf(call),
    })),
  ]
  // The server refuses reasoning that nothing follows.
  return said.length > 0 && Array.isArray(state?.reasoning) ? [...state.reasoning, ...said] : said
}

interface ResponsesEvent {
  type?: string
  error?: object
  delta?: string
  output_index?: number
  item?: Partial<Record<'type' | 'id' | 'call_id' | 'name' | 'arguments' | 'encrypted_content' | 'phase', string>> & {
    summary?: object[]
  }
  response?: {
    error?: object
    incomplete_details?: { reason?: string }
    usage?: {
      input_tokens?: number
      output_tokens?: number
      input_tokens_details?: { cached_tokens?: number; cache_write_tokens?: number }
      output_tokens_details?: { reasoning_tokens?: number }
    }
  }
}

export class ResponsesReader implements Reader {
  reason: FinishReason | undefined
  usage: Usage | undefined
  readonly replayState: ReplayState = { reasoning: [] }
  readonly #blocks: Blocks
  readonly #calls = new Map<number | undefined, Call>()

  constructor(blocks: Blocks) {
    this.#blocks = blocks
  }

  read(data: unknown): void {
    const event = (data ?? {}) as ResponsesEvent
    if (event.error || event.type === 'error') throw new ServerFault(event.error ?? event)
    switch (event.type) {
      case 'response.output_text.delta':
      case 'response.refusal.delta':
        return this.#blocks.write('text', event.delta)
      case 'response.reasoning_summary_text.delta':
      case 'response.reasoning_text.delta':
        return this.#blocks.write('reasoning', event.delta)
      case 'response.reasoning_summary_part.added':
        return this.#separate('reasoning')
      case 'response.function_call_arguments.delta':
        return this.#blocks.writeCall(this.#callOf(event), event.delta ?? '')
      case 'response.output_item.added':
        if (event.item?.type === 'function_call') this.#callOf(event)
        if (event.item?.type === 'message') this.#separate('text')
        return
      case 'response.output_item.done':
        return this.#itemDone(event)
      case 'response.failed':
        throw new ServerFault(event.response?.error ?? { message: 'the reply failed' })
      case 'response.completed':
      case 'response.incomplete':
        return this.#finish(event)
    }
  }

  #separate(type: 'text' | 'reasoning'): void {
    if (this.#blocks.has(type)) this.#blocks.write(type, '\n\n')
  }

  #callOf({ output_index, item }: ResponsesEvent): Call {
    const call = this.#calls.get(output_index) ?? this.#blocks.startCall()
    this.#calls.set(output_index, call)
    call.id ||= item?.call_id ?? ''
    call.name ||= item?.name ?? ''
    return call
  }

  #itemDone(event: ResponsesEvent): void {
    const { type, id, summary = [], encrypted_content, phase, arguments: whole } = event.item ?? {}
    if (type === 'reasoning' && encrypted_content)
      this.replayState.reasoning.push({ type, id, summary, encrypted_content })
    if (type === 'message' && phase) this.replayState.phase = phase
    if (type === 'function_call') {
      const call = this.#callOf(event)
      call.arguments = whole || call.arguments
    }
  }

  #finish({ type, response }: ResponsesEvent): void {
    const usage = response?.usage
    this.usage = usageFrom({
      prompt: usage?.input_tokens,
      output: usage?.output_tokens,
      read: usage?.input_tokens_details?.cached_tokens,
      written: usage?.input_tokens_details?.cache_write_tokens,
      reasoning: usage?.output_tokens_details?.reasoning_tokens,
    })
    const cause = response?.incomplete_details?.reason
    if (type === 'response.completed') this.reason = { kind: 'stop' }
    else if (cause === 'max_output_tokens') this.reason = { kind: 'max-tokens' }
    else throw new ServerFault({ code: cause, message: `the reply was stopped (${cause})` })
  }
}
