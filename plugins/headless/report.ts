// What the user sees of a session's events.
import { textOf } from '../../sdk/index.ts'
import type { AssistantMessage, Context, LlmRetry, Message, SessionEvent, TurnEnd, Usage } from '../../sdk/index.ts'
import type { SubagentProgress } from '../../sdk/index.ts'
import { counted } from '../shared/tool-output.ts'

const maxLineCharacters = 200

/** The arguments that say most about a call, in order of preference. */
const tellingArguments = ['command', 'pattern', 'file_path', 'path', 'url', 'description', 'name']

const todoMarks = { pending: '[ ]', in_progress: '[>]', completed: '[x]' }

/** A wait for a retry is announced again when this much of it is left. */
const countdownSeconds = [240, 180, 120, 60, 30, 20, 10, 5, 3, 2, 1]

export class Report {
  /** Too many, or too large, to send to this cell for nothing. */
  static readonly ignored = ['assistant/chunk', 'request/header', 'request/sent', 'step/start', 'step/end']

  ending: TurnEnd['reason'] | undefined
  readonly #commandLine: Context['commandLine']
  readonly #isJson: boolean
  #lines = ''
  #answer = ''
  #steps = 0
  #countdown: ReturnType<typeof setTimeout>[] = []
  readonly #tokens = { input: 0, cached: 0, output: 0 }

  constructor(commandLine: Context['commandLine'], isJson: boolean) {
    this.#commandLine = commandLine
    this.#isJson = isJson
  }

  add(event: SessionEvent): void {
    const { type, data } = event
    if (this.#isJson) this.#printSoon(`${JSON.stringify(event)}\n`)
    if (type === 'turn/end') for (const timer of this.#countdown) clearTimeout(timer)
    if (type === 'turn/end') this.ending = (data as TurnEnd).reason
    else if (type === 'assistant/message') this.#addReply(data as AssistantMessage)
    else if (type === 'tool/call') this.#progress(`> ${describeCall(data as { name: string; arguments: string })}`)
    else if (type === 'tool/nested-call') this.#addNestedCall(data as { name: string; arguments: unknown })
    else if (type === 'tool/result') this.#addResult((data as { message: Message }).message)
    else if (type === 'history/replace') this.#progress('Compacted the conversation.')
    else if (type === 'llm/retry') this.#countDown(data as LlmRetry)
    else if (type === 'todo/write')
      this.#addTodos(data as { todos: { content: string; status: keyof typeof todoMarks }[] })
    else if (type.startsWith('subagent/') && !event.source) this.#addSubagent(data as SubagentProgress)
  }

  end(sessionId: string, commandText: string | undefined): void {
    const answer = this.#answer || commandText
    if (!this.#isJson && answer) this.#lines = answer.endsWith('\n') ? answer : `${answer}\n`
    this.#print()
    if (this.#steps === 0) return
    const { input, cached, output } = this.#tokens
    const tokens = `${input + cached} tokens in (${cached} from cache), ${output} out`
    this.#progress(`Session ${sessionId.slice(0, 8)}: ${counted(this.#steps, 'step')}, ${tokens}.`)
  }

  #countDown({ failure, delayMs, attempt }: LlmRetry): void {
    this.#progress(`Retry ${attempt} in ${(delayMs / 1000).toFixed(1)} s: ${failure.message}`)
    this.#countdown = countdownSeconds
      .filter((left) => delayMs - left * 1000 >= 500)
      .map((left) => setTimeout(() => this.#progress(`Retry ${attempt} in ${left} s`), delayMs - left * 1000))
  }

  #addTodos({ todos }: { todos: { content: string; status: keyof typeof todoMarks }[] }): void {
    for (const { status, content } of todos)
      this.#progress(`  ${todoMarks[status]} ${shorten(content, maxLineCharacters)}`)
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
    const callsTools = content.some(({ type }) => type === 'tool-call')
    this.#answer = callsTools ? '' : textOf(content)
    if (callsTools) this.#remark(textOf(content))
  }

  #addNestedCall({ name, arguments: args }: { name: string; arguments: unknown }): void {
    this.#progress(`  > ${describeCall({ name, arguments: JSON.stringify(args) })}`)
  }

  #addResult({ content: [block] }: Message): void {
    if (block?.type !== 'tool-result') return
    const lines = textOf(block.content).trimEnd().split('\n')
    const shown = block.isError ? lines[0]! : lines.length > 1 ? `(${lines.length} lines) ${lines.at(-1)}` : lines[0]!
    this.#progress(`  ${shorten(shown, block.isError ? 1000 : maxLineCharacters)}`)
  }

  #count(usage: Usage | undefined, steps = 1): void {
    this.#steps += steps
    this.#tokens.input += (usage?.inputTokens ?? 0) + (usage?.cacheWriteTokens ?? 0)
    this.#tokens.cached += usage?.cacheReadTokens ?? 0
    this.#tokens.output += usage?.outputTokens ?? 0
  }

  /** Marked on every line, so that the model's words cannot pass for Cordon's. */
  #remark(text: string): void {
    if (text.trim()) this.#commandLine.progress(`${text.trim().replace(/^/gm, '| ')}\n`)
  }

  #progress(line: string): void {
    this.#commandLine.progress(`${line.replaceAll('\n', ' ')}\n`)
  }

  #printSoon(line: string): void {
    if (this.#lines === '') queueMicrotask(() => this.#print())
    this.#lines += line
    if (this.#lines.length > 1024 * 1024) this.#print()
  }

  #print(): void {
    if (this.#lines) this.#commandLine.print(this.#lines)
    this.#lines = ''
  }
}

function describeCall({ name, arguments: json }: { name: string; arguments: string }): string {
  let telling: unknown
  try {
    const args = Object(JSON.parse(json))
    telling = tellingArguments.map((key) => args[key]).find((value) => typeof value === 'string')
  } catch {
    // The call's result says what is wrong with its arguments.
  }
  return shorten(`${name} ${telling ?? json}`, maxLineCharacters)
}

function shorten(text: string, length: number): string {
  const line = text
    .slice(0, length * 4)
    .replace(/\s+/g, ' ')
    .trim()
  return line.length > length ? `${line.slice(0, length - 1)}…` : line
}
