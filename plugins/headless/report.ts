// What the user sees of a session's events. Untrusted text is always marked or indented, so it cannot pass for Cordon's.
import { textOf } from '../../sdk/index.ts'
import type { AssistantMessage, Context, LlmRetry, Message, SessionEvent, TurnEnd, Usage } from '../../sdk/index.ts'
import type { SubagentProgress } from '../../sdk/index.ts'
import { counted } from '../shared/tool-output.ts'
import { describeCall, describeResult, shorten, type Call } from './summaries.ts'

/** A wait for a retry is announced again when this much of it is left. */
const countdownSeconds = [240, 180, 120, 60, 30, 20, 10, 5, 3, 2, 1]
const patienceSeconds = 15

const todoMarks = { pending: '[ ]', in_progress: '[>]', completed: '[x]' }
type Todos = { todos: { content: string; status: keyof typeof todoMarks }[] }

export interface Subject {
  sessionId: string
  workspace: string
}

interface WaitingCall extends Call {
  state: 'asked' | 'started' | 'shown'
}

export class Report {
  /** Too many, or too large, to send to this cell for nothing. */
  static readonly ignored = ['assistant/chunk', 'request/header', 'request/sent', 'step/start', 'step/end']

  #ending: TurnEnd['reason'] | undefined
  readonly #commandLine: Pick<Context['commandLine'], 'progress'>
  readonly #subject: Subject
  /** The calls without a result, in the order in which their results will come. */
  readonly #calls = new Map<string, WaitingCall>()
  readonly #tokens = { steps: 0, input: 0, cached: 0, output: 0 }
  readonly #ticker = setInterval(() => this.#tick(), 1000)
  #waitedSeconds = 0
  #answer = ''
  #steps = 0
  #countdown: ReturnType<typeof setTimeout>[] = []

  constructor(commandLine: Pick<Context['commandLine'], 'progress'>, subject: Subject) {
    this.#commandLine = commandLine
    this.#subject = subject
  }

  add(event: SessionEvent): void {
    const { type, data } = event
    if (!Report.ignored.includes(type)) this.#waitedSeconds = 0
    if (type === 'turn/end') for (const timer of this.#countdown) clearTimeout(timer)
    if (type === 'turn/end') this.#ending = (data as TurnEnd).reason
    else if (type === 'assistant/message') this.#addReply(data as AssistantMessage)
    else if (type === 'tool/call') this.#addCall(data as Call & { callId: string })
    else if (type === 'tool/nested-call') this.#addNestedCall(data as { name: string; arguments: unknown })
    else if (type === 'tool/result') this.#addResult((data as { message: Message }).message)
    else if (type === 'history/replace') this.#progress('Compacted the conversation.')
    else if (type === 'llm/retry') this.#countDown(data as LlmRetry)
    else if (type === 'todo/write' && !event.source) this.#addTodos(data as Todos)
    else if (type.startsWith('subagent/') && !event.source) this.#addSubagent(data as SubagentProgress)
  }

  end(): void {
    clearInterval(this.#ticker)
    if (this.#steps === 0) return
    if (!this.#answer.trim() && this.#ending?.kind === 'completed')
      this.#progress('The model stopped without an answer.')
    const { steps, input, cached, output } = this.#tokens
    const part = steps < this.#steps ? `, in the ${counted(steps, 'step')} that reported usage` : ''
    const tokens = steps > 0 ? `, ${input + cached} tokens in (${cached} from cache), ${output} out${part}` : ''
    this.#progress(`Session ${this.#subject.sessionId.slice(0, 8)}: ${counted(this.#steps, 'step')}${tokens}.`)
  }

  /** A model may think for minutes, which would look like a hang. A call's own line already says what is going on. */
  #tick(): void {
    if (this.#calls.size > 0) return
    const seconds = ++this.#waitedSeconds
    const isDue = seconds % 60 === 0 || seconds === patienceSeconds || seconds === 2 * patienceSeconds
    if (seconds > 0 && isDue) this.#progress(`Waiting for the model (${seconds} s)`)
  }

  #countDown({ failure, delayMs, attempt }: LlmRetry): void {
    this.#waitedSeconds = -Math.floor(delayMs / 1000)
    this.#progress(`Retry ${attempt} in ${(delayMs / 1000).toFixed(1)} s: ${failure.message}`)
    this.#countdown = countdownSeconds
      .filter((left) => delayMs - left * 1000 >= 500)
      .map((left) => setTimeout(() => this.#progress(`Retry ${attempt} in ${left} s`), delayMs - left * 1000))
  }

  #addTodos({ todos }: Todos): void {
    for (const { status, content } of todos) this.#progress(`  ${todoMarks[status]} ${shorten(content)}`)
  }

  #addSubagent({ label, call, end }: SubagentProgress): void {
    if (call) this.#progress(`  [${label}] > ${describeCall(call)}`)
    if (!end) return
    this.#count(end.usage, end.steps)
    this.#progress(`  [${label}] ${end.stopReason} after ${counted(end.steps, 'step')}`)
  }

  #addReply({ message: { content }, usage }: AssistantMessage): void {
    this.#count(usage)
    // What looked like the answer turns out to have been a remark along the way.
    if (this.#answer) this.#remark(this.#answer)
    const calls = content.filter((block) => block.type === 'tool-call')
    for (const call of calls) this.#calls.set(call.id, { ...call, state: 'asked' })
    this.#answer = calls.length > 0 ? '' : textOf(content)
    if (calls.length > 0) this.#remark(textOf(content))
  }

  #addCall({ callId, ...call }: Call & { callId: string }): void {
    this.#calls.set(callId, { ...call, state: 'started' })
    this.#showNextCall()
  }

  /** Calls that run together are shown one by one, so that each result stands under its own call. */
  #showNextCall(): void {
    const [next] = this.#calls.values()
    if (next?.state === 'started') this.#show(next)
  }

  #show(call: WaitingCall): void {
    call.state = 'shown'
    this.#progress(`> ${describeCall(call)}`)
  }

  #addNestedCall({ name, arguments: args }: { name: string; arguments: unknown }): void {
    this.#progress(`  > ${describeCall({ name, arguments: JSON.stringify(args) })}`)
  }

  #addResult({ content: [block] }: Message): void {
    if (block?.type !== 'tool-result') return
    const call = this.#calls.get(block.toolCallId)
    this.#calls.delete(block.toolCallId)
    if (call && call.state !== 'shown') this.#show(call)
    const text = textOf(block.content).replaceAll(` ${this.#subject.workspace}/`, ' ')
    const lines = describeResult(call?.name ?? '', text, block.isError === true)
    this.#commandLine.progress(lines.map((line) => `    ${line}\n`).join(''))
    this.#showNextCall()
  }

  /** Missing usage is unknown, not zero. */
  #count(usage: Usage | undefined, steps = 1): void {
    this.#steps += steps
    if (!usage) return
    this.#tokens.steps += steps
    this.#tokens.input += usage.inputTokens + (usage.cacheWriteTokens ?? 0)
    this.#tokens.cached += usage.cacheReadTokens ?? 0
    this.#tokens.output += usage.outputTokens
  }

  #remark(text: string): void {
    if (text.trim()) this.#commandLine.progress(`${text.trim().replace(/^/gm, '| ')}\n`)
  }

  #progress(line: string): void {
    this.#commandLine.progress(`${line.replaceAll('\n', ' ')}\n`)
  }
}
