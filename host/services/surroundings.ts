import { hash } from 'node:crypto'
import { statSync } from 'node:fs'
import { basename } from 'node:path'
import { Service, type Context } from '../../kernel/index.ts'
import { decide, theModel } from '../../policies/index.ts'
import type { Route } from '../../sdk/contracts/llm.ts'
import type { SandboxPolicy } from '../../sdk/contracts/subprocess.ts'
import type { Workspace } from '../../sdk/contracts/surroundings.ts'
import type { AgentsConfig } from './agents.ts'
import type { SessionQuery } from './session-query.ts'

type Config = Omit<AgentsConfig, 'mountPreset'>

/** Provides five of DSH's services. Each one's contract names one of these methods. */
export class Surroundings extends Service {
  private readonly config: Config
  private readonly usual: { model?: string; route?: Route } = {}

  constructor(ctx: Context, config: Config) {
    super(ctx, 'workspaceRegistry')
    this.config = config
    for (const name of ['sandboxPolicy', 'agentDefaultModel', 'agentPresets', 'permissionPresets'])
      ctx.reflect.provide(name, this)
  }

  list(): Workspace[] {
    const path = this.config.core.workspace
    const { birthtime, mtime } = statSync(path)
    const sessions = (this.ctx.get('sessionQuery') as unknown as SessionQuery).visible()
    return [
      {
        ...{ id: hash('sha256', path).slice(0, 32), path, title: basename(path) },
        ...{ createdAt: birthtime.toISOString(), updatedAt: mtime.toISOString() },
        sessionIds: sessions.flatMap(({ header }) => (header.cwd === path ? [header.id] : [])),
      },
    ]
  }

  resolve(): SandboxPolicy {
    const { policy, workspace } = this.config.core
    const { effect } = decide(policy, theModel, { kind: 'permission', permission: 'workspace:write' })
    return { mode: effect === 'allow' ? 'workspace-write' : 'read-only', workspaceRoot: workspace }
  }

  currentSelection(): Route | undefined {
    const options = this.ctx.get('agents')?.roots().at(-1)?.options
    if (options) return { provider: options.provider, model: options.model }
    void this.findUsualRoute(this.usual.model)
    return this.usual.route
  }

  /** For the supervisor only. Adapters answer asynchronously, so the model of a new session is found ahead of time. */
  async findUsualRoute(model: string | undefined): Promise<void> {
    this.usual.model = model
    this.usual.route = await this.ctx.root
      .get('llm')
      ?.route(model)
      .catch(() => undefined)
  }

  find(id: string = this.config.defaultPreset): { id: string } {
    this.config.checkPreset(id)
    return { id }
  }
}
