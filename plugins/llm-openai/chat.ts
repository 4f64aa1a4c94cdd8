// Chat Completions, as the many servers that imitate it really speak it: any field may be absent, null or empty.
import type { FinishReason, Message, Usage } from '../../sdk/index.ts'
import { argumentsOf, blocksOf, imageUrlsIn, textIn, type Dialect, type Writer } from './body.ts'
import { ServerFault, usageFrom, type Blocks, type Call, type Reader } from './reader.ts'

const reasoningFields = ['reasoning_content', 'reasoning'] as const
type ReplayState = { reasoningField: (typeof reasoningFields)[number] }

export const chatWriter: Writer = {
  path: '/chat/completions',
  listName: 'messages',

  fields({ model, tools, maxTokens, temperature, stop, reasoningEffort }, dialect) {
    const isOff = dialect.thinkingSwitch && (reasoningEffort === 'none' || reasoningEffort === 'off')
    return {
      model,
      stream: true,
      stream_options: { include_usage: true },
      [dialect.capField ?? 'max_tokens']: maxTokens,
      ...(isOff ? { thinking: { type: 'disabled' } } : { reasoning_effort: reasoningEffort }),
      temperature,
      stop,
      tools: tools?.length
        ? tools.map(({ name, description, parameters }) => ({
            type: 'function',
            function: { name, description, parameters },
          }))
        : undefined,
    }
  },

  opening: ({ system }) => (system ? [{ role: 'system', content: system }] : []),

  items(message, { provider }, dialect) {
    if (message.role === 'assistant') return { now: [assistantItem(message, provider, dialect)] }
    const own = userItems(textIn(message, dialect), imageUrlsIn(message, dialect))
    const results = blocksOf(message, 'tool-result')
    if (results.length === 0) return { now: own }
    // A tool message holds only text, so its images follow as the user's.
    const images = results.flatMap((result) => {
      const urls = imageUrlsIn(result, dialect)
      return urls.length > 0 ? userItems(`From the tool call ${result.toolCallId}:`, urls) : []
    })
    return {
      now: results.map((result) => ({
        role: 'tool',
        tool_call_id: result.toolCallId,
        content: textIn(result, dialect) || '(no text)',
      })),
      later: [...images, ...own],
    }
  },
}

function userItems(text: string, imageUrls: string[]): object[] {
  if (imageUrls.length === 0) return text ? [{ role: 'user', content: text }] : []
  const images = imageUrls.map((url) => ({ type: 'image_url', image_url: { url } }))
  return [{ role: 'user', content: [...(text ? [{ type: 'text', text }] : []), ...images] }]
}

function assistantItem(message: Message, provider: string, dialect: Dialect): object {
  const state = message.source.provider === provider ? (message.source.replayState as ReplayState | null) : undefined
  const field = dialect.reasoningField ?? reasoningFields.find((name) => name === state?.reasoningField)
  const calls = blocksOf(message, 'tool-call').map((call) => ({
    id: call.id,
    type: 'function',
    function: { name: call.name, arguments: argumentsOf(call) },
  }))
  return {
    role: 'assistant',
    content: textIn(message, dialect),
    ...(field && {
      [field]: blocksOf(message, 'reasoning')
        .map(({ text }) => text)
        .join(''),
    }),
    ...(calls.length > 0 && { tool_calls: calls }),
  }
}

type Loose<T> = { [K in keyof T]?: Loose<T[K]> | null }

type Fragment = Loose<{ index: number; id: string; function: { name: string; arguments: string | object } }>

type ChatEvent = Loose<{
  error: object
  object: string
  choices: {
    finish_reason: string
    delta: Record<'content' | 'refusal' | 'reasoning' | 'reasoning_content', string> & { tool_calls: Fragment[] }
  }[]
  usage: {
    prompt_tokens: number
    completion_tokens: number
    prompt_cache_hit_tokens: number
    prompt_tokens_details: { cached_tokens: number; cache_write_tokens: number }
    completion_tokens_details: { reasoning_tokens: number }
  }
  timings: { cache_n: number }
}>

export class ChatReader implements Reader {
  reason: FinishReason | undefined
  usage: Usage | undefined
  replayState: ReplayState | undefined
  readonly #blocks: Blocks
  readonly #byIndex = new Map<number, Call>()
  #latest: Call | undefined

  constructor(blocks: Blocks) {
    this.#blocks = blocks
  }

  read(data: unknown): void {
    const event = (data ?? {}) as ChatEvent
    if (event.error || event.object === 'error') throw new ServerFault(event.error ?? event)
    const choice = event.choices?.[0]
    const delta = choice?.delta
    if (delta) {
      const reasoningField = reasoningFields.find((name) => delta[name])
      if (reasoningField) {
        this.replayState ??= { reasoningField }
        this.#blocks.write('reasoning', delta[reasoningField])
      }
      this.#blocks.write('text', delta.content || delta.refusal)
      for (const fragment of delta.tool_calls ?? []) if (fragment) this.#readCall(fragment)
    }
    if (choice?.finish_reason) this.reason = reasonFor(choice.finish_reason)

    const { usage } = event
    if (!usage) return
    this.usage =
      usageFrom({
        prompt: usage.prompt_tokens,
        output: usage.completion_tokens,
        read: usage.prompt_cache_hit_tokens ?? usage.prompt_tokens_details?.cached_tokens ?? event.timings?.cache_n,
        written: usage.prompt_tokens_details?.cache_write_tokens,
        reasoning: usage.completion_tokens_details?.reasoning_tokens,
      }) ?? this.usage
  }

  #readCall(fragment: Fragment): void {
    const { index } = fragment
    const id = String(fragment.id ?? '')
    const name = String(fragment.function?.name ?? '')
    const given = fragment.function?.arguments ?? ''
    const piece = typeof given === 'string' ? given : JSON.stringify(given)
    if (!id && !name && !piece) return

    // The index is only a hint. An id that is new starts a call, and so does a name after a call that is complete.
    let call = index == null ? this.#latest : this.#byIndex.get(index)
    if (id && call?.id !== id && (call?.id || !call)) {
      call = name && index != null ? undefined : this.#blocks.calls.findLast((earlier) => earlier.id === id)
    }
    if (!call && !id && !name) call = this.#latest
    if (call?.name && name && (name !== call.name || (piece.trim() && isComplete(call.arguments)))) call = undefined

    call ??= this.#blocks.startCall()
    call.id ||= id
    call.name ||= name
    if (index != null) this.#byIndex.set(index, call)
    this.#latest = call
    this.#blocks.writeCall(call, piece)
  }
}

function isComplete(json: string): boolean {
  if (!json.trimEnd().endsWith('}')) return false
  try {
    JSON.parse(json)
    return true
  } catch {
    return false
  }
}

function reasonFor(word: string): FinishReason {
  if (word === 'length') return { kind: 'max-tokens' }
  if (['content_filter', 'insufficient_system_resource', 'error', 'abort'].includes(word)) {
    throw new ServerFault({ code: word, message: `the reply was stopped (${word})` })
  }
  return { kind: 'stop' }
}
