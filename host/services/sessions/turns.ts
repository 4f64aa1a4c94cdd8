// Where the log stands: which turn and step are open, and which calls still lack a result. Turns hold steps, a step
// holds its calls, and a step ends only when each call has exactly one result.
import { randomUUID } from 'node:crypto'
import type { Message, StepPosition } from '../../../sdk/contracts/messages.ts'
import type { AssistantMessage, LoopEvent, SessionEvent } from '../../../sdk/contracts/sessions.ts'

interface OpenCall extends StepPosition {
  callId: string
  started: boolean
}

const unknownOutcome = {
  code: 'TOOL_OUTCOME_UNKNOWN',
  text: 'Error: outcome unknown. The run was interrupted before this call had a result, so it may have done all, some or none of its work. Check before you repeat it.',
}
const notRun = { code: 'TOOL_NOT_RUN', text: 'Error: not run. The run was interrupted before this call started.' }

/** The data of the `tool/result` event that stands in for a result that never came. */
export function missingResult({ turn, step, callId, started }: OpenCall): object {
  const { code, text } = started ? unknownOutcome : notRun
  const message: Message = {
    id: randomUUID(),
    role: 'user',
    content: [{ type: 'tool-result', toolCallId: callId, content: [{ type: 'text', text }], isError: true }],
    source: { kind: 'tool' },
  }
  return { turn, step, message, error: { name: 'Interrupted', code } }
}

/** The call that a `tool/call` or `tool/result` event is about. */
export function callIdOf(type: string, data: unknown): string | undefined {
  if (type === 'tool/call') return (data as { callId: string }).callId
  const block = type === 'tool/result' ? (data as AssistantMessage).message.content[0] : undefined
  return block?.type === 'tool-result' ? block.toolCallId : undefined
}

export class Turns {
  lastTurn = 0
  turn: number | undefined
  step: StepPosition | undefined
  readonly calls = new Map<string, OpenCall>()

  apply({ type, data }: SessionEvent): void {
    switch (type) {
      case 'turn/start':
        this.turn = this.lastTurn = (data as StepPosition).turn
        break
      case 'turn/end':
        this.turn = undefined
        break
      case 'step/start':
        this.step = data as StepPosition
        break
      case 'step/end':
        this.step = undefined
        break
      case 'assistant/message': {
        const { turn, step, message } = data as AssistantMessage
        for (const block of message.content) {
          if (block.type === 'tool-call') this.calls.set(block.id, { turn, step, callId: block.id, started: false })
        }
        break
      }
      case 'tool/call': {
        const call = this.calls.get(callIdOf(type, data)!)
        if (call) call.started = true
        break
      }
      case 'tool/result':
        this.calls.delete(callIdOf(type, data)!)
    }
  }

  /** Why the loop may not write this event now, if it may not. */
  objection({ type, data }: LoopEvent): string | undefined {
    switch (type) {
      case 'turn/start':
        if (this.turn !== undefined) return `turn ${this.turn} is still open`
        return data.turn > this.lastTurn ? undefined : `turn ${data.turn} is over`
      case 'turn/end':
        return data.turn === this.turn ? undefined : `turn ${data.turn} is not open`
      case 'step/start':
        if (this.step) return `step ${this.step.step} is still open`
        return data.turn === this.turn ? undefined : `turn ${data.turn} is not open`
      case 'step/end':
        return this.#outsideStep(data)
      case 'user/message':
        return this.#badMessage(data, 'user')
      case 'assistant/message':
        return this.#outsideStep(data) ?? this.#badMessage(data.message, 'assistant')
    }
  }

  #outsideStep({ turn, step }: StepPosition): string | undefined {
    return this.step?.turn === turn && this.step.step === step ? undefined : `step ${turn}.${step} is not open`
  }

  #badMessage({ role, content }: Message, expectedRole: Message['role']): string | undefined {
    if (this.calls.size > 0) return 'a tool call is still waiting for its result'
    if (role !== expectedRole) return `its role is not "${expectedRole}"`
    if (content.some((block) => block.type === 'tool-result')) return 'only the tools service writes results'
    const ids = content.flatMap((block) => (block.type === 'tool-call' ? [block.id] : []))
    if (role === 'user' && ids.length > 0) return 'only the model calls tools'
    return new Set(ids).size === ids.length ? undefined : 'two of its tool calls have the same id'
  }
}
