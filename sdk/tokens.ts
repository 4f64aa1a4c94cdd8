// Token counts without a tokenizer. They are rough, and usually a little low for code.
import type { ContentBlock, Message } from './contracts/messages.ts'

export const bytesPerToken = 4
const imageTokens = 1200
const framingTokens = 4

export function textTokens(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / bytesPerToken)
}

function blockTokens(block: ContentBlock): number {
  if (block.type === 'image') return imageTokens
  if (block.type === 'tool-call') return framingTokens + textTokens(block.name) + textTokens(block.arguments)
  return block.type === 'tool-result' ? contentTokens(block.content) : textTokens(block.text)
}

function contentTokens(content: readonly ContentBlock[]): number {
  return content.reduce((sum, block) => sum + blockTokens(block), framingTokens)
}

export function messageTokens(messages: readonly Message[]): number {
  return messages.reduce((sum, message) => sum + contentTokens(message.content), 0)
}
