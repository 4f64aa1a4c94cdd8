import type { ContentBlock, Message, MessageSource } from './contracts/messages.ts'

export function createUserMessage(parts: { content: ContentBlock[]; source: MessageSource }): Message {
  return { id: crypto.randomUUID(), role: 'user', content: parts.content, source: parts.source }
}

/** The text that a person would read in these blocks: no reasoning, calls or images. */
export function textOf(content: readonly ContentBlock[]): string {
  return content.map((block) => (block.type === 'text' ? block.text : '')).join('')
}
