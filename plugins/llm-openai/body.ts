// Invariant: a body depends on the request alone, dialect included, so the session log is enough to rebuild it.
import type { ContentBlock, Message, ModelRequest } from '../../sdk/index.ts'

export type Dialect = {
  api: 'chat' | 'responses'
  capField?: 'max_completion_tokens'
  /** Every assistant message carries this field, if only empty. Otherwise reasoning returns as it came. */
  reasoningField?: 'reasoning_content'
  /** Reasoning is turned off by `thinking`, not by an effort. */
  thinkingSwitch?: boolean
  images?: boolean
  extraBody?: Record<string, unknown>
}

/** What one message becomes. `later` waits for the end of a run of tool results, which nothing may interrupt. */
export interface Items {
  now: object[]
  later?: object[]
}

/** One API's way to write a request. */
export interface Writer {
  path: string
  listName: string
  fields(request: ModelRequest, dialect: Dialect): object
  opening(request: ModelRequest): object[]
  items(message: Message, request: ModelRequest, dialect: Dialect): Items
}

interface Encoded {
  key: string
  isResult: boolean
  now: Buffer
  later: Buffer
}

/** Messages keep their identity from step to step, so each is serialised once. */
const cache = new WeakMap<Message, Encoded>()

export function writeBody(writer: Writer, request: ModelRequest, dialect: Dialect): Buffer {
  const key = JSON.stringify([request.provider, request.model, dialect.api, dialect.reasoningField, dialect.images])
  const parts = [encode(writer.opening(request))]
  let waiting: Buffer[] = []
  for (const message of request.messages) {
    let encoded = cache.get(message)
    if (encoded?.key !== key) {
      const { now, later = [] } = writer.items(message, request, dialect)
      encoded = { key, isResult: blocksOf(message, 'tool-result').length > 0, now: encode(now), later: encode(later) }
      cache.set(message, encoded)
    }
    if (!encoded.isResult && waiting.length > 0) {
      parts.push(...waiting)
      waiting = []
    }
    parts.push(encoded.now)
    if (encoded.later.length > 0) waiting.push(encoded.later)
  }

  const list = parts.concat(waiting).filter((part) => part.length > 0)
  list[0] &&= list[0].subarray(1)
  const fields = JSON.stringify({
    ...writer.fields(request, dialect),
    ...dialect.extraBody,
    [writer.listName]: undefined,
  })
  return Buffer.concat([Buffer.from(`${fields.slice(0, -1)},"${writer.listName}":[`), ...list, Buffer.from(']}')])
}

/** Each item has a comma before it. Half of a surrogate pair, as cut text may end in, makes strict servers refuse. */
function encode(items: object[]): Buffer {
  const whole = (_: string, value: unknown): unknown => (typeof value === 'string' ? value.toWellFormed() : value)
  return Buffer.from(items.map((item) => `,${JSON.stringify(item, whole)}`).join(''))
}

type Block<T> = Extract<ContentBlock, { type: T }>

export function blocksOf<T extends ContentBlock['type']>(from: { content: ContentBlock[] }, type: T): Block<T>[] {
  return from.content.filter((block): block is Block<T> => block.type === type)
}

export function textIn(from: { content: ContentBlock[] }, { images }: Dialect): string {
  const omitted = images ? [] : ['[An image is left out here: this model is not set up to take images.]']
  return from.content
    .flatMap((block) => (block.type === 'text' ? [block.text] : block.type === 'image' ? omitted : []))
    .join('\n')
}

export function imageUrlsIn(from: { content: ContentBlock[] }, { images }: Dialect): string[] {
  return images
    ? blocksOf(from, 'image').map(({ attachment }) => `data:${attachment.mediaType};base64,${attachment.data}`)
    : []
}

/** Servers that parse earlier calls refuse the whole history over one call that is not a JSON object. */
export function argumentsOf(call: Block<'tool-call'>): string {
  try {
    if (Object.getPrototypeOf(JSON.parse(call.arguments)) === Object.prototype) return call.arguments
  } catch {
    // The call's result has told the model so.
  }
  return JSON.stringify({ invalid_arguments: call.arguments })
}
