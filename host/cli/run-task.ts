// The life of one headless run: start a harness, hand the task to the plugin that does it, and end cleanly however it goes.
import { existsSync } from 'node:fs'
import { constants } from 'node:os'
import type { Invocation } from '../../sdk/contracts/command-line.ts'
import { exitCodes, UserError } from '../errors.ts'
import { Harness, type HarnessOptions } from '../harness.ts'
import { cordonHome } from '../paths.ts'
import { terminalUser } from '../questions/terminal.ts'
import { realPath } from '../sandbox/files.ts'
import { CommandLine } from '../services/command-line.ts'
import { repliesOf } from '../services/llm/replay.ts'
import { latestSession, logFile, readEvents, readHeader } from '../services/sessions/index.ts'
import { oneLine, plain } from '../terminal-text.ts'

export interface TaskRequest {
  task: string
  model?: string
  resume?: string
  continues?: boolean
  maxSteps?: number
  timeoutSeconds?: number
  json: boolean
  /** Its home is deleted afterwards, so there is nothing to resume or to verify. */
  isThrowaway?: boolean
}

interface Outcome {
  code: number
  message?: string
}

const endingSignals = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const
const replayPrefix = 'replay:'

export async function runTask(given: HarnessOptions, request: TaskRequest): Promise<number> {
  const { task, json, maxSteps } = request
  const home = cordonHome(given.env)
  const resumed = sessionToResume(home, given, request)
  const replayed = request.model?.startsWith(replayPrefix) ? request.model.slice(replayPrefix.length) : undefined
  const replay = replayed === undefined ? [] : [replayRow(home, replayed)]
  const user = terminalUser(process.stdin, process.stderr)
  const harness = await Harness.open({
    ...given,
    preset: given.preset ?? resumed?.agentPreset,
    answerer: user?.answerer,
    rows: [...(given.rows ?? []), ...replay],
  })

  const outcome = Promise.withResolvers<Outcome>()
  const invocation = Promise.withResolvers<Invocation>()
  harness.ctx.plugin(CommandLine, {
    invocation: invocation.promise,
    print: (text) => process.stdout.write(json ? inertJson(text) : plain(text)),
    progress: (text) => process.stderr.write(plain(text)),
    exit: (code, message) => outcome.resolve({ code, message }),
  })
  if (user) harness.ctx.inject(['userQuestions'], (ctx) => void ctx.userQuestions.registerProvider(user.questions))
  harness.ctx.on('internal/fatal', (error) => outcome.reject(error))
  const refusals: string[] = []
  harness.ctx.on('agent/disposed', ({ agent }) => {
    refusals.push(...harness.core.approvals.refusals(agent.id).map(({ message }) => message))
  })
  let sessionId: string | undefined
  harness.ctx.on('agent/created', async ({ agent: { id, options } }) => {
    if (sessionId) return
    sessionId = id
    // Not the header's: a resumed session may have another sandbox today.
    const setting = `model: ${options.provider}/${options.model}, sandbox: ${(await harness.core.backend()).name}`
    harness.core.notify(`Session ${id.slice(0, 8)} in ${harness.core.workspace} (${setting})`)
  })
  // By id: --continue would take another session if this one has not begun, or if a second run has written since.
  const advice = (): string => {
    if (request.isThrowaway) return ''
    if (!sessionId) return ' The task had not begun.'
    return ` Go on with: cordon run --resume ${sessionId.slice(0, 8)} "continue"`
  }
  const stopWatching = watchForEnd(request.timeoutSeconds, (code, cause) =>
    outcome.resolve({ code, message: cause + advice() }),
  )

  let isOver = false
  const model = replayed === undefined ? request.model : 'replay/replay'
  const agent = { preset: given.preset, model, maxSteps, resume: resumed?.id }
  harness.start().then(() => {
    if (isOver) return
    if (takesTasks(harness)) invocation.resolve({ task, json, agent })
    else outcome.reject(new UserError(`Nothing in the profile ${given.profile} runs a task. Add the headless bundle.`))
  }, outcome.reject)

  const [ended] = await Promise.allSettled([outcome.promise])
  // Plugins that finish starting now must not be handed the task.
  isOver = true
  const auditHead = await harness.close().finally(stopWatching)
  if (ended.status === 'rejected') throw ended.reason
  const { code, message } = ended.value
  refusals.push(...harness.core.approvals.refusals().map((refusal) => refusal.message))
  for (const refusal of new Set(refusals)) harness.core.notify(`Refused: ${refusal}`)
  if (code !== exitCodes.usage && !request.isThrowaway) harness.core.notify(`Audit log head: ${auditHead}`)
  if (message) harness.core.notify(`cordon: ${message}`)
  return code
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

function takesTasks({ compositions }: Harness): boolean {
  const entries = compositions.host.entries()
  const isTaker = ({ fiber, children }: (typeof entries)[number]): boolean =>
    (fiber !== undefined && 'commandLine' in fiber.inject) || children.some(isTaker)
  return entries.some(isTaker)
}

/** JSON escapes the controls below a space but not those above it, which a terminal also obeys. */
function inertJson(text: string): string {
  return text.replace(
    /[^\P{Cc}\n]|[\u202a-\u202e\u2066-\u2069\u2028\u2029]/gu,
    (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
}

function watchForEnd(timeoutSeconds: number | undefined, end: (code: number, cause: string) => void): () => void {
  let isEnding = false
  const onSignal = (signal: NodeJS.Signals): void => {
    const code = 128 + constants.signals[signal]
    // Runners and sandboxes end by themselves when the supervisor has gone.
    if (isEnding) process.exit(code)
    isEnding = true
    end(code, `Interrupted by ${signal}.`)
  }
  for (const signal of endingSignals) process.on(signal, onSignal)
  const late = (): void => end(exitCodes.limit, `Stopped after ${timeoutSeconds} s (--timeout).`)
  const timer =
    timeoutSeconds === undefined ? undefined : setTimeout(late, Math.min(timeoutSeconds * 1000, 2 ** 31 - 1))
  return () => {
    clearTimeout(timer)
    for (const signal of endingSignals) process.off(signal, onSignal)
  }
}
