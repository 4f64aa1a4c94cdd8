export * from './surface.ts'
export { asId as SessionId, asId as SessionLogOffset, asId as SessionSeq } from './values.ts'

/** Plugins add their own types, so that DSH will read a log that has them. Cordon marks such events as ignorable. */
export const KNOWN_SESSION_EVENT_TYPES = new Set(
  'turn/start turn/end step/start step/end user/message assistant/chunk assistant/message tool/call tool/result request/header'.split(
    ' ',
  ),
)
