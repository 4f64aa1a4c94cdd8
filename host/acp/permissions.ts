// Approvals and the model's questions, as an editor's permission requests.
import { randomUUID } from 'node:crypto'
import type { AgentContext, PermissionOption, RequestPermissionRequest } from '@agentclientprotocol/sdk'
import type { QuestionProvider, UserAnswer } from '../../sdk/contracts/user-questions.ts'
import { HarnessError } from '../../sdk/errors.ts'
import type { Answerer, Choice } from '../approvals/index.ts'
import { oneLine } from '../terminal-text.ts'

interface Prompt {
  sessionId: string | undefined
  title: string
  details: (string | undefined)[]
  options: PermissionOption[]
}

/** Gives the id of the chosen option, or nothing if the prompt was dismissed. */
export type Ask = (prompt: Prompt, signal: AbortSignal | undefined) => Promise<string | undefined>

const approvalOptions: Record<Choice, Omit<PermissionOption, 'optionId'>> = {
  once: { kind: 'allow_once', name: 'Allow once' },
  session: { kind: 'allow_always', name: 'Allow for this session' },
  always: { kind: 'allow_always', name: 'Always allow' },
  rejected: { kind: 'reject_once', name: 'Refuse' },
}

/** `placeOf` names the editor's session in which to ask, once the editor has had that session's updates. */
export function asking(client: AgentContext, placeOf: (sessionId?: string) => Promise<string>): Ask {
  return async ({ sessionId: wanted, title, details, options }, cancellationSignal) => {
    const sessionId = await placeOf(wanted)
    // An entry of its own, since one call may ask several times, and a connection asks for no call at all.
    const toolCallId = randomUUID()
    const content = details.flatMap((text) =>
      text ? [{ type: 'content', content: { type: 'text', text } } as const] : [],
    )
    const toolCall = { toolCallId, title: oneLine(title, 10_000), content }
    const update = { sessionId, update: { sessionUpdate: 'tool_call', ...toolCall } } as const
    await client.notify('session/update', update)
    const request: RequestPermissionRequest = { sessionId, toolCall, options }
    const { outcome } = await client.request('session/request_permission', request, { cancellationSignal })
    const chosen = options.find(({ optionId }) => outcome.outcome === 'selected' && optionId === outcome.optionId)
    const status = chosen?.kind.startsWith('allow') ? 'completed' : 'failed'
    await client.notify('session/update', {
      sessionId,
      update: { sessionUpdate: 'tool_call_update', toolCallId, status },
    })
    return chosen?.optionId
  }
}

export function editorAnswerer(ask: Ask): Answerer {
  const answer: Answerer = async ({ sessionId, summary, toolCall, reason, note, warning, choices }, signal) => {
    const details = [
      toolCall?.preview && `Arguments: ${toolCall.preview}`,
      reason && `Its reason: ${oneLine(reason, 500)}`,
      note,
      warning && `Warning: ${warning}`,
    ]
    const options = choices.map((optionId) => ({ optionId, ...approvalOptions[optionId] }))
    const chosen = await ask({ sessionId, title: summary, details, options }, signal)
    return choices.find((choice) => choice === chosen) ?? 'rejected'
  }
  return Object.assign(answer, { isPerSession: true })
}

/** The protocol can offer a choice, but cannot take the user's own words. */
export function editorQuestions(ask: Ask): QuestionProvider {
  return {
    async ask({ questions, agent, askedBy = 'the agent', signal }) {
      if (questions.some(({ options }) => !options?.length)) {
        throw new HarnessError('The editor can only offer options. Give some, or ask in your reply.', 'NO_PROVIDER')
      }
      const answers: UserAnswer[] = []
      for (const { id, question, detail, intent, options: given = [] } of questions) {
        const options = given.map(({ label }, index): PermissionOption => {
          const kind = intent && intent.approve !== label ? 'reject_once' : 'allow_once'
          return { optionId: String(index), name: oneLine(label), kind }
        })
        const title = `A question from ${askedBy}: ${question}`
        const chosen = await ask({ sessionId: agent?.id, title, details: [detail], options }, signal)
        answers.push({ id, selected: chosen === undefined ? [] : [given[Number(chosen)]!.label] })
      }
      return { answers }
    },
  }
}
