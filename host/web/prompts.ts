// The approvals and questions that wait for the user. They live here and not in a tab, so every tab shows the same.
import { randomUUID } from 'node:crypto'
import { inlineYaml, ruleAllowing } from '../../policies/index.ts'
import type { QuestionProvider, UserAnswer } from '../../sdk/contracts/user-questions.ts'
import type { ApprovalPrompt, Prompt, QuestionPrompt } from '../../sdk/contracts/web-app-views.ts'
import type { Answerer, Choice } from '../approvals/index.ts'
import { UserError } from '../errors.ts'
import type { Harness } from '../harness.ts'
import { rootOf } from '../services/lineage.ts'
import type { Changes } from './changes.ts'

interface Reply {
  choice?: Choice
  answers?: UserAnswer[]
}

const maxWaiting = 500

export class Prompts {
  readonly #waiting = new Map<string, { prompt: Prompt; reply(reply: Reply): void }>()
  readonly #changes: Changes

  constructor(changes: Changes) {
    this.#changes = changes
  }

  list(): Prompt[] {
    return Array.from(this.#waiting.values(), ({ prompt }) => prompt)
  }

  answer(id: string, reply: Reply): void {
    const waiting = this.#waiting.get(id)
    if (!waiting) throw new UserError('This has already been answered or withdrawn.')
    const { prompt } = waiting
    const fits = prompt.kind === 'approval' ? reply.choice && prompt.choices.includes(reply.choice) : reply.answers
    if (!fits) throw new UserError('That is not one of the answers on offer.')
    waiting.reply(reply)
  }

  /** Makes the web app the one who is asked in this harness. */
  serve(harness: Harness): void {
    const { ctx, core } = harness
    const ask = (prompt: ApprovalPrompt | QuestionPrompt, sessionId?: string, signal?: AbortSignal): Promise<Reply> => {
      const session = sessionId === undefined ? undefined : ctx.get('sessions')?.get(sessionId)
      const masked = core.credentials.redactor.users.value(prompt)
      return this.#ask({ ...masked, id: randomUUID(), session: session && rootOf(session).id }, signal)
    }
    const answerer: Answerer = async (question, signal) => {
      const { principal, capability, toolCall, summary, reason, note, code, warning, choices, sessionId } = question
      const { kind, name, digest } = question.askedBy ?? principal
      const rule = inlineYaml(ruleAllowing(principal, capability).allow)
      const prompt = {
        principal: { kind, name, digest },
        summary,
        rule,
        preview: toolCall?.preview,
        reason,
        note,
        code,
        warning,
      }
      return (await ask({ kind: 'approval', ...prompt, choices }, sessionId, signal)).choice!
    }
    const provider: QuestionProvider = {
      async ask({ questions, askedBy, agent, signal }) {
        return { answers: (await ask({ kind: 'question', questions, askedBy }, agent?.id, signal)).answers! }
      },
    }
    core.approvals.answerer = Object.assign(answerer, { isPerSession: true })
    ctx.inject(['userQuestions'], (inner) => void inner.userQuestions.registerProvider(provider))
  }

  async #ask(prompt: Prompt, signal: AbortSignal | undefined): Promise<Reply> {
    signal?.throwIfAborted()
    if (this.#waiting.size >= maxWaiting) throw new Error(`${maxWaiting} questions already wait for the user.`)
    const { promise, resolve, reject } = Promise.withResolvers<Reply>()
    const withdraw = (): void => reject(signal?.reason)
    signal?.addEventListener('abort', withdraw)
    this.#waiting.set(prompt.id, { prompt, reply: resolve })
    this.#changes.announce()
    try {
      return await promise
    } finally {
      signal?.removeEventListener('abort', withdraw)
      this.#waiting.delete(prompt.id)
      this.#changes.announce()
    }
  }
}
