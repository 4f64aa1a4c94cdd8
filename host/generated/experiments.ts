// The supervisor's side of creative mode. A session's plugins are in its laboratory.
import { randomUUID } from 'node:crypto'
import { Service, type Context } from '../../kernel/index.ts'
import type { Off } from '../../sdk/contracts/define.ts'
import type { Definition, Draft, Experiment } from '../../sdk/contracts/experiments.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { createUserMessage, textOf } from '../../sdk/messages.ts'
import type { Harness } from '../harness.ts'
import { origins, scopeOf, type Scope } from '../services/caller.ts'
import type { LiveAgent } from '../services/live-agent.ts'
import type { LiveSession } from '../services/sessions/index.ts'
import type { Tools } from '../services/tools/index.ts'
import { describeApi } from './api.ts'
import { Laboratory } from './laboratory.ts'
import type { GeneratedConfig } from './programs.ts'

export interface ExperimentsConfig extends GeneratedConfig {
  harness: Pick<Harness, 'ctx' | 'core' | 'compositions'>
}

export class Experiments extends Service {
  static inject = ['tools']

  private readonly config: ExperimentsConfig
  private readonly own: { ctx: Context }
  private readonly laboratories = new Map<Scope | undefined, Laboratory>()

  constructor(ctx: Context, config: ExperimentsConfig) {
    super(ctx, 'experiments')
    this.config = config
    this.own = { ctx }
  }

  open(): Off {
    const { ctx } = this
    const session = scopeOf(ctx) as LiveSession | undefined
    if (!session || this.laboratories.has(session)) {
      throw new HarnessError('Creative mode belongs to a session. Put its row in a preset, once.', 'NO_SESSION')
    }
    const laboratory = new Laboratory(this.own.ctx, session, this.config)
    return ctx.effect(() => {
      this.laboratories.set(session, laboratory)
      const off = ctx.on('internal/turn-starting', async (agent, signal) => {
        await this.restore(laboratory, agent, signal)
        if (!signal.aborted) off()
      })
      return () => {
        off()
        this.laboratories.delete(session)
        return laboratory.close()
      }
    }, 'experiments.open()')
  }

  async define(draft: Draft, signal: AbortSignal): Promise<Definition> {
    requireModel(signal)
    return this.laboratory().define(draft)
  }

  async run(pluginId: string, packageId: string | undefined, signal: AbortSignal): Promise<Experiment> {
    requireModel(signal)
    return this.laboratory().run(pluginId, packageId, signal)
  }

  async stop(pluginId: string): Promise<boolean> {
    return this.laboratory().end('cordis/stop', pluginId)
  }

  async undefine(pluginId: string): Promise<boolean> {
    return this.laboratory().end('cordis/undefine', pluginId)
  }

  async list(): Promise<Experiment[]> {
    return this.laboratory().list()
  }

  async definition(pluginId: string, packageId: string): Promise<Definition> {
    return this.laboratory().definitionOf(pluginId, packageId)
  }

  async graph(): Promise<string> {
    this.laboratory()
    const { inspect, renderTree } = await import('../inspect/index.ts')
    return renderTree(await inspect(this.config.harness, scopeOf(this.ctx)))
  }

  async api(kind: 'service' | 'event', name?: string): Promise<string> {
    return describeApi(kind, name, (service) => this.ctx.reflect.providerOf(service) !== undefined)
  }

  private laboratory(): Laboratory {
    const laboratory = this.laboratories.get(scopeOf(this.ctx))
    if (laboratory) return laboratory
    throw new HarnessError('This session is not in creative mode. Use --preset cordis.', 'NO_SESSION')
  }

  /** Each starts by a call of `cordis_run`, so today's policy, guards and approvals all have their say. */
  private async restore(laboratory: Laboratory, agent: LiveAgent, signal: AbortSignal): Promise<void> {
    const tools = this.own.ctx.tools as unknown as Tools
    for (const { pluginId, packageId } of laboratory.definitions.started) {
      if (laboratory.isLoaded(pluginId)) continue
      const callId = `restore-${randomUUID()}`
      const call = { callId, rootCallId: callId, name: 'cordis_run', arguments: { pluginId, packageId } }
      const { isError, content } = await tools.runNested(
        { ...call, agent: agent.handle, signal },
        tools.model,
        'cordon',
      )
      if (signal.aborted) return
      if (!isError) continue
      const text = `The plugin ${pluginId} was running when this session was last open, and is not now. ${textOf(content)}`
      this.config.core.notify(text)
      agent.inject(
        createUserMessage({ content: [{ type: 'text', text }], source: { kind: 'plugin', plugin: 'cordon' } }),
      )
    }
  }
}

/** Generated code has grants of its own, which a plugin must not borrow by calling the tools that make it. */
function requireModel(signal: AbortSignal): void {
  const originator = origins.get(signal)?.originator
  if (originator?.principal.kind !== 'model') originator?.require('code:run', 'define or run a plugin')
}
