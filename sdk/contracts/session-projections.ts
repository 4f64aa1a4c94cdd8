import { Type, type Static } from '@sinclair/typebox'
import { Callback, Count, Json, JsonObject, method, Name, Nothing, type Api, type Off } from './define.ts'
import { Session, type SessionEvent } from './sessions.ts'

/** A pure fold over a session's events. `apply` returns the same state for an event that it ignores. */
export interface ProjectionDefinition<State = unknown> {
  key: string
  stateVersion: number
  stateSchema?: { parse(value: unknown): State }
  init(): State
  apply(state: State, event: SessionEvent): State
  /** What snapshots and `onChanged` show. Without it the projection has only its state. */
  wire?: { viewSchema?: { parse(value: unknown): unknown }; view(state: State): unknown }
}

/** `seq` is that of the event that last changed the state, or -1. */
export const ProjectionValue = Type.Object({
  seq: Type.Integer({ minimum: -1 }),
  state: Type.Optional(Json),
  view: Type.Optional(Json),
})
export type ProjectionValue = Static<typeof ProjectionValue>

/** A projection as the supervisor holds it. `advance` folds to the log's end, and gives the value if that is new. */
export const HostedProjection = Type.Object({
  key: Name,
  stateVersion: Count,
  advance: Callback([Session], Type.Optional(ProjectionValue)),
})
export type HostedProjection = Static<typeof HostedProjection>

/** Every value reflects the log at least up to `asOfSeq`, which is -1 when one reflects nothing yet. */
export const ProjectionSnapshot = Type.Object({ asOfSeq: Type.Integer(), values: JsonObject })
export type ProjectionSnapshot = Static<typeof ProjectionSnapshot>

export const ProjectionListener = Callback([Session, Name, Json, Count], Nothing, { mode: 'notify' })
export type ProjectionListener = Static<typeof ProjectionListener>

export const sessionProjections = {
  register: method('register', 'conversation:read', [HostedProjection]),
  onChanged: method('register', 'conversation:read', [ProjectionListener]),
  keys: method('sync', 'conversation:read', [Session], Type.Array(Name)),
  stateOf: method('sync', 'conversation:read', [Session, Name], Type.Optional(Json)),
  snapshot: method('sync', 'conversation:read', [Session], ProjectionSnapshot),
  /** Resolves when every projection has folded the events logged so far. */
  settled: method('async', 'conversation:read', [Session]),
}

export interface SessionProjections extends Omit<Api<typeof sessionProjections>, 'register'> {
  register<State>(definition: ProjectionDefinition<State>): Off
}

declare module '../../kernel/index.ts' {
  interface Context {
    sessionProjections: SessionProjections
  }
}
