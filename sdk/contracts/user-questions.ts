import { Type, type Static } from '@sinclair/typebox'
import { Agent } from './agents.ts'
import { Callback, method, Name, Signal, type Api } from './define.ts'

const Line = Type.String({ minLength: 1, maxLength: 4000 })
const MaybeLine = Type.Optional(Type.String({ maxLength: 4000 }))

/** All of its text is untrusted. */
export const UserQuestion = Type.Object({
  id: Name,
  question: Line,
  header: MaybeLine,
  /** Markdown to read before answering. */
  detail: Type.Optional(Type.String({ maxLength: 200_000 })),
  options: Type.Optional(Type.Array(Type.Object({ label: Line, description: MaybeLine }), { maxItems: 20 })),
  multiSelect: Type.Optional(Type.Boolean()),
  /** `detail` is a plan, and `approve` the label of the option that accepts it. */
  intent: Type.Optional(Type.Object({ kind: Type.Literal('plan-review'), approve: Line })),
})
export type UserQuestion = Static<typeof UserQuestion>

export const QuestionRequest = Type.Object({
  questions: Type.Array(UserQuestion, { minItems: 1, maxItems: 10 }),
  agent: Type.Optional(Agent),
  signal: Type.Optional(Signal),
  /** The third party that asks, if one does. The supervisor sets it. */
  askedBy: Type.Optional(Type.String()),
})
export type QuestionRequest = Static<typeof QuestionRequest>

/** `selected` holds labels of options, and `custom` what the user wrote. A skipped question has neither. */
export const UserAnswer = Type.Object({
  id: Name,
  selected: Type.Array(Type.String()),
  custom: Type.Optional(Type.String()),
})
export type UserAnswer = Static<typeof UserAnswer>

export const UserAnswers = Type.Object({ answers: Type.Array(UserAnswer) })
export type UserAnswers = Static<typeof UserAnswers>

export const QuestionProvider = Type.Object({ ask: Callback([QuestionRequest], UserAnswers, { patient: true }) })
export type QuestionProvider = Static<typeof QuestionProvider>

export const userQuestions = {
  /** The one registered last for the session answers. An answer can end plan mode, so it counts as an approval. */
  registerProvider: method('register', 'approvals:answer', [QuestionProvider]),
  /** Rejects at once, with the code `NO_PROVIDER`, when there is nobody to ask. */
  ask: method('async', 'user:ask', [QuestionRequest], UserAnswers),
}

declare module '../../kernel/index.ts' {
  interface Context {
    userQuestions: Api<typeof userQuestions>
  }
}
