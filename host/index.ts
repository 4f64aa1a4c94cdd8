// What a program that embeds Cordon imports. docs/embedding.md describes it.
export type { SessionEvent, SessionHeader } from '../sdk/contracts/sessions.ts'
export { createHarness, type Cordon, type CordonOptions, type SessionOptions } from './api/cordon.ts'
export type { Session } from './api/session.ts'
export type { ChangedFile, Denial, TaskResult, TaskSummary, TaskUsage } from './api/summary.ts'
export type { Task, TaskInput, TaskOptions } from './api/task.ts'
export type { Answerer, Choice, Question } from './approvals/types.ts'
export { exitCodes, UserError } from './errors.ts'
