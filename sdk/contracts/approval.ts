import { Type, type Static } from '@sinclair/typebox'
import { Agent } from './agents.ts'
import { event, method, Name, OneOf, Signal } from './define.ts'
import type { Api, Listeners } from './define.ts'
import { Session } from './sessions.ts'

export const ApprovalRequest = Type.Object({
  agent: Agent,
  toolName: Name,
  callId: Type.Optional(Name),
  reason: Type.Optional(Type.String()),
  signal: Type.Optional(Signal),
})
export type ApprovalRequest = Static<typeof ApprovalRequest>

export const ApprovalOutcome = OneOf('allowed-once', 'rejected', 'cancelled', 'unavailable')
export type ApprovalOutcome = Static<typeof ApprovalOutcome>

/** One thing that the session's commands cannot reach yet: a `host[:port]`, or a path. */
export const AccessRequest = Type.Object({
  agent: Agent,
  host: Type.Optional(Name),
  path: Type.Optional(Type.String({ minLength: 1, maxLength: 4096 })),
  write: Type.Optional(Type.Boolean()),
  reason: Type.String(),
  signal: Signal,
})
export type AccessRequest = Static<typeof AccessRequest>

export const AccessAnswer = Type.Object({ granted: Type.Boolean(), explanation: Type.String() })
export type AccessAnswer = Static<typeof AccessAnswer>

export const Askable = Type.Object({ host: Type.Boolean(), path: Type.Boolean(), write: Type.Boolean() })
export type Askable = Static<typeof Askable>

export const approval = {
  request: method('async', 'tools:own', [ApprovalRequest], ApprovalOutcome),
  /** With `never`, all that the agent's session would ask is rejected, until `ask` or until the plugin unloads. */
  setPolicy: method('sync', 'approvals:answer', [Agent, OneOf('ask', 'never')]),
  overrideOf: method('sync', 'agents:list', [Session], Type.Optional(OneOf('never'))),
  /** Which kinds of access the policy lets the user approve at all. */
  askable: method('sync', 'shell', [], Askable),
  requestAccess: method('async', 'shell', [AccessRequest], AccessAnswer),
}

export const approvalEvents = {
  'approval/request': event(
    'waterfall',
    { listen: 'approvals:answer', patient: true },
    [ApprovalRequest],
    ApprovalOutcome,
  ),
}

declare module '../../kernel/index.ts' {
  interface Context {
    approval: Api<typeof approval>
  }
  interface Events extends Listeners<typeof approvalEvents> {}
}
