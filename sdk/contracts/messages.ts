import { Type, type Static } from '@sinclair/typebox'
import { Count, Json, JsonObject, Name, OneOf } from './define.ts'

const TextBlock = Type.Object({ type: Type.Literal('text'), text: Type.String() })

/** `data` is the image itself, in base64. */
const ImageBlock = Type.Object({
  type: Type.Literal('image'),
  attachment: Type.Object({
    mediaType: OneOf('image/png', 'image/jpeg', 'image/webp', 'image/gif'),
    data: Type.String(),
    name: Type.Optional(Type.String()),
  }),
})

/** What a tool can show to the model. */
export const ResultBlock = Type.Union([TextBlock, ImageBlock])
export type ResultBlock = Static<typeof ResultBlock>

export const ToolCallBlock = Type.Object({
  type: Type.Literal('tool-call'),
  id: Name,
  name: Type.String(),
  arguments: Type.String(),
})
export type ToolCallBlock = Static<typeof ToolCallBlock>

export const ContentBlock = Type.Union([
  TextBlock,
  ImageBlock,
  ToolCallBlock,
  Type.Object({ type: Type.Literal('reasoning'), text: Type.String() }),
  Type.Object({
    type: Type.Literal('tool-result'),
    toolCallId: Name,
    content: Type.Array(ResultBlock),
    isError: Type.Optional(Type.Boolean()),
  }),
])
export type ContentBlock = Static<typeof ContentBlock>

/** Who wrote a message. `replayState` is what the adapter needs to send a model's own message back to it. */
export const MessageSource = Type.Object({
  kind: OneOf('user', 'model', 'tool', 'plugin'),
  plugin: Type.Optional(Type.String()),
  form: Type.Optional(Type.String()),
  provider: Type.Optional(Type.String()),
  model: Type.Optional(Type.String()),
  replayState: Type.Optional(Json),
  /** The source as a third party wrote it. It proves nothing. */
  claimed: Type.Optional(Json),
})
export type MessageSource = Static<typeof MessageSource>

/** A tool's result is a `user` message that holds one `tool-result` block. */
export const Message = Type.Object({
  id: Name,
  role: OneOf('user', 'assistant'),
  content: Type.Array(ContentBlock),
  source: MessageSource,
})
export type Message = Static<typeof Message>

/** `inputTokens` leaves out the tokens that were read from the provider's cache. */
export const Usage = Type.Object({
  inputTokens: Count,
  outputTokens: Count,
  cacheReadTokens: Type.Optional(Count),
  cacheWriteTokens: Type.Optional(Count),
  reasoningTokens: Type.Optional(Count),
})
export type Usage = Static<typeof Usage>

export const Failure = Type.Object({
  message: Type.String(),
  code: Type.String(),
  status: Type.Optional(Type.Integer()),
  providerRetryAfterMs: Type.Optional(Type.Number()),
  requestId: Type.Optional(Type.String()),
  /** With the code `CONTEXT_OVERFLOW`, in tokens, as far as the server said. */
  contextWindow: Type.Optional(Count),
  promptTokens: Type.Optional(Count),
})
export type Failure = Static<typeof Failure>

export const ToolSchema = Type.Object({ name: Name, description: Type.String(), parameters: JsonObject })
export type ToolSchema = Static<typeof ToolSchema>

export const StepPosition = Type.Object({ turn: Count, step: Count })
export type StepPosition = Static<typeof StepPosition>
