// Invariant: while a session plans, nothing that it or its subagents run can write the user's files. The sandbox is
// mounted read-only, and a tool that may work elsewhere is refused. The mode is in the log, so a resume keeps it.
import { Service, type Context } from '../../kernel/index.ts'
import { HarnessError } from '../../sdk/errors.ts'
import type { Core } from '../core.ts'
import { about, callerOf, origins, scopeOf, type Scope } from './caller.ts'
import { parents, rootOf } from './lineage.ts'
import type { LiveSession } from './sessions/index.ts'

interface Mode {
  readOnly: boolean
  tools: string[]
}

export interface PlanModeConfig {
  core: Core
  /** Resolves when all that ran in the session's present sandbox has ended. */
  restartSandbox(session: Scope): Promise<void>
}

const needsSandbox = 'Plan mode needs a sandbox to keep commands from writing. Leave out --sandbox none.'

function modeOf(session: Scope | undefined): Mode | undefined {
  return session && ((rootOf(session) as LiveSession).last('sandbox/mode')?.data as Mode | undefined)
}

export function isPlanning(session: Scope | undefined): boolean {
  return modeOf(session)?.readOnly === true
}

export class PlanMode extends Service {
  static inject = ['tools']

  private readonly config: PlanModeConfig

  constructor(ctx: Context, config: PlanModeConfig) {
    super(ctx, 'planMode')
    this.config = config
    ctx.tools.guard(async ({ name, agent, signal }) => {
      const session = agent?.session ?? origins.get(signal)?.session
      if (!isPlanning(session)) return undefined
      if (!modeOf(session)!.tools.includes(name)) {
        return `${name} cannot be used in plan mode, which is read-only. Describe the change in your plan instead.`
      }
      return (await this.canEnforce()) ? undefined : needsSandbox
    })
  }

  isActive(): boolean {
    return isPlanning(scopeOf(this.ctx))
  }

  async enter(tools: string[]): Promise<void> {
    if (!(await this.canEnforce())) throw new HarnessError(needsSandbox, 'NO_SANDBOX')
    // Entering again must not be a way to lengthen the list.
    if (!this.isActive()) await this.change({ readOnly: true, tools })
  }

  async leave(): Promise<void> {
    if (this.isActive()) await this.change({ readOnly: false, tools: [] })
  }

  private async change(mode: Mode): Promise<void> {
    const session = scopeOf(this.ctx) as LiveSession | undefined
    if (!session || parents.has(session)) {
      throw new HarnessError(
        'Plan mode belongs to a session that is no subagent. Call it through agent.ctx.',
        'NO_SESSION',
      )
    }
    session.append('sandbox/mode', mode, { source: callerOf(this.ctx).principal.name })
    await Promise.all([this.config.restartSandbox(session), session.flush()])
    await this.ctx.serial(about(session), 'plan/change', { active: mode.readOnly })
  }

  private async canEnforce(): Promise<boolean> {
    return (await this.config.core.backend()).guarantees.includes('files')
  }
}
