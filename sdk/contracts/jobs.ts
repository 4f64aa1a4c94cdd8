// Background jobs. The work and its output stay in the cell that started them. The supervisor keeps the list by which
// the model's job tools reach them.
import { Type, type Static } from '@sinclair/typebox'
import { Agent } from './agents.ts'
import { Callback, Count, method, Name, Nothing, OneOf, Signal, type Api, type Off } from './define.ts'

/** An id stands in a notice to the model, so it can hold no sentence. */
const Kind = Type.String({ pattern: '^[\\w.-]{1,40}$' })
const Id = Type.String({ pattern: '^[\\w.-]{1,60}$' })
const Line = Type.String({ maxLength: 500 })

export const JobEnd = Type.Object({
  status: OneOf('completed', 'killed', 'failed'),
  detail: Type.Optional(Line),
  /** Its plugin has dealt with the end, so the model needs no notice. */
  reported: Type.Boolean(),
})
export type JobEnd = Static<typeof JobEnd>

export const HostedJob = Type.Object({
  id: Id,
  label: Line,
  owner: Type.Optional(Agent),
  ended: Callback([], JobEnd, { patient: true }),
  read: Callback([], Type.String()),
  cancel: Callback([], Nothing),
})
export type HostedJob = Static<typeof HostedJob>

export const JobSummary = Type.Object({
  id: Id,
  label: Line,
  status: OneOf('running', 'stopping', 'completed', 'killed', 'failed'),
  detail: Type.Optional(Line),
})
export type JobSummary = Static<typeof JobSummary>

export const jobs = {
  /** The id for the caller's next job. It fails if the caller may start no more. */
  nextId: method('sync', 'tools:own', [Kind, Type.Optional(Agent)], Id),
  add: method('register', 'tools:own', [HostedJob]),
  /** These four reach the jobs of every plugin in the caller's session. */
  summaries: method('sync', 'jobs:control', [], Type.Array(JobSummary)),
  takeOutput: method('async', 'jobs:control', [Name], Type.Object({ text: Type.String(), job: JobSummary })),
  /** False if the job had ended already. */
  askToStop: method('async', 'jobs:control', [Name], Type.Boolean()),
  /** Answers when the job has ended, or after so many milliseconds. */
  waitForEnd: method('async', 'jobs:control', [Name, Count, Signal], JobSummary, { patient: true }),
}

export interface JobOutcome extends Omit<JobEnd, 'reported'> {
  /** The result of a job that has no `readOutput`. */
  output?: string
}

export interface JobHooks {
  done: Promise<JobOutcome>
  /** Must lead to `done`. */
  cancel(reason?: string): void
  /** What is new since the last call. */
  readOutput?(): string
}

export interface JobStart {
  /** Begins the job's id. */
  kind: string
  label: string
  /** A longer output loses its start. */
  outputLimitBytes?: number
  /** The job is this agent's alone, and ends with it. */
  owner?: Agent
  run(): JobHooks
}

export interface JobSnapshot extends JobSummary, Pick<JobStart, 'kind' | 'outputLimitBytes'> {
  ownerSession?: string
  startedAt: number
  finishedAt?: number
  reported: boolean
}

/** The methods that are written out here know only the plugin's own jobs. */
export interface Jobs extends Api<typeof jobs> {
  start(job: JobStart): string
  list(caller?: Agent): JobSnapshot[]
  get(id: string, caller?: Agent): JobSnapshot
  read(id: string, caller?: Agent): { text: string; snapshot: JobSnapshot }
  kill(id: string, caller?: Agent, reason?: string): 'requested' | 'already-finished'
  wait(id: string, timeoutMs: number, caller?: Agent, signal?: AbortSignal): Promise<JobSnapshot>
  onJobDone(listener: (snapshot: JobSnapshot, owner: Agent | undefined) => unknown): Off
  onJobsChanged(listener: (owner: Agent | undefined) => unknown): Off
}

declare module '../../kernel/index.ts' {
  interface Context {
    jobs: Jobs
  }
}
