// A session's log folded into what the chat shows. Live, reloaded and resumed views all come from this one fold.
// An item is replaced, never changed, so that only what is new is drawn again.
import type { AssistantChunk, AssistantMessage, ContentBlock, LlmRetry, Message } from '../../../../sdk/index.ts'
import type { ResultBlock, SessionEvent, SubagentProgress, TurnEnd } from '../../../../sdk/index.ts'
import { asRecord, asText, duration } from '../format.ts'

export interface NestedCall {
  callId: unknown
  name: string
  arguments: unknown
  isError?: boolean
}

export interface Subagent extends Pick<SubagentProgress, 'id' | 'label' | 'end'> {
  calls: string[]
}

export interface Call {
  kind: 'call'
  name: string
  arguments: string
  startedAt?: number
  /** The calls that it made itself, as `run_code` does. */
  nested?: NestedCall[]
  subagents?: Subagent[]
  result?: { content: ResultBlock[]; isError: boolean; ms?: number; view?: unknown }
}

export interface Totals {
  steps: number
  input: number
  cached: number
  output: number
  /** Of the latest request. */
  firstTokenMs?: number
}

export type Item =
  | Call
  | { kind: 'message'; message: Message }
  | { kind: 'reply'; blocks: (ContentBlock | undefined)[]; isStreaming: boolean }
  | { kind: 'note'; tone: 'plain' | 'error'; text: string }
  | { kind: 'command'; line: string; text?: string; isError?: boolean }
  | { kind: 'turn'; turn: number; ms: number; totals: Totals }

const endings: Record<string, string> = {
  aborted: 'Stopped.',
  rejected: 'A plugin rejected the step.',
  'max-tokens': "The reply was cut off at the model's output limit.",
  'max-steps': 'The turn has used all of its steps.',
  interrupted: 'The turn was interrupted before it ended.',
}

const noTotals: Totals = { steps: 0, input: 0, cached: 0, output: 0 }

export class Transcript {
  readonly items: Item[] = []
  totals: Totals = noTotals
  isPlanning = false
  isInTurn = false
  /** Where the items are that later events add to. */
  readonly #places = new Map<string, number>()
  #turn = { startedAt: 0, totals: noTotals }
  #requestedAt: number | undefined

  add({ type, time, data }: SessionEvent): void {
    const fields = asRecord(data)
    switch (type) {
      case 'turn/start':
        this.isInTurn = true
        this.#turn = { startedAt: time, totals: noTotals }
        return
      case 'turn/end':
        return this.#endTurn(data as TurnEnd, time)
      case 'user/message':
        return this.#put({ kind: 'message', message: data as Message })
      case 'request/sent':
        if (fields.step === undefined) return
        this.#requestedAt = time
        return this.#dropPartialReply()
      case 'assistant/chunk':
        return this.#addChunk((data as AssistantChunk).chunk, time)
      case 'assistant/message':
        return this.#addReply(data as AssistantMessage)
      case 'tool/call':
        return this.#change<Call>(`call ${fields.callId}`, () => ({ startedAt: time }))
      case 'tool/result':
        return this.#addResult(fields, time)
      case 'tool/nested-call': {
        const root = `call ${fields.rootCallId}`
        if (this.#places.has(root)) this.#places.set(`nested ${fields.callId}`, this.#places.get(root)!)
        return this.#change<Call>(root, ({ nested = [] }) => ({ nested: [...nested, data as NestedCall] }))
      }
      case 'tool/nested-result':
        return this.#change<Call>(`nested ${fields.callId}`, ({ nested }) => ({
          nested: nested?.map((call) =>
            call.callId === fields.callId ? { ...call, isError: fields.isError === true } : call,
          ),
        }))
      case 'llm/retry': {
        const { failure, delayMs } = data as LlmRetry
        return this.#note(`Trying again in ${duration(delayMs)}: ${failure.message}`)
      }
      case 'history/replace':
        return this.#note(
          `The history that the model sees was changed (${asText(fields.reason)}). The log keeps it all.`,
        )
      case 'sandbox/mode':
        this.isPlanning = fields.readOnly === true
        return
      case 'command/run':
        return this.#put(
          { kind: 'command', line: `/${fields.name}${fields.args ?? ''}` },
          `command ${fields.commandId}`,
        )
      case 'command/done':
        return this.#change(`command ${fields.commandId}`, () => ({
          text: asText(fields.text),
          isError: fields.kind === 'error',
        }))
    }
  }

  /** Apart from `add`, because a plugin may use these names too: only the supervisor's events have no source. */
  addSubagentEvent({ type, data }: SessionEvent): void {
    const { id, label, call, end } = data as SubagentProgress
    if (type === 'subagent/start') {
      // The log does not say which call started it, only what that call named it.
      const isRunning = (item: Item): item is Call => item.kind === 'call' && !!item.startedAt && !item.result
      const named = this.items.findLastIndex(
        (item) => isRunning(item) && !item.subagents && item.arguments.includes(label),
      )
      const place = named >= 0 ? named : this.items.findLastIndex(isRunning)
      if (place >= 0) this.#places.set(id, place)
      return this.#change<Call>(id, ({ subagents = [] }) => ({ subagents: [...subagents, { id, label, calls: [] }] }))
    }
    const advanced = (child: Subagent): Subagent =>
      call ? { ...child, calls: [...child.calls, call.name] } : { ...child, end }
    this.#change<Call>(id, ({ subagents }) => ({
      subagents: subagents?.map((child) => (child.id === id ? advanced(child) : child)),
    }))
  }

  #addChunk(chunk: AssistantChunk['chunk'], time: number): void {
    if (this.#requestedAt !== undefined && chunk.type !== 'finish') {
      const firstTokenMs = time - this.#requestedAt
      this.#count((totals) => ({ ...totals, firstTokenMs }))
      this.#requestedAt = undefined
    }
    if (chunk.type !== 'text-delta' && chunk.type !== 'reasoning-delta') return
    if (!this.#places.has('reply')) this.#put({ kind: 'reply', blocks: [], isStreaming: true }, 'reply')
    this.#change<Item & { kind: 'reply' }>('reply', (reply) => {
      const blocks = reply.blocks.slice()
      const text = asText(asRecord(blocks[chunk.index]).text) + chunk.text
      blocks[chunk.index] = { type: chunk.type === 'text-delta' ? 'text' : 'reasoning', text }
      return { blocks }
    })
  }

  #addReply({ message: { content }, usage }: AssistantMessage): void {
    const blocks = content.filter(({ type }) => type !== 'tool-call')
    if (this.#places.has('reply')) this.#change('reply', () => ({ blocks, isStreaming: false }))
    else if (blocks.length > 0) this.#put({ kind: 'reply', blocks, isStreaming: false })
    this.#places.delete('reply')
    for (const block of content) {
      if (block.type !== 'tool-call') continue
      this.#put({ kind: 'call', name: block.name, arguments: block.arguments }, `call ${block.id}`)
    }
    const { inputTokens = 0, outputTokens = 0, cacheReadTokens = 0 } = usage ?? {}
    this.#count((totals) => ({
      ...totals,
      steps: totals.steps + 1,
      input: totals.input + inputTokens + cacheReadTokens,
      cached: totals.cached + cacheReadTokens,
      output: totals.output + outputTokens,
    }))
  }

  #addResult({ message, view }: Record<string, unknown>, time: number): void {
    const [block] = (message as Message).content
    if (block?.type !== 'tool-result') return
    const { toolCallId, content, isError = false } = block
    this.#change<Call>(`call ${toolCallId}`, ({ startedAt }) => ({
      result: { content, isError, view, ms: startedAt && time - startedAt },
    }))
  }

  #endTurn({ turn, reason: { kind, failure } }: TurnEnd, time: number): void {
    this.isInTurn = false
    this.#dropPartialReply()
    if (kind !== 'completed')
      this.#note(failure?.message ?? endings[kind] ?? kind, kind === 'error' ? 'error' : 'plain')
    this.#put({ kind: 'turn', turn, ms: time - this.#turn.startedAt, totals: this.#turn.totals })
  }

  /** What a failed request had streamed is not part of the conversation. */
  #dropPartialReply(): void {
    this.#change('reply', () => ({ blocks: [], isStreaming: false }))
    this.#places.delete('reply')
  }

  #count(change: (totals: Totals) => Totals): void {
    this.totals = change(this.totals)
    this.#turn.totals = change(this.#turn.totals)
  }

  #note(text: string, tone: 'plain' | 'error' = 'plain'): void {
    this.#put({ kind: 'note', tone, text })
  }

  #put(item: Item, name?: string): void {
    if (name) this.#places.set(name, this.items.length)
    this.items.push(item)
  }

  #change<Kind extends Item>(name: string, change: (item: Kind) => Partial<Kind>): void {
    const place = this.#places.get(name)
    if (place !== undefined) this.items[place] = { ...this.items[place], ...change(this.items[place] as Kind) } as Item
  }
}
