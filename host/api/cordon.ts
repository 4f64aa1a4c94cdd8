// The API on which `cordon run`, `cordon acp` and programs that embed Cordon are built.
import type { Context } from '../../kernel/index.ts'
import type { CreateAgent } from '../../sdk/contracts/agents.ts'
import type { QuestionProvider } from '../../sdk/contracts/user-questions.ts'
import type { Answerer } from '../approvals/index.ts'
import { exitCodes, UserError } from '../errors.ts'
import { Harness, type HarnessOptions } from '../harness.ts'
import { allGuarantees } from '../sandbox/index.ts'
import { rootOf } from '../services/lineage.ts'
import { readHeader } from '../services/sessions/index.ts'
import { Denials } from './denials.ts'
import { Session } from './session.ts'
import { failedWith, type TaskSummary } from './summary.ts'

export interface CordonOptions extends Partial<HarnessOptions> {
  /** Answers the model's questions, and its requests to leave plan mode. Without it they are refused at once. */
  questions?: QuestionProvider
  /** Called with the supervisor's own context before any cell starts. What it mounts has your program's authority. */
  setUp?(ctx: Context): void
}

export type SessionOptions = CreateAgent

/** Reads the configuration, and rejects with a `UserError` if that is wrong. Plugins and the sandbox start meanwhile. */
export async function createHarness(options: CordonOptions = {}): Promise<Cordon> {
  const { workspace = '.', profile = 'headless', env = process.env, questions, setUp } = options
  const { notify = (line) => void process.stderr.write(`${line}\n`) } = options
  // That plugin draws a run's progress, and only the command line has somewhere to draw it.
  const { mounts = ({ name }) => name !== 'cordon:headless' } = options
  const harness = await Harness.open({ ...options, workspace, profile, env, notify, mounts })
  if (options.answerer) harness.core.approvals.answerer = askingInRoot(harness, options.answerer)
  if (questions) harness.ctx.inject(['userQuestions'], (ctx) => void ctx.userQuestions.registerProvider(questions))
  setUp?.(harness.ctx)
  return new Cordon(harness)
}

/** A subagent's request is put in the name of the session that the program opened. */
function askingInRoot(harness: Harness, answerer: Answerer): Answerer {
  const ask: Answerer = (question, signal) => {
    const session = harness.agents.get(question.sessionId ?? '')?.session
    return answerer(session ? { ...question, sessionId: rootOf(session).id } : question, signal)
  }
  return Object.assign(ask, { isPerSession: answerer.isPerSession })
}

export class Cordon implements AsyncDisposable {
  readonly #harness: Harness
  readonly #denials: Denials
  readonly #sessions = new Set<Session>()
  readonly #started: Promise<TaskSummary['sandbox']>
  /** Aborted, with the cause, once nothing more can start. */
  readonly #unusable = new AbortController()

  constructor(harness: Harness) {
    this.#harness = harness
    this.#denials = new Denials(harness)
    harness.ctx.on('internal/fatal', (error, session) => void (session ?? this.#unusable.abort(error)))
    this.#started = this.#start()
    this.#started.catch((error) => this.#unusable.abort(error))
  }

  /** False once it has failed to start, has lost a plugin that it requires, or has been disposed. */
  get isUsable(): boolean {
    return !this.#unusable.signal.aborted
  }

  /** Shows a line as Cordon shows its own: through `notify`, without secrets or escapes. */
  notify(text: string): void {
    this.#harness.core.notify(text)
  }

  /** Opens a new session, or with `resume` a stored one. Rejects with a `UserError` if no sandbox or model works. */
  async session(options: SessionOptions = {}): Promise<Session> {
    const harness = this.#harness
    const { signal } = this.#unusable
    try {
      const sandbox = await this.#unlessUnusable(this.#started)
      signal.throwIfAborted()
      const resume = options.resume === undefined ? undefined : readHeader(harness.core.home, options.resume).id
      const agent = await this.#unlessUnusable(harness.agents.create({ ...options, resume }))
      const session = new Session({ harness, agent, sandbox, denials: this.#denials, fault: () => signal.reason })
      this.#sessions.add(session)
      agent.ended.addEventListener('abort', () => this.#sessions.delete(session))
      return session
    } catch (cause) {
      const { message, exitCode } = failedWith(cause)
      throw cause instanceof UserError ? cause : new UserError(message, exitCode, { cause })
    }
  }

  /** Ends every task, session, cell and sandbox. Gives the head of the audit log. */
  async dispose(): Promise<string> {
    this.#unusable.abort(new UserError('This harness has been disposed. Create another.', exitCodes.failed))
    for (const session of this.#sessions) session.cancel()
    return this.#harness.close()
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.dispose()
  }

  async #start(): Promise<TaskSummary['sandbox']> {
    const { core } = this.#harness
    await this.#harness.start()
    const { name, guarantees } = await core.backend()
    const gaps = allGuarantees.filter((guarantee) => !guarantees.includes(guarantee))
    if (gaps.length > 0)
      core.notify(`The ${name} sandbox does not guarantee: ${gaps.join(', ')}. The policy accepts that.`)
    return { backend: name, gaps }
  }

  #unlessUnusable<T>(work: Promise<T>): Promise<T> {
    const { signal } = this.#unusable
    return new Promise((resolve, reject) => {
      const fail = (): void => reject(signal.reason)
      if (signal.aborted) fail()
      signal.addEventListener('abort', fail)
      work.then(resolve, reject).finally(() => signal.removeEventListener('abort', fail))
    })
  }
}
