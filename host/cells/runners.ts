// Which runner a cell goes in. A runner holds the union of its cells' grants, so only shipped code shares with shipped
// code, and only plugins with default grants share with strangers.
import { join } from 'node:path'
import { aCommand, limitsFor, type Principal } from '../../policies/index.ts'
import { Authority } from '../authority.ts'
import type { Core } from '../core.ts'
import { pluginSpec, sessionSpec, type Confined, type PluginOptions, type SandboxSpec } from '../sandbox/index.ts'
import type { Scope } from '../services/caller.ts'
import { isPlanning } from '../services/plan-mode.ts'
import { launchBuiltins, runnerArgs } from './launch.ts'
import { Runner, type RunnerOptions } from './runner.ts'
import { tunnelFor } from './tunnel.ts'

/** Wasm memory and resizable buffers escape an isolate's own limit, and can grow by gigabytes in a second. */
const strangerPollMs = 50
const builtinPollMs = 1000
const maxDenialsKept = 20

export interface PrivateRunner {
  authority: Authority
  session?: Scope
  /** Only a worker can use files or sockets, so an isolate's sandbox stays empty. */
  worker?: { packageDir?: string }
}

export class Runners {
  readonly #core: Core
  readonly #all = new Set<Runner>()
  readonly #shared = new Map<string | Scope, Runner>()
  readonly #denials = new WeakMap<Scope, Set<string>>()
  #early: Promise<Confined> | undefined
  #isClosed = false

  /** `early` is a runner for the built-ins that is already starting. */
  constructor(core: Core, early?: Promise<Confined>) {
    this.#core = core
    this.#early = early
  }

  builtins(): Runner {
    return this.#sharing('built-ins', () => {
      const starting = this.#early ?? launchBuiltins(this.#core.env)
      this.#early = undefined
      const limits = this.#limitsOf({ kind: 'builtin', name: 'cordon' })
      return this.#track(() => starting, { name: 'built-ins', limits, memoryPollMs: builtinPollMs })
    })
  }

  community(): Runner {
    const options = {
      name: 'community',
      limits: this.#limitsOf({ kind: 'plugin', name: '' }),
      memoryPollMs: strangerPollMs,
    }
    return this.#sharing('community', () => this.#confine(() => this.#pluginSpec({ label: 'community' }), options))
  }

  private({ authority, session, worker }: PrivateRunner): Runner {
    const { home, workspace } = this.#core
    const { principal, limits } = authority
    const name = `${principal.kind} ${principal.name}`
    const write = authority.may('workspace:write')
    const files = worker && {
      packageDir: worker.packageDir,
      pluginHome: join(home, 'plugin-homes', encodeURIComponent(principal.name).replaceAll('.', '%2E')),
      paths: authority.grants.paths,
      workspace: authority.may('workspace:read') ? { path: workspace, write } : undefined,
    }
    const spec = (): SandboxSpec =>
      this.#pluginSpec({ label: name, ...files, limits: { memoryMb: limits.runnerMemoryMb } }, worker !== undefined)
    const tunnel = worker && tunnelFor(this.#core, principal, session)
    return this.#confine(spec, { name, limits, isPrivate: true, memoryPollMs: strangerPollMs, tunnel })
  }

  /** The sandbox in which a session's commands and file operations run. */
  session(session: Scope): Runner {
    return this.#sharing(session, () => {
      const { home, workspace, env, audit } = this.#core
      const commands = new Authority(this.#core, aCommand)
      const { limits } = commands
      const spec = (backend: string): SandboxSpec => {
        audit.record({ type: 'sandbox', principal: aCommand, sessionId: session.id, backend, workspace })
        return sessionSpec({
          ...{ sessionId: session.id, workspace, home, env, nodeArgs: runnerArgs({ needsWorker: true }) },
          readOnly: !commands.may('workspace:write') || isPlanning(session),
          extraMounts: commands.grants.paths.map(({ path, write }) => ({ path, write: write && !isPlanning(session) })),
          limits: { memoryMb: limits.sandboxMemoryMb, cpus: limits.sandboxCpus, processes: limits.sandboxProcesses },
        })
      }
      const tunnel = tunnelFor(this.#core, aCommand, session, (denial) => {
        const denials = this.#denials.get(session) ?? new Set()
        if (denials.size < maxDenialsKept) this.#denials.set(session, denials.add(denial))
      })
      return this.#confine(spec, { name: `session ${session.id}`, limits, tunnel })
    })
  }

  /** The connections that a session's commands were refused since this was last asked. */
  takeDenials(session: Scope): string[] {
    const denials = [...(this.#denials.get(session) ?? [])]
    this.#denials.delete(session)
    return denials
  }

  /** What starts during `windUp` already goes in a new sandbox. */
  async endSession(session: Scope, windUp?: () => Promise<unknown>): Promise<void> {
    const runner = this.#shared.get(session)
    this.#shared.delete(session)
    await windUp?.().catch(() => {})
    runner?.end('its session has ended')
    await runner?.gone
  }

  async close(): Promise<void> {
    this.#isClosed = true
    for (const runner of this.#all) runner.end('Cordon is stopping')
    await Promise.all([...Array.from(this.#all, ({ gone }) => gone), this.#early?.then((early) => early.kill())])
  }

  #sharing(key: string | Scope, start: () => Runner): Runner {
    if (this.#shared.get(key)?.hasEnded !== false) this.#shared.set(key, start())
    return this.#shared.get(key)!
  }

  #limitsOf(principal: Principal): RunnerOptions['limits'] {
    return limitsFor(this.#core.policy, principal)
  }

  #pluginSpec(options: Omit<PluginOptions, 'nodeArgs'>, needsWorker = false): SandboxSpec {
    const limits = { memoryMb: this.#limitsOf({ kind: 'plugin', name: '' }).runnerMemoryMb }
    return pluginSpec({ limits, ...options, home: this.#core.home, nodeArgs: runnerArgs({ needsWorker }) })
  }

  #confine(spec: (backend: string) => SandboxSpec, options: RunnerOptions): Runner {
    return this.#track(() => this.#core.backend().then((backend) => backend.start(spec(backend.name))), options)
  }

  #track(start: () => Promise<Confined>, options: RunnerOptions): Runner {
    if (this.#isClosed) throw new Error('Cordon is stopping')
    const runner = new Runner(start(), options)
    this.#all.add(runner)
    void runner.gone.then(() => this.#all.delete(runner))
    return runner
  }
}
