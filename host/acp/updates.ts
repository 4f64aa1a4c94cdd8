// A session's events as the updates of the Agent Client Protocol, and an editor's prompt as a task.
import { resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { RequestError } from '@agentclientprotocol/sdk'
import type { ContentBlock as EditorBlock, PlanEntry, SessionUpdate, ToolKind } from '@agentclientprotocol/sdk'
import type { AssistantChunk } from '../../sdk/contracts/llm.ts'
import type { ContentBlock, Message, ResultBlock, ToolCallBlock } from '../../sdk/contracts/messages.ts'
import type { SessionEvent } from '../../sdk/contracts/sessions.ts'
import { oneLine } from '../terminal-text.ts'

const toolsByKind: [ToolKind, RegExp][] = [
  ['read', /^(read|read_image)$/],
  ['edit', /^(write|edit|str_replace_editor)$/],
  ['search', /^(glob|grep|lsp|web_search)$/],
  ['execute', /^(bash|run_code|terminal_\w+)$/],
  ['fetch', /^web_fetch$/],
]
const imageTypes = ['image/png', 'image/jpeg', 'image/webp', 'image/gif'] as const

/** Give it events in order. `isReplay` is for a stored session, whose prompts and chunks the editor has not seen. */
export function translator(workspace: string, isReplay: boolean): (event: SessionEvent) => SessionUpdate[] {
  const showingDiff = new Set<string>()
  return (event) =>
    updatesOf(event, workspace, isReplay).map((update) => {
      if (update.sessionUpdate === 'tool_call' && update.content) showingDiff.add(update.toolCallId)
      const isDone = update.sessionUpdate === 'tool_call_update' && update.status === 'completed'
      // The result's text would take the diff's place.
      return isDone && showingDiff.delete(update.toolCallId) ? { ...update, content: undefined } : update
    })
}

function updatesOf({ type, data, source }: SessionEvent, workspace: string, isReplay: boolean): SessionUpdate[] {
  switch (type) {
    case 'user/message': {
      const { source, content } = data as Message
      return isReplay && source.kind === 'user' ? chunksOf('user_message_chunk', content) : []
    }
    case 'assistant/chunk': {
      const { chunk } = data as AssistantChunk
      if (isReplay || (chunk.type !== 'text-delta' && chunk.type !== 'reasoning-delta')) return []
      return chunksOf('agent_message_chunk', [
        { type: chunk.type === 'text-delta' ? 'text' : 'reasoning', text: chunk.text },
      ])
    }
    case 'assistant/message': {
      const { content } = (data as { message: Message }).message
      const calls = content.flatMap((block) => (block.type === 'tool-call' ? callOf(block, workspace) : []))
      return [...(isReplay ? chunksOf('agent_message_chunk', content) : []), ...calls]
    }
    case 'tool/call': {
      const { callId } = data as { callId: string }
      return [{ sessionUpdate: 'tool_call_update', toolCallId: callId, status: 'in_progress' }]
    }
    case 'tool/result':
      return (data as { message: Message }).message.content.flatMap(resultOf)
    case 'todo/write': {
      const { todos } = Object(data) as { todos?: Pick<PlanEntry, 'content' | 'status'>[] }
      if (source !== undefined || !Array.isArray(todos)) return []
      return [{ sessionUpdate: 'plan', entries: todos.map((todo) => ({ ...todo, priority: 'medium' })) }]
    }
    default:
      return []
  }
}

export function chunksOf(
  sessionUpdate: 'user_message_chunk' | 'agent_message_chunk',
  blocks: ContentBlock[],
): SessionUpdate[] {
  return blocks.flatMap((block): SessionUpdate[] => {
    if (block.type === 'text' || block.type === 'image') return [{ sessionUpdate, content: forEditor(block) }]
    if (block.type !== 'reasoning') return []
    return [{ sessionUpdate: 'agent_thought_chunk', content: { type: 'text', text: block.text } }]
  })
}

function callOf({ id, name, arguments: json }: ToolCallBlock, workspace: string): SessionUpdate {
  const args = argumentsOf(json)
  const text = (key: string): string | undefined => (typeof args[key] === 'string' ? args[key] : undefined)
  const subject = ['command', 'pattern', 'file_path', 'url', 'query', 'description'].map(text).find(Boolean)
  const path = text('file_path') && resolve(workspace, text('file_path')!)
  const newText = text('new_string') ?? text('content')
  return {
    sessionUpdate: 'tool_call',
    toolCallId: id,
    name,
    title: oneLine(subject ? `${name} ${subject}` : name, 200),
    kind: toolsByKind.find(([, names]) => names.test(name))?.[0] ?? 'other',
    status: 'pending',
    rawInput: args,
    ...(path && { locations: [{ path }] }),
    ...(path && newText !== undefined && { content: [{ type: 'diff', path, oldText: text('old_string'), newText }] }),
  }
}

function argumentsOf(json: string): Record<string, unknown> {
  try {
    return Object(JSON.parse(json))
  } catch {
    return {} // The call's result says what is wrong with them.
  }
}

function resultOf(block: ContentBlock): SessionUpdate[] {
  if (block.type !== 'tool-result') return []
  const { toolCallId, isError, content } = block
  return [
    {
      sessionUpdate: 'tool_call_update',
      toolCallId,
      status: isError ? 'failed' : 'completed',
      content: content.map((part) => ({ type: 'content', content: forEditor(part) })),
    },
  ]
}

function forEditor(block: ResultBlock): EditorBlock {
  if (block.type === 'text') return block
  return { type: 'image', mimeType: block.attachment.mediaType, data: block.attachment.data }
}

/** A link is only named: whether the model may read the file is for the sandbox to say. */
export function fromEditor(block: EditorBlock): ResultBlock {
  if (block.type === 'text') return { type: 'text', text: block.text }
  if (block.type === 'resource_link') return { type: 'text', text: ` ${nameOf(block.uri)} ` }
  if (block.type === 'resource' && 'text' in block.resource) {
    const { uri, text } = block.resource
    return { type: 'text', text: `\n<file name=${JSON.stringify(nameOf(uri))}>\n${text}\n</file>\n` }
  }
  const mediaType = imageTypes.find((known) => block.type === 'image' && block.mimeType === known)
  if (block.type === 'image' && mediaType) return { type: 'image', attachment: { mediaType, data: block.data } }
  throw RequestError.invalidParams(undefined, 'A prompt takes text, links, and PNG, JPEG, WebP or GIF images.')
}

function nameOf(uri: string): string {
  try {
    return fileURLToPath(uri)
  } catch {
    return uri
  }
}
