// The tool calls of one program. Each takes the whole pipeline, as if whoever started the program had made it.
import { randomUUID } from 'node:crypto'
import { decide, theModel, type Capability, type Policy } from '../../policies/index.ts'
import { fixedLimits } from '../../sdk/limits.ts'
import type { Message } from '../../sdk/contracts/messages.ts'
import type { Program } from '../../sdk/contracts/programs.ts'
import type { ToolResult } from '../../sdk/contracts/tools.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { textOf } from '../../sdk/messages.ts'
import type { Authority } from '../authority.ts'
import type { Core } from '../core.ts'
import type { Approval } from '../services/approval.ts'
import { origins, type Caller } from '../services/caller.ts'
import type { Tools } from '../services/tools/index.ts'
import { loanEndedBy, maxParallel } from '../services/tools/step.ts'

export const programTool = 'run_code'

/** Of images and other messages. They return in one frame. */
const maxContextCharacters = fixedLimits.programContextCharacters

export interface CallSetting {
  core: Core
  tools: Tools
  approval: Approval
  /** The program's own. A policy can take tools away from it. */
  authority: Authority
  caller: Caller
}

export class ProgramCalls {
  readonly contexts: Message[] = []
  concludesTurn = false
  readonly #program: Program
  readonly #setting: CallSetting
  readonly #originator: Caller
  readonly #over = new AbortController()
  readonly #running = new Set<Promise<unknown>>()
  /** Resolves when the next call in line may be considered. */
  #line: Promise<unknown> = Promise.resolve()
  /** The tool of each call that has no outcome yet, by the call's id. */
  readonly #unfinished = new Map<string, string>()
  #count = 0
  #contextCharacters = 0

  constructor(program: Program, setting: CallSetting) {
    this.#program = program
    this.#setting = setting
    this.#originator = origins.get(program.signal)?.originator ?? setting.caller
  }

  get count(): number {
    return this.#count
  }

  get isTheModels(): boolean {
    return this.#originator.principal.kind === 'model'
  }

  get isWaiting(): boolean {
    return this.#running.size > 0
  }

  /** Calls start in the order made. Those that are safe to overlap do; any other runs alone. */
  call(name: string, args: unknown): Promise<unknown> {
    const callId = `${this.#program.callId.slice(0, 180)}:code:${++this.#count}`
    const outcome = Promise.withResolvers<unknown>()
    this.#unfinished.set(callId, name)
    const start = async (): Promise<void> => {
      const isSafe = await this.#setting.tools.mayOverlap(name, args, this.#program.agent.session)
      while (this.#running.size >= (isSafe ? maxParallel : 1)) await Promise.race(this.#running)
      const running: Promise<unknown> = this.#run(callId, name, args)
        .finally(() => this.#unfinished.delete(callId))
        // Its cancellation would come back as a rejection that the program did not handle.
        .then(outcome.resolve, (error) => this.#over.signal.aborted || outcome.reject(error))
        .then(() => this.#running.delete(running))
      this.#running.add(running)
      if (!isSafe) await running
    }
    this.#line = this.#line.then(() => (this.#over.signal.aborted ? undefined : start()))
    return outcome.promise
  }

  /** Cancels what is left. Resolves when it has stopped, with the tool of each call that this cut short. */
  async end(): Promise<string[]> {
    const cancelled = [...this.#unfinished.values()]
    this.#over.abort(new HarnessError('The program ended before this call did.', 'ABORTED'))
    await this.#line
    await Promise.all(this.#running)
    return cancelled
  }

  async #run(callId: string, name: string, args: unknown): Promise<unknown> {
    const { core, tools, approval, authority } = this.#setting
    const { rootCallId, agent } = this.#program
    const { signal } = this.#over
    signal.throwIfAborted()
    if (name === programTool) throw new HarnessError('A program cannot start another. Write a function.', 'TOOL_DENIED')
    const capability = { kind: 'tool', name } as const
    if (isStricterForCode(core.policy, authority, capability))
      await authority.obtain(capability, { sessionId: agent.id, signal })
    const exec = { callId, rootCallId, name, arguments: args, agent, signal }
    const takeBack = loanEndedBy(name, agent.session, approval)
    const result = await tools.runNested(exec, this.#originator, programTool).finally(takeBack)
    this.#keep(name, result)
    const { redactor } = core.credentials
    if (!result.isError) return redactor.value(result.value === undefined ? textOf(result.content) : result.value)
    const message = redactor.text(textOf(result.content)).replace(/^Error: /, '')
    throw new HarnessError(message, result.error?.info?.code ?? 'TOOL_FAILED')
  }

  #keep(plugin: string, { content, additionalContexts = [], concludesTurn }: ToolResult): void {
    this.concludesTurn ||= concludesTurn === true
    const hasImage = content.some(({ type }) => type === 'image')
    const shown: Message[] = hasImage
      ? [{ id: randomUUID(), role: 'user', content, source: { kind: 'plugin', plugin } }]
      : []
    for (const message of [...shown, ...additionalContexts]) {
      if ((this.#contextCharacters += JSON.stringify(message).length) > maxContextCharacters) {
        throw new HarnessError('The call ran, but one program cannot show you this many images.', 'TOO_LARGE')
      }
      this.contexts.push(message)
    }
  }
}

/** A rule that also covers the model is left to the pipeline, which asks once and shows the arguments. */
function isStricterForCode(policy: Policy, authority: Authority, capability: Capability): boolean {
  const { effect } = authority.decide(capability)
  if (effect === 'allow') return false
  const asWritten = { ...policy, rules: policy.rules.filter(({ approved }) => !approved) }
  return effect !== decide(asWritten, theModel, capability).effect
}
