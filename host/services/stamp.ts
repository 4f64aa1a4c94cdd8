import type { Message } from '../../sdk/contracts/messages.ts'
import type { Caller } from './caller.ts'

/** A message from a third party says so in the log, whatever it claims, and holds only what a user could send. */
export function stamped(message: Message, { principal }: Caller): Message {
  if (principal.kind === 'builtin') return message
  const content = message.content.filter(({ type }) => type === 'text' || type === 'image')
  const { form, claimed } = message.source
  return {
    id: message.id,
    role: 'user',
    content,
    source: { kind: 'plugin', plugin: principal.name, form, claimed },
  }
}
