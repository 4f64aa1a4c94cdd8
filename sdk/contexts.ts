import type { Message } from './contracts/messages.ts'

/** The latest message of each prompt context. The agent loop tells the model of one only when its text changes. */
export function latestContexts(history: readonly Message[]): Message[] {
  const contexts = history.filter(({ source }) => source.form === 'context')
  return [...new Map(contexts.map((message) => [message.source.plugin, message])).values()]
}
