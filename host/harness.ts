// The supervisor, put together: its kernel, its services, and the rows that run in cells.
import { join } from 'node:path'
import { Context, type Message as LogMessage } from '../kernel/index.ts'
import { Runners } from './cells/runners.ts'
import { Compositions, type ExtraRow } from './compositions.ts'
import { openCore, type Core, type CoreOptions } from './core.ts'
import { Experiments } from './generated/experiments.ts'
import { Programs } from './generated/programs.ts'
import { mcpRows } from './mcp/rows.ts'
import { Resolver } from './plugins/resolver.ts'
import type { Confined } from './sandbox/index.ts'
import { Agents } from './services/agents.ts'
import { Approval } from './services/approval.ts'
import { Attachments } from './services/attachments.ts'
import type { Scope } from './services/caller.ts'
import { Commands } from './services/commands.ts'
import { CredentialsService } from './services/credentials.ts'
import { Jobs } from './services/jobs.ts'
import { parents, rootOf } from './services/lineage.ts'
import { Llm } from './services/llm/index.ts'
import { Loader } from './services/loader.ts'
import { Panels } from './services/panels.ts'
import { PlanMode } from './services/plan-mode.ts'
import { promptVariables } from './services/prompt-variables.ts'
import { SessionQuery } from './services/session-query.ts'
import { SessionProjections, Sessions } from './services/sessions/index.ts'
import { Settings } from './services/settings/index.ts'
import { Skills } from './services/skills.ts'
import { Storage } from './services/storage/index.ts'
import { Subagents } from './services/subagents/index.ts'
import { Surroundings } from './services/surroundings.ts'
import { SystemPrompt } from './services/system-prompt.ts'
import { Tools } from './services/tools/index.ts'
import { UserFiles } from './services/user-files.ts'
import { UserQuestions } from './services/user-questions.ts'
import { Web } from './services/web.ts'
import { WebServer } from './services/web-server.ts'

declare module '../kernel/index.ts' {
  interface Events {
    /** Work cannot go on safely: in one session, or without one in all. */
    'internal/fatal'(error: Error, session?: Scope): void
  }
}

export interface HarnessOptions extends CoreOptions {
  profile: string
  /** The preset of a session that names none. */
  preset?: string
  patches?: readonly string[]
  /** Mounted in the host's tree after those of its files. */
  rows?: readonly ExtraRow[]
  /** Of the rows at the top of each tree, only these are mounted. */
  mounts?(row: ExtraRow): boolean
  /** A runner for the built-ins that is already starting. */
  builtinsRunner?: Promise<Confined>
}

export class Harness {
  readonly ctx: Context = new Context()
  readonly core: Core
  readonly compositions: Compositions
  readonly #runners: Runners
  readonly #resolver: Resolver
  #closing: Promise<string> | undefined

  /** Reads the policy and mounts the supervisor's own services. Nothing else runs until `start`. */
  static async open(options: HarnessOptions): Promise<Harness> {
    return new Harness(await openCore(options), options)
  }

  private constructor(core: Core, options: HarnessOptions) {
    const { profile, preset = 'standard', patches, rows, mounts, builtinsRunner } = options
    const { ctx } = this
    const { home } = core
    const { redactor } = core.credentials
    const runners = (this.#runners = new Runners(core, builtinsRunner))
    const resolver = (this.#resolver = new Resolver(ctx, core, runners))
    this.core = core
    this.compositions = new Compositions(ctx, { core, runners, resolver }, { home, profile, preset, patches, mounts }, [
      ...(rows ?? []),
      ...mcpRows(core),
    ])

    ctx.logger.exporter({ export: (message) => this.#log(message) })
    ctx.plugin(Sessions, { home, redactor })
    ctx.plugin(SessionProjections)
    ctx.plugin(SessionQuery, { home, workspace: core.workspace })
    ctx.plugin(Attachments)
    ctx.plugin(Llm, { redactor, requestsFile: join(home, 'requests.jsonl') })
    ctx.plugin(CredentialsService, { core })
    ctx.plugin(Approval, { core, runners })
    ctx.plugin(Tools, {
      core,
      takeNetworkNotes: (session) => runners.takeNetworkNotes(rootOf(session)),
      takeLoss: (session) => runners.takeLoss(rootOf(session)),
    })
    ctx.plugin(SystemPrompt)
    ctx.plugin(promptVariables, { core })
    ctx.plugin(Programs, { core, runners })
    ctx.plugin(Experiments, { core, runners, harness: this })
    ctx.plugin(Commands)
    ctx.plugin(Skills, { workspace: core.workspace })
    ctx.plugin(Web, { core })
    ctx.plugin(UserFiles, { core })
    ctx.plugin(UserQuestions)
    ctx.plugin(Subagents)
    ctx.plugin(PlanMode, {
      core,
      restartSandbox: (session) => this.releaseSandbox(session),
    })
    ctx.plugin(WebServer, { audit: core.audit })
    ctx.plugin(Panels)
    ctx.plugin(Jobs)
    ctx.plugin(Loader, { compositions: this.compositions })
    ctx.plugin(Storage, { home })
    ctx.plugin(Settings, { home })
    const presets = { core, defaultPreset: preset, checkPreset: (name: string) => void this.compositions.of(name) }
    ctx.plugin(Surroundings, presets)
    ctx.plugin(Agents, { ...presets, mountPreset: (session) => this.compositions.mountPreset(session) })
    runners.packageFolders = async () => [
      ...(await (ctx.get('skills') as unknown as Skills).foldersInPackages()),
      ...resolver.scriptFolders(),
    ]
    ctx.on('internal/fatal', (error, session) => {
      const affected = this.agents.list().filter((agent) => (session ?? agent.session) === agent.session)
      for (const agent of affected) agent.cancel({ kind: 'hook', reason: error.message })
    })
    // A sandbox that was lost between turns held no work, has said so, and is replaced.
    ctx.on('internal/turn-starting', ({ session }) => runners.exchangeFiles(session).catch(() => {}))
    ctx.on('internal/turn-ended', ({ session }) => runners.exchangeFiles(session))
    ctx.on('internal/workspace-changing', () => runners.gitWatch.beforeChange())
    ctx.on('agent/status', ({ agent: { session }, status }) => {
      if (status === 'idle' && !parents.has(session)) void runners.gitWatch.check()
    })
    if (core.policy.workspaceConfig.notice) core.notify(core.policy.workspaceConfig.notice)
  }

  get agents(): Agents {
    return this.ctx.get('agents') as unknown as Agents
  }

  /** Resolves when a sandbox is known to work and every plugin has started or been reported. */
  async start(): Promise<void> {
    await this.ctx.registry.settled()
    const [sandbox, plugins] = await Promise.allSettled([this.core.backend(), this.compositions.start()])
    // Without a sandbox no third party's plugin can start, so that is the cause to report.
    for (const outcome of [sandbox, plugins]) if (outcome.status === 'rejected') throw outcome.reason
  }

  hasSandbox(session: Scope): boolean {
    return this.#runners.hasSession(session)
  }

  /** Ends the session's sandbox and all that runs in it. The session gets another when it next needs one. */
  releaseSandbox(session: Scope): Promise<void> {
    return this.#runners.endSession(session, () => this.ctx.parallel('internal/sandbox-ending', session))
  }

  /** Ends every session, cell and sandbox. Gives the head of the audit log. */
  close(): Promise<string> {
    return (this.#closing ??= this.#close())
  }

  async #close(): Promise<string> {
    const disposals = await Promise.allSettled((this.agents?.list() ?? []).map((agent) => agent.dispose()))
    await this.compositions.close()
    await this.#resolver.close()
    await Promise.all([this.#runners.close(), this.ctx.fiber.dispose()])
    await this.#runners.gitWatch.close()
    const head = await this.core.audit.flush()
    for (const disposal of disposals) if (disposal.status === 'rejected') throw disposal.reason
    return head
  }

  #log({ type, name, args, fiber }: LogMessage): void {
    // The loader reports a row that did not start, and says more.
    const isLoadFailure = type === 'error' && fiber.deref()?.inertia !== undefined
    if (type === 'debug' || isLoadFailure) return
    this.core.notify(`[${name}] ${args.map((arg) => (arg instanceof Error ? arg.message : String(arg))).join(' ')}`)
  }
}
