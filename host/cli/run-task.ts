// One headless run: the terminal, the signals and the output around a task of the API.
import { existsSync } from 'node:fs'
import type { Reporter } from '../../sdk/contracts/command-line.ts'
import { createHarness, type Cordon } from '../api/cordon.ts'
import type { Session } from '../api/session.ts'
import type { Ending, TaskResult, TaskSummary } from '../api/summary.ts'
import { exitCodes, UserError } from '../errors.ts'
import type { HarnessOptions } from '../harness.ts'
import { cordonHome } from '../paths.ts'
import { terminalUser } from '../questions/terminal.ts'
import { realPath } from '../sandbox/files.ts'
import { CommandLine } from '../services/command-line.ts'
import { repliesOf } from '../services/llm/replay.ts'
import { latestSession, logFile, readEvents, readHeader } from '../services/sessions/index.ts'
import { oneLine, plain } from '../terminal-text.ts'
import { JsonLines } from './json-lines.ts'
import { onEndingSignal } from './signals.ts'

export interface TaskRequest {
  task: string
  model?: string
  resume?: string
  continues?: boolean
  maxSteps?: number
  timeoutSeconds?: number
  tokenBudget?: number
  json: boolean
  /** Its home is deleted afterwards, so there is nothing to resume or to verify. */
  isThrowaway?: boolean
}

interface Run {
  cordon: Cordon
  request: TaskRequest
  reporters: Set<Reporter>
  /** Its reason is the run's `Ending`. */
  interruption: AbortSignal
  output: JsonLines
}

const replayPrefix = 'replay:'

export async function runTask(given: HarnessOptions, request: TaskRequest): Promise<number> {
  const home = cordonHome(given.env)
  const resumed = sessionToResume(home, given, request)
  const replayed = request.model?.startsWith(replayPrefix) ? request.model.slice(replayPrefix.length) : undefined
  const reporters = new Set<Reporter>()
  const progress = (text: string): void => void process.stderr.write(plain(text))
  const cordon = await createHarness({
    mounts: () => true,
    ...given,
    ...terminalUser(process.stdin, process.stderr),
    preset: given.preset ?? resumed?.agentPreset,
    rows: [...(given.rows ?? []), ...(replayed === undefined ? [] : [replayRow(home, replayed)])],
    setUp: (ctx) => void ctx.plugin(CommandLine, { reporters, progress }),
  })
  const { interruption, stopWatching } = watchForEnd(request.timeoutSeconds)
  const run: Run = { cordon, request, reporters, interruption, output: new JsonLines() }

  const model = replayed === undefined ? request.model : 'replay/replay'
  const opening = cordon.session({ preset: given.preset, model, maxSteps: request.maxSteps, resume: resumed?.id })
  const interrupted = new Promise<void>((resolve) => interruption.addEventListener('abort', () => resolve()))
  const [done] = await Promise.allSettled([
    Promise.race([opening, interrupted]).then((session) => (session ? work(run, session) : undefined)),
  ])
  const auditHead = await cordon.dispose().finally(stopWatching)
  if (done.status === 'rejected') throw done.reason
  if (done.value) return conclude(run, { ...done.value, auditHead })
  const { message, exitCode } = interruption.reason as Ending
  throw new UserError(request.isThrowaway ? message! : `${message} The task had not begun.`, exitCode)
}

async function work({ cordon, request, reporters, interruption, output }: Run, session: Session): Promise<TaskSummary> {
  const { json, tokenBudget } = request
  const { provider, model } = session.agent.options
  const setting = `model: ${provider}/${model}, sandbox: ${session.sandbox.backend}`
  cordon.notify(`Session ${session.id.slice(0, 8)} in ${session.header.cwd} (${setting})`)
  // A reporter that fails costs the progress, and not the task.
  await Promise.allSettled(Array.from(reporters, async (reporter) => reporter.begin(session.agent)))
  const task = session.run(request.task, { signal: interruption, tokenBudget, listChanges: json })
  if (json) {
    output.add({ type: 'session', ...session.header })
    for await (const event of task) output.add(event)
  }
  const summary = await task.summary
  if (!json && summary.answer && summary.result !== 'failed') {
    process.stdout.write(plain(summary.answer.endsWith('\n') ? summary.answer : `${summary.answer}\n`))
  }
  await Promise.allSettled(Array.from(reporters, async (reporter) => reporter.end()))
  return interruption.aborted ? { ...summary, ...(interruption.reason as Ending) } : summary
}

function conclude({ cordon, request, output }: Run, summary: TaskSummary): number {
  const { result, exitCode, sessionId, denials, auditHead } = summary
  const { maxSteps, tokenBudget, isThrowaway } = request
  const flagged: Partial<Record<TaskResult, string>> = {
    'max-steps': `Stopped after ${maxSteps} step${maxSteps === 1 ? '' : 's'} (--max-steps).`,
    'token-budget': `Stopped with the budget of ${tokenBudget} tokens spent (--token-budget).`,
  }
  const message = flagged[result] ?? summary.message
  if (request.json) output.add({ type: 'summary', ...summary, message })
  output.flush()
  for (const denial of denials) cordon.notify(`Refused: ${denial.message}`)
  if (exitCode !== exitCodes.usage && !isThrowaway) cordon.notify(`Audit log head: ${auditHead}`)
  // By id: --continue would take another session if a second run has written since.
  const resume = ` Go on with: cordon run --resume ${sessionId.slice(0, 8)} "continue"`
  const isWorthResuming = !isThrowaway && (result !== 'failed' || summary.usage.outputTokens > 0)
  if (message) cordon.notify(`cordon: ${isWorthResuming ? message.replace(/\.?$/, `.${resume}`) : message}`)
  return exitCode
}

function sessionToResume(
  home: string,
  { workspace, notify }: HarnessOptions,
  { resume, continues }: TaskRequest,
): ReturnType<typeof latestSession> {
  if (resume !== undefined) return readHeader(home, resume)
  if (!continues) return undefined
  // A session whose header does not read may be the one that was meant.
  const latest = latestSession(home, realPath(workspace), ({ message }) => notify(oneLine(`Passed over: ${message}`)))
  if (latest) return latest
  throw new UserError(oneLine(`There is no session to continue in ${realPath(workspace)}. Leave out --continue.`))
}

/** `source` is a session's log, or the id of a stored session. */
function replayRow(home: string, source: string): NonNullable<HarnessOptions['rows']>[number] {
  const file = existsSync(source) || /[./]/.test(source) ? source : logFile(home, readHeader(home, source).id)
  if (!existsSync(file))
    throw new UserError(oneLine(`There is no file ${file}. Give replay: a session's log or its id.`))
  return {
    id: 'llm-replay',
    name: 'cordon:llm-replay',
    config: { replies: repliesOf(readEvents(file)) },
    required: true,
  }
}

function watchForEnd(timeoutSeconds: number | undefined): { interruption: AbortSignal; stopWatching(): void } {
  const controller = new AbortController()
  const end = (ending: Ending): void => controller.abort(ending)
  const ignoreSignals = onEndingSignal((exitCode, signal) =>
    end({ result: 'cancelled', exitCode, message: `Interrupted by ${signal}.` }),
  )
  const late = (): void =>
    end({ result: 'timeout', exitCode: exitCodes.limit, message: `Stopped after ${timeoutSeconds} s (--timeout).` })
  const timer =
    timeoutSeconds === undefined ? undefined : setTimeout(late, Math.min(timeoutSeconds * 1000, 2 ** 31 - 1))
  return { interruption: controller.signal, stopWatching: () => (clearTimeout(timer), ignoreSignals()) }
}
