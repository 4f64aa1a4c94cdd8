import { Type, type Static } from '@sinclair/typebox'
import { Count, event, Json, OneOf, type Listeners } from './define.ts'

/** `ledger` records mirror a session's events; `ops` records tell of what no log holds. */
export const TelemetryRecord = Type.Object({
  channel: OneOf('ledger', 'ops'),
  time: Count,
  severity: OneOf('info', 'warn', 'error'),
  attributes: Type.Record(Type.String(), Type.Union([Type.String(), Type.Number()])),
  body: Type.Optional(Json),
})
export type TelemetryRecord = Static<typeof TelemetryRecord>

export const telemetryEvents = {
  /** An exporter sends the record that this gives. A listener that throws withholds it. */
  'session-telemetry/record': event(
    'waterfall',
    { listen: 'rewrite', dispatch: 'conversation:read' },
    [TelemetryRecord],
    TelemetryRecord,
  ),
}

declare module '../../kernel/index.ts' {
  interface Events extends Listeners<typeof telemetryEvents> {}
}
