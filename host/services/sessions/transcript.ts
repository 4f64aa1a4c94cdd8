// A log as people read it: every original message, in order, with the points at which the history was replaced.
import type { ContentBlock, Message, StepPosition } from '../../../sdk/contracts/messages.ts'
import type { Replacement, SessionEvent, SessionHeader, TurnEnd } from '../../../sdk/contracts/sessions.ts'
import { textOf } from '../../../sdk/messages.ts'
import { oneLine, plain } from '../../terminal-text.ts'
import { messageOf } from './history.ts'

/** `label` is our own wording. `text` is untrusted. */
export interface Entry {
  seq: number
  /** `TURN.STEP`, as `fork --at` takes it, or just `TURN` before the turn's first step. */
  at: string
  label: string
  text: string
}

type Part = Pick<Entry, 'label' | 'text'>

function partOf(block: ContentBlock, { role, source }: Message): Part {
  switch (block.type) {
    case 'text':
      return { label: source.kind === 'plugin' ? 'plugin' : role, text: block.text }
    case 'reasoning':
      return { label: 'reasoning', text: block.text }
    case 'image':
      return { label: 'image', text: '' }
    case 'tool-call':
      return { label: 'tool call', text: `${block.name} ${block.arguments}` }
    case 'tool-result':
      return { label: block.isError ? 'tool error' : 'tool result', text: textOf(block.content) }
  }
}

function partsOf(event: SessionEvent): Part[] {
  const message = messageOf(event)
  if (message) return message.content.map((block) => partOf(block, message))
  if (event.type === 'history/replace') {
    const { edits } = event.data as Replacement
    const added = edits.flatMap((edit) => edit.messages).filter(({ source }) => source.kind === 'plugin')
    const count = edits.reduce((sum, { start, end }) => sum + end - start, 0)
    const label = `history shortened, ${count} of its messages replaced`
    return [{ label, text: added.map(({ content }) => textOf(content)).join('\n') }]
  }
  const reason = event.type === 'turn/end' ? (event.data as Partial<TurnEnd>).reason : undefined
  if (!reason || reason.kind === 'completed') return []
  return [{ label: 'turn ended', text: [reason.kind, reason.failure?.message].filter(Boolean).join(': ') }]
}

export function* entriesOf(events: readonly SessionEvent[]): Generator<Entry> {
  let at = '0'
  for (const event of events) {
    const position = event.data as StepPosition
    if (event.type === 'turn/start') at = `${position.turn}`
    if (event.type === 'step/start') at = `${position.turn}.${position.step}`
    for (const part of partsOf(event)) yield { seq: event.seq, at, ...part }
  }
}

function headerLines({ id, createdAt, cwd, agentPreset, sandbox, parentSession }: SessionHeader): string[] {
  const created = new Date(createdAt).toISOString()
  const fields = { session: id, created, workspace: cwd, preset: agentPreset, sandbox, parent: parentSession }
  return Object.entries(fields).flatMap(([name, value]) => (value ? `${name}: ${oneLine(String(value))}` : []))
}

/** Content is indented, so that it cannot pass for a label. */
export function* asText(header: SessionHeader, events: readonly SessionEvent[]): Generator<string> {
  yield* headerLines(header)
  for (const { at, label, text } of entriesOf(events)) {
    yield `\n[${at}] ${label}`
    if (text) yield `  ${plain(text).trimEnd().replaceAll('\n', '\n  ')}`
  }
}

/** Inside a fence longer than any of its own, text cannot become a link, an image, HTML or a heading. */
function fenced(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((length, run) => Math.max(length, run.length), 2)
  const fence = '`'.repeat(longest + 1)
  return `\n${fence}text\n${text.trimEnd()}\n${fence}`
}

export function* asMarkdown(header: SessionHeader, events: readonly SessionEvent[]): Generator<string> {
  yield '# Cordon session'
  yield fenced(headerLines(header).join('\n'))
  for (const { at, label, text } of entriesOf(events)) {
    yield `\n## ${at} ${label}`
    if (text) yield fenced(plain(text))
  }
}
