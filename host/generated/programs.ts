// Runs a model's programs, each in an isolate of its own in the session's runner for generated code. The supervisor
// only carries their text: it is parsed in that runner too.
import { errorData } from '../../isolates/wire/errors.ts'
import { Service, type Context } from '../../kernel/index.ts'
import type { Awaitable, Off } from '../../sdk/contracts/define.ts'
import type { Program, ProgramOutcome, TypedTool } from '../../sdk/contracts/programs.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { Authority } from '../authority.ts'
import type { Cell } from '../cells/cell.ts'
import type { Runners } from '../cells/runners.ts'
import type { Core } from '../core.ts'
import type { Approval } from '../services/approval.ts'
import { callerOf, scopeOf, type Scope } from '../services/caller.ts'
import type { Tools } from '../services/tools/index.ts'
import { bounded, Logs } from './output.ts'
import { ProgramCalls, programTool } from './program-calls.ts'
import { functionOf } from './source.ts'

export interface GeneratedConfig {
  core: Core
  runners: Runners
}

const pollMs = 250

export class Programs extends Service {
  static inject = ['tools', 'approval', 'systemPrompt']

  private readonly config: GeneratedConfig
  private readonly authority: Authority
  private readonly own: { tools: Tools; approval: Approval }
  /** An unused isolate for each session, started while the model is still writing. */
  private readonly spares = new WeakMap<Scope, Cell>()

  constructor(ctx: Context, config: GeneratedConfig) {
    super(ctx, 'programs')
    this.config = config
    this.authority = new Authority(config.core, { kind: 'generated', name: programTool })
    this.own = { tools: ctx.tools as unknown as Tools, approval: ctx.approval as unknown as Approval }
    ctx.on('internal/session-ending', (session) => config.runners.endGenerated(session))
  }

  present(render: (tools: TypedTool[]) => Awaitable<string>): Off {
    const { ctx } = this
    const session = scopeOf(ctx)
    if (!session) throw new HarnessError('run_code belongs to a session. Put its row in a preset.', 'NO_SESSION')
    const text = this.sdkText(session, render)
    return ctx.effect(() => {
      const offs = [
        ctx.get('systemPrompt')!.section({ name: 'tools:sdk', order: 190, literal: true, text }),
        ctx.on('system-prompt/assemble', async (_assembly, _context, next) => {
          const assembly = await next()
          const shown = assembly.tools.filter(({ name }) => name === programTool)
          return shown.length === 0 ? assembly : { ...assembly, tools: shown }
        }),
        ctx.on('internal/request-sent', () => void this.spareFor(session)),
      ]
      return () => offs.forEach((off) => off())
    }, 'programs.present()')
  }

  async run(program: Program): Promise<ProgramOutcome> {
    const { core } = this.config
    const { redactor } = core.credentials
    const { signal, agent } = program
    signal.throwIfAborted()
    const cell = this.spareFor(agent.session)
    this.spares.delete(agent.session)
    const logs = new Logs(redactor)
    cell.owner.log = (text) => logs.add(text)
    const calls = new ProgramCalls(program, {
      core,
      ...this.own,
      authority: this.authority,
      caller: callerOf(this.ctx),
    })
    const cancel = (): void => cell.kill('it was cancelled')
    signal.addEventListener('abort', cancel)
    const timer = watch(cell, calls)

    let ending: Pick<ProgramOutcome, 'result' | 'error'>
    try {
      const result = await cell.program.run(await functionOf(program.code, cell.runner), (name, args) => {
        const { programCalls } = this.authority.limits
        if (calls.count < programCalls) return calls.call(name, args)
        return cell.kill(`it passed the limit programCalls (${programCalls})`)
      })
      const text = typeof result === 'string' ? result : (JSON.stringify(result) ?? '')
      const shown = bounded(text, redactor)
      ending = { result: shown === text ? result : shown }
    } catch (error) {
      const { name, message } = errorData(error)
      ending = { error: bounded(cell.death || name === 'Error' ? message : `${name}: ${message}`, redactor) }
    }
    const stopping = calls.end()
    if (ending.result === undefined && ending.error === undefined) await hearRejections(cell)
    clearInterval(timer)
    signal.removeEventListener('abort', cancel)
    cell.kill('its work is done')
    const cancelled = await stopping
    signal.throwIfAborted()
    const lines = cancelled.length === 0 ? logs.lines : [...logs.lines, redactor.text(cancellationNote(cancelled))]
    const { contexts, concludesTurn } = calls
    if (ending.error === undefined) return { ...ending, logs: lines, contexts, concludesTurn }
    // A failed call carries no messages, and some of these, such as a folder's instructions, are given only once.
    if (calls.isTheModels) contexts.forEach((message) => agent.inject(message))
    return { ...ending, logs: lines, contexts: [], concludesTurn }
  }

  /** It is written again only when the tools have changed. */
  private sdkText(
    session: Scope,
    render: (tools: TypedTool[]) => Awaitable<string>,
  ): () => Promise<string | undefined> {
    let known: { tools: TypedTool[]; text: string } | undefined
    return async () => {
      const offered = this.own.tools.offered(session)
      if (!offered.some(({ name }) => name === programTool)) return undefined
      const isCallable = (name: string): boolean =>
        name !== programTool && this.authority.decide({ kind: 'tool', name }).effect !== 'deny'
      const tools = offered.filter(({ name }) => isCallable(name))
      if (known?.tools.length !== tools.length || known.tools.some((tool, index) => tool !== tools[index])) {
        known = { tools, text: await render(tools) }
      }
      return known.text
    }
  }

  private spareFor(session: Scope): Cell {
    const spare = this.spares.get(session)
    if (spare && !spare.death) return spare
    const { core, runners } = this.config
    const cell = runners
      .generated(session)
      .startCell({ kind: 'isolate', isProgram: true }, { core, authority: this.authority, session })
    this.spares.set(session, cell)
    return cell
  }
}

/**
 * A program that ends in `main()` has returned before the failure of `main` is reported. The first answer shows that
 * the runner has that report, and the second that the cell has logged it.
 */
async function hearRejections({ control }: Cell): Promise<void> {
  await control
    .ping('')
    .then(control.ping)
    .catch(() => {})
}

function cancellationNote(tools: string[]): string {
  const names = [...new Set(tools)].slice(0, 10).map((name) => name.slice(0, 64))
  return `[The program ended before ${tools.length} of its calls did (${names.join(', ')}). Such calls are cancelled, and may or may not have had their effect. Await every call.]`
}

/** The time that a program waits for a tool, or for the approval of one, counts towards neither limit. */
function watch(cell: Cell, calls: ProgramCalls): NodeJS.Timeout {
  const { programCpuMs, programIdleMs } = cell.owner.authority.limits
  let idleMs = 0
  return setInterval(() => {
    if (!calls.isWaiting) idleMs += pollMs
    if (cell.usage.cpuMs > programCpuMs) cell.kill(`it passed the limit programCpuMs (${programCpuMs})`)
    if (idleMs > programIdleMs) cell.kill(`it passed the limit programIdleMs (${programIdleMs})`)
  }, pollMs)
}
