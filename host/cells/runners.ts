// Which runner a cell goes in. A runner holds the union of its cells' grants, so only shipped code shares with shipped
// code, and only plugins with default grants share with strangers.
import { join } from 'node:path'
import { aCommand, limitsFor, needsRestart, type Policy, type Principal } from '../../policies/index.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { Authority } from '../authority.ts'
import type { Core } from '../core.ts'
import { pluginHome } from '../plugins/data.ts'
import { OwnSandbox } from '../plugins/own-sandbox.ts'
import {
  GitWatch,
  pluginSpec,
  sessionSpec,
  type Confined,
  type PluginOptions,
  type SandboxSpec,
} from '../sandbox/index.ts'
import type { Scope } from '../services/caller.ts'
import type { PathGrant } from '../sandbox/specs.ts'
import { isPlanning } from '../services/plan-mode.ts'
import { oneLine } from '../terminal-text.ts'
import { launchBuiltins, runnerArgs } from './launch.ts'
import { Runner, type RunnerOptions } from './runner.ts'
import { tunnelFor } from './tunnel.ts'
import { isCovered, mountable, protecting } from './views.ts'

/** Wasm memory and resizable buffers escape an isolate's own limit, and can grow by gigabytes in a second. */
const strangerPollMs = 50
const builtinPollMs = 1000
const maxNotesKept = 20
const afterSandboxEnd =
  'The next call gets a new one with the same files, but no jobs or terminals; read a file again before you edit it. ' +
  'Stop processes by their ids, since "kill -9 -1" or a pattern that matches node also ends the sandbox.'

const generatedRunnerOf = ({ id }: Scope): string => `generated code of ${id}`

export interface PrivateRunner {
  authority: Authority
  session?: Scope
  /** Only a worker can use files or sockets, so an isolate's sandbox stays empty. */
  worker?: { packageDir?: string; seesPrograms?: boolean }
}

export class Runners {
  /** Configuration that takes effect with the user's authority. A sandbox that can see one cannot write it. */
  readonly protectedFiles: Set<string>
  readonly gitWatch: GitWatch
  /** The parts of installed packages that a session's sandbox shows: skills' files, and plugins' scripts. */
  packageFolders = async (): Promise<string[]> => []
  readonly #core: Core
  readonly #all = new Set<Runner>()
  readonly #shared = new Map<string | Scope, Runner>()
  readonly #networkNotes = new WeakMap<Scope, Set<string>>()
  readonly #losses = new WeakMap<Scope, string>()
  /** What each session's sandbox was started with. */
  readonly #shown = new WeakMap<Runner, PathGrant[]>()
  readonly #commands: Authority
  readonly #stopFollowing: () => void
  #policy: Policy
  #early: Promise<Confined> | undefined
  #isClosed = false

  /** `early` is a runner for the built-ins that is already starting. */
  constructor(core: Core, early?: Promise<Confined>) {
    this.#core = core
    this.#early = early
    this.gitWatch = new GitWatch(core)
    this.#commands = new Authority(core, aCommand)
    this.#policy = core.policy
    this.protectedFiles = new Set(core.policy.files)
    this.#stopFollowing = core.livePolicy.follow()
    core.livePolicy.onChange.add(() => this.#followPolicy())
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
    const paths = worker ? this.#mountable(authority.grants.paths) : []
    // Any file may reuse an MCP server's name, and must not get its home that way.
    const isMcp = principal.kind === 'mcp'
    const folder = encodeURIComponent(principal.name).replaceAll('.', '%2E')
    const files = worker && {
      packageDir: worker.packageDir,
      pluginHome: isMcp
        ? join(home, 'mcp-homes', `${folder}-${principal.digest!.slice(-32)}`)
        : pluginHome(home, principal.name),
      programs: isMcp || worker.seesPrograms || authority.may('shell') ? this.#core.env.PATH : undefined,
      paths: [...paths, ...protecting(this.protectedFiles, [{ path: workspace, write }, ...paths])],
      workspace: authority.may('workspace:read') ? { path: workspace, write } : undefined,
    }
    const spec = async (): Promise<SandboxSpec> => {
      const options = { label: name, ...files, gitWatch: this.gitWatch, limits: { memoryMb: limits.runnerMemoryMb } }
      const made = this.#pluginSpec(options, worker !== undefined)
      if (files?.workspace?.write) await this.gitWatch.beforeChange()
      return made
    }
    const tunnel = worker && tunnelFor(this.#core, principal, session)
    return this.#confine(spec, { name, limits, isPrivate: true, memoryPollMs: strangerPollMs, tunnel })
  }

  /** The sandbox in which the commands and file operations of a session run, or those of one plugin. */
  session(scope: Scope): Runner {
    return this.#sharing(scope, () => {
      const { home, workspace, env, audit } = this.#core
      const { limits } = this.#commands
      const plugin = scope instanceof OwnSandbox ? scope : undefined
      const session = plugin ? undefined : scope
      const { principal } = plugin?.authority ?? this.#commands
      const [own, ...paths] = this.#viewOf(scope, this.#mountable.bind(this))
      const spec = async (backend: string): Promise<SandboxSpec> => {
        audit.record({ type: 'sandbox', principal, sessionId: session?.id, backend, workspace })
        const packages = plugin ? [plugin.packageDir ?? []].flat() : await this.packageFolders()
        return sessionSpec({
          ...{ sessionId: scope.id, workspace, home, env, nodeArgs: runnerArgs({ holds: 'workers' }) },
          plugin: plugin && { name: principal.name, home: plugin.home },
          readOnly: !own.write,
          gitWatch: this.gitWatch,
          extraMounts: [
            ...mountable(packages.map((path) => ({ path, write: false }))),
            ...[...paths, ...protecting(this.protectedFiles, [own, ...paths])],
          ],
          limits: { memoryMb: limits.sandboxMemoryMb, cpus: limits.sandboxCpus, processes: limits.sandboxProcesses },
        })
      }
      const tunnel = tunnelFor(this.#core, principal, session, (note) => {
        const notes = this.#networkNotes.get(scope) ?? new Set()
        if (notes.size < maxNotesKept) this.#networkNotes.set(scope, notes.add(note))
      })
      // A command can kill the runner that it shares a user with, and that is not a plugin's crash.
      const explainExit = (how: string): Error => {
        const reason = oneLine(how)
        audit.record({ type: 'crash', principal, sessionId: session?.id, reason })
        this.#core.notify(`${plugin ? `${principal.name}'s` : "The session's"} sandbox is starting again: ${reason}`)
        return new Error(`the sandbox has ended (${reason}). ${afterSandboxEnd}`)
      }
      const name = plugin ? `commands of ${principal.name}` : `session ${scope.id}`
      const runner = this.#confine(spec, { name, limits, tunnel, explainExit }, this.#shared.get(scope)?.gone)
      this.#shown.set(runner, [own, ...paths])
      void runner.gone.then(() => {
        const loss = runner.process?.takeLoss?.()
        if (loss) this.#losses.set(scope, loss)
      })
      return runner
    })
  }

  /** Restarts a session's sandbox if it lacks a path that is granted now, and tells whether it did. */
  show(session: Scope): boolean {
    return this.#restartUnless(session, (shown, granted) => granted.every((grant) => isCovered(grant, shown)))
  }

  /** Restarts a session's sandbox if it shows a path that is no longer granted. */
  withdraw(session: Scope): void {
    this.#restartUnless(session, (shown, granted) => shown.every((grant) => isCovered(grant, granted)))
  }

  /** An empty sandbox for the code that one session's model writes. */
  generated(session: Scope): Runner {
    const name = generatedRunnerOf(session)
    return this.#sharing(name, () => {
      const limits = this.#limitsOf({ kind: 'generated', name: '' })
      const spec = (): SandboxSpec => this.#pluginSpec({ label: name, limits: { memoryMb: limits.runnerMemoryMb } })
      const runner = this.#confine(spec, { name, limits, memoryPollMs: strangerPollMs })
      // Its parser loads while the model is still writing. If it cannot, the first real use says so.
      runner.control.functionOf('').catch(() => {})
      return runner
    })
  }

  async endGenerated(session: Scope): Promise<void> {
    const runner = this.#shared.get(generatedRunnerOf(session))
    this.#shared.delete(generatedRunnerOf(session))
    runner?.end('its session has ended')
    await runner?.gone
  }

  /** Brings up to date the copies that this session's sandbox and the plugins' work on, if they are on another machine. */
  async exchangeFiles(session: Scope): Promise<void> {
    const ofPlugins = [...this.#all].filter(({ options }) => options.isPrivate)
    for (const [key, runner] of this.#shared) if (key instanceof OwnSandbox && !runner.hasEnded) ofPlugins.push(runner)
    // The session's goes first and last, so that it and the plugins each get the other's changes.
    const own = this.#shared.get(session)
    let problem: string | undefined
    for (const runner of ofPlugins.length > 0 ? [own, ...ofPlugins, own] : [own])
      await runner?.process?.exchangeFiles?.().catch((error: Error) => (problem ??= error.message))
    problem = this.takeLoss(session) ?? problem
    if (problem) throw new HarnessError(`${problem} Check your files, then resume the session.`, 'FILES_LOST')
  }

  /** If a session's sandbox has ended with changes that could not come back, says so, once. */
  takeLoss(session: Scope): string | undefined {
    const loss = this.#shared.get(session)?.process?.takeLoss?.() ?? this.#losses.get(session)
    this.#losses.delete(session)
    return loss
  }

  hasSession(session: Scope): boolean {
    return this.#shared.get(session)?.hasEnded === false
  }

  /** Why a session's commands could not connect, since this was last asked. */
  takeNetworkNotes(session: Scope): string[] {
    const notes = [...(this.#networkNotes.get(session) ?? [])]
    this.#networkNotes.delete(session)
    return notes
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
    this.#stopFollowing()
    for (const runner of this.#all) runner.end('Cordon is stopping')
    await Promise.all([...Array.from(this.#all, ({ gone }) => gone), this.#early?.then((early) => early.kill())])
  }

  /** A built-in is left running: it holds its manifest whatever is stored, and each of its calls is checked anew. */
  #followPolicy(): void {
    const before = this.#policy
    const after = (this.#policy = this.#core.policy)
    for (const cell of [...this.#all].flatMap(({ cells }) => [...cells.values()])) {
      const { principal } = cell.owner.authority
      if (principal.kind === 'builtin' || !needsRestart(before, after, principal)) continue
      this.#core.notify(`The grants of ${cell.label} have changed, so it starts again.`)
      cell.kill('its grants have changed', { isPlanned: true })
    }
    for (const [key, runner] of [...this.#shared]) {
      if (key instanceof OwnSandbox && needsRestart(before, after, key.authority.principal))
        runner.end('its grants have changed', { isPlanned: true })
      else if (typeof key !== 'string') this.withdraw(key)
    }
  }

  /** The workspace, and then the other paths. */
  #viewOf(scope: Scope, keep: (grants: PathGrant[]) => PathGrant[] = mountable): [PathGrant, ...PathGrant[]] {
    const { workspace, approvals } = this.#core
    const isPlugins = scope instanceof OwnSandbox
    const added = isPlugins ? scope.authority.grants.paths : approvals.pathsOf(scope.id)
    const paths = keep([...this.#commands.grants.paths, ...added])
    const isReadOnly = !isPlugins && isPlanning(scope)
    const narrowed = ({ path, write }: PathGrant): PathGrant => ({ path, write: write && !isReadOnly })
    return [narrowed({ path: workspace, write: this.#commands.may('workspace:write') }), ...paths.map(narrowed)]
  }

  #mountable(grants: PathGrant[]): PathGrant[] {
    return mountable(grants, (why) => this.#core.notify(`A granted path is left out of the sandbox: ${why}.`))
  }

  #restartUnless(session: Scope, isRight: (shown: PathGrant[], granted: PathGrant[]) => boolean): boolean {
    const runner = this.#shared.get(session)
    if (!runner || runner.hasEnded || isRight(this.#shown.get(runner)!, this.#viewOf(session))) return false
    runner.end('the sandbox restarted with other paths', { isPlanned: true })
    return true
  }

  #sharing(key: string | Scope, start: () => Runner): Runner {
    if (this.#shared.get(key)?.hasEnded !== false) this.#shared.set(key, start())
    return this.#shared.get(key)!
  }

  #limitsOf(principal: Principal): RunnerOptions['limits'] {
    return limitsFor(this.#core.policy, principal)
  }

  #pluginSpec(options: Omit<PluginOptions, 'nodeArgs'>, isForWorker = false): SandboxSpec {
    const limits = { memoryMb: this.#limitsOf({ kind: 'plugin', name: '' }).runnerMemoryMb }
    return pluginSpec({
      limits,
      ...options,
      home: this.#core.home,
      nodeArgs: runnerArgs({ holds: isForWorker ? 'workers' : 'any cell', hidesWire: isForWorker }),
    })
  }

  #confine(
    spec: (backend: string) => SandboxSpec | Promise<SandboxSpec>,
    options: RunnerOptions,
    after?: Promise<void>,
  ): Runner {
    const start = async (): Promise<Confined> => {
      const [backend] = await Promise.all([this.#core.backend(), after, this.gitWatch.recover()])
      return backend.start(await spec(backend.name))
    }
    return this.#track(start, options)
  }

  #track(start: () => Promise<Confined>, options: RunnerOptions): Runner {
    if (this.#isClosed) throw new Error('Cordon is stopping')
    const runner = new Runner(start(), options)
    this.#all.add(runner)
    void runner.gone.then(() => this.#all.delete(runner))
    return runner
  }
}
