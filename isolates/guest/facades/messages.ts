// DSH checks no message that a plugin writes, and lets it invent kinds of source. Cordon logs whole messages of four kinds.
import type { Message } from '../../../sdk/contracts/messages.ts'
import type { RequestHeader } from '../../../sdk/contracts/llm.ts'
import type { SessionEvent, TurnEnd } from '../../../sdk/contracts/sessions.ts'
import { isSurfaceEligibleType } from '../../../sdk/dsh/surface.ts'
import { withImageData } from './attachments.ts'

const sourceKinds: readonly unknown[] = ['user', 'model', 'tool', 'plugin']

/** The name that the supervisor stamps on this cell's messages. A built-in's are not stamped. */
let author: string | undefined

export function setAuthor(name: string | undefined): void {
  author = name
}

/** Fills in what a plugin left out. The result is still checked by the supervisor. */
export function whole(message: Message): Message {
  const { id = crypto.randomUUID(), role = 'user', content, source } = Object(message) as Partial<Message>
  return {
    ...message,
    ...{ id, role, content: withImageData(content as never) },
    source: source && sourceKinds.includes(source.kind) ? source : { kind: 'plugin', plugin: author, claimed: source },
  }
}

/** For a message that will be stamped. Plugins find their own in the log by the source that they gave it. */
export function authored(message: Message): Message {
  const made = whole(message)
  const { kind, plugin } = made.source
  if (author === undefined || (kind === 'plugin' && plugin === author)) return made
  return { ...made, source: { ...made.source, claimed: made.source } }
}

/** Only its author sees a message's claim in place of the stamp. */
export function asWritten(message: Message): Message {
  const { plugin, claimed } = message.source
  return claimed && author && plugin === author ? { ...message, source: claimed as Message['source'] } : message
}

/** Adds the members under which DSH has the same facts. They are not enumerable, so a copy is the event as logged. */
export function inDshShape(event: SessionEvent): SessionEvent {
  const { type, data } = event
  if (isSurfaceEligibleType(type)) add(event, 'surfaceOp', 'append')
  if (type === 'user/message') event.data = asWritten(data as Message)
  if (type === 'turn/end') add((data as TurnEnd).reason, 'error', (data as TurnEnd).reason?.failure)
  if (type === 'request/header') add(data, 'header', dshHeader(data as RequestHeader))
  return event
}

export function dshHeader({ route, system, tools }: RequestHeader): object {
  return { config: route, ...(system && { system }), ...(tools && { tools }) }
}

function add(target: unknown, name: string, value: unknown): void {
  if (value !== undefined) Object.defineProperty(target, name, { value, configurable: true, writable: true })
}
