// What is told of a session. Without content that is a fixed list of counts, names and codes: whatever is not picked
// here stays on the machine, so a new kind of event can leak nothing.
import type { TelemetryRecord } from '../../sdk/contracts/telemetry.ts'
import type { Failure, Message, Route, SessionEvent, SessionHeader, Usage } from '../../sdk/index.ts'

/** The fields of Cordon's own events that an attribute is taken from. */
interface Facts {
  turn?: number
  step?: number
  name?: string
  route?: Route
  usage?: Usage
  message?: Message
  reason?: { kind?: string; failure?: Failure }
  failure?: Failure
  error?: { code?: string }
  attempt?: number
  delayMs?: number
}

/** The model or a plugin may have put any text in a name or a code. */
const identifier = /^[\w./:@-]{1,100}$/

function attributesOf(candidates: Record<string, unknown>): TelemetryRecord['attributes'] {
  const isPlain = (value: unknown): boolean =>
    typeof value === 'number' || (typeof value === 'string' && identifier.test(value))
  return Object.fromEntries(Object.entries(candidates).filter(([, value]) => isPlain(value))) as Record<string, string>
}

export function ledgerRecord(header: SessionHeader, event: SessionEvent): TelemetryRecord {
  const { type, seq, time, source } = event
  const facts: Facts = source === undefined ? Object(event.data) : {}
  const { turn, step, route, usage, message, reason, error, attempt, delayMs } = facts
  const failure = facts.failure ?? reason?.failure
  const hasFailed =
    reason?.kind === 'error' || message?.content.some((block) => block.type === 'tool-result' && block.isError)
  const [result] = type === 'tool/result' ? message!.content : []
  const attributes = attributesOf({
    'session.id': header.id,
    'session.parent_id': header.parentSession,
    'session.seed_length': header.seedLength,
    'event.type': type,
    'event.seq': seq,
    'event.source': source,
    turn,
    step,
    'turn.end_reason': reason?.kind,
    'error.type': failure?.code ?? error?.code,
    'retry.attempt': attempt,
    'retry.delay_ms': delayMs,
    'gen_ai.provider.name': route?.provider ?? message?.source.provider,
    'gen_ai.request.model': route?.model ?? message?.source.model,
    'gen_ai.tool.name': type === 'tool/call' ? facts.name : undefined,
    'gen_ai.tool.call.id': result?.type === 'tool-result' ? result.toolCallId : Object(facts).callId,
    'gen_ai.usage.input_tokens':
      usage && usage.inputTokens + (usage.cacheReadTokens ?? 0) + (usage.cacheWriteTokens ?? 0),
    'gen_ai.usage.cache_read.input_tokens': usage?.cacheReadTokens,
    'gen_ai.usage.output_tokens': usage?.outputTokens,
  })
  return { channel: 'ledger', time, severity: hasFailed ? 'error' : failure ? 'warn' : 'info', attributes }
}

export function opsRecord(operation: 'agent-error' | 'shutdown', sessionId: string, code?: string): TelemetryRecord {
  const attributes = attributesOf({ 'telemetry.op': operation, 'session.id': sessionId, 'error.type': code })
  return { channel: 'ops', time: Date.now(), severity: operation === 'shutdown' ? 'info' : 'error', attributes }
}
