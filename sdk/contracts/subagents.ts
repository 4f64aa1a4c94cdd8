import { Type, type Static } from '@sinclair/typebox'
import { Agent } from './agents.ts'
import { Count, event, method, Name, OneOf, Signal } from './define.ts'
import type { Api, Listeners } from './define.ts'
import { ResultBlock } from './messages.ts'
import { Restriction } from './tools.ts'

const Limit = Type.Optional(Type.Integer({ minimum: 1 }))

/** `maxSubagents` and `maxTokens` are for all the subagents of one turn of the topmost agent together. */
export const SubagentLimits = Type.Object({ maxDepth: Limit, maxSteps: Limit, maxSubagents: Limit, maxTokens: Limit })
export type SubagentLimits = Static<typeof SubagentLimits>

export const SubagentRequest = Type.Object({
  ...SubagentLimits.properties,
  parent: Agent,
  prompt: Type.Array(ResultBlock, { minItems: 1 }),
  label: Type.Optional(Type.String()),
  signal: Type.Optional(Signal),
  agentOptions: Type.Optional(Type.Object({ provider: Type.Optional(Name), model: Type.Optional(Name) })),
  toolFilter: Type.Optional(Restriction),
})
export type SubagentRequest = Static<typeof SubagentRequest>

const StopReason = OneOf('completed', 'aborted', 'error', 'max-tokens', 'max-steps', 'refusal')

/** `output` is the last thing that it said. `diagnostic` says why it did not complete. */
export const SubagentResult = Type.Object({
  output: Type.Array(ResultBlock),
  stopReason: StopReason,
  diagnostic: Type.Optional(Type.String()),
})
export type SubagentResult = Static<typeof SubagentResult>

export const SubagentUpdate = Type.Object({ id: Name, result: Type.Optional(SubagentResult) })
export type SubagentUpdate = Static<typeof SubagentUpdate>

/** `spawn` starts with no history, and `fork` with its parent's. */
export const SubagentKind = OneOf('spawn', 'fork')
export type SubagentKind = Static<typeof SubagentKind>

export const subagents = {
  /** Gives the session's id, and then the result. Leaving the stream early cancels the subagent. */
  launch: method('stream', 'agents:create', [SubagentKind, SubagentRequest], SubagentUpdate, { patient: true }),
}

const RunInfo = { runId: Name, id: Name, provider: SubagentKind, local: Type.Boolean() }

export const subagentEvents = {
  'subagent/start': event('emit', { listen: 'agents:list' }, [Type.Object(RunInfo)]),
  'subagent/end': event('emit', { listen: 'agents:list' }, [Type.Object({ ...RunInfo, stopReason: StopReason })]),
}

/** The data of `subagent/start`, `subagent/call` and `subagent/end` in the log of the topmost session. */
export const SubagentProgress = Type.Object({
  id: Name,
  label: Type.String(),
  /** Long values in the arguments are cut short. */
  call: Type.Optional(Type.Object({ name: Type.String(), arguments: Type.String() })),
  end: Type.Optional(
    Type.Object({
      stopReason: StopReason,
      steps: Count,
      usage: Type.Object({ inputTokens: Count, outputTokens: Count, cacheReadTokens: Count }),
    }),
  ),
})
export type SubagentProgress = Static<typeof SubagentProgress>

export interface SubagentRun {
  readonly id: string
  readonly result: Promise<SubagentResult>
  /** Cancels it, if it is still running. */
  dispose(): Promise<void>
}

export interface Subagents extends Api<typeof subagents> {
  list(): SubagentKind[]
  start(kind: SubagentKind, request: SubagentRequest): Promise<SubagentRun>
}

declare module '../../kernel/index.ts' {
  interface Context {
    subagents: Subagents
  }
  interface Events extends Listeners<typeof subagentEvents> {}
}
