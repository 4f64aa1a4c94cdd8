// Turns a row into a plugin that runs in a cell, with the grants that the policy gives to its code.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { FiberState, type Context, type Fiber } from '../../kernel/index.ts'
import type { Description } from '../../isolates/wire/control.ts'
import { grantsGuard } from '../../policies/index.ts'
import { packageVariable } from '../../sdk/paths.ts'
import { Authority } from '../authority.ts'
import type { Bundler } from '../bundler/bundler.ts'
import { sha256 } from '../bundler/fingerprint.ts'
import type { Bundle } from '../bundler/types.ts'
import { CellKeeper } from '../cells/keeper.ts'
import type { Runners } from '../cells/runners.ts'
import type { Core } from '../core.ts'
import { treeDigest } from '../install/tree.ts'
import { ResolveError, type Resolved, type Row } from '../loader/index.ts'
import { mcpPlugin } from '../mcp/plugin.ts'
import { distPath } from '../paths.ts'
import type { Scope } from '../services/caller.ts'
import type { Tools } from '../services/tools/index.ts'
import { findBuiltin, type Builtin } from './builtins.ts'
import { cellPlugin } from './cell-plugin.ts'
import { ObservedAuthority } from './observer.ts'
import { OwnSandbox, ownSandboxes, publicPartsOf } from './own-sandbox.ts'
import { perSessionPlugin } from './per-session.ts'
import { secretVariables } from './secrets.ts'
import { locate, type Source } from './source.ts'

export class Resolver {
  readonly #ctx: Context
  readonly #core: Core
  readonly #runners: Runners
  /** A built-in serves every session from one cell, unless its manifest says otherwise. */
  readonly #shared = new Map<Builtin, CellKeeper>()
  readonly #keepers = new Set<CellKeeper>()
  #bundler: Promise<Bundler> | undefined

  constructor(ctx: Context, core: Core, runners: Runners) {
    this.#ctx = ctx
    this.#core = core
    this.#runners = runners
  }

  /** `session` is the one whose preset holds the row. */
  async resolve(row: Row, session?: Scope): Promise<Resolved> {
    const builtin = builtinOf(row)
    return builtin ? this.#builtin(builtin, session) : this.#thirdParty(row, session)
  }

  /** Starts the cell of a shared built-in ahead of its mounting. */
  prepare(row: Row): void {
    const builtin = builtinOf(row)
    // The mounting will report a cell that could not be started.
    if (builtin && !builtin.perSession && builtin.place !== 'mcp' && !row.disabled)
      this.#sharedKeeper(builtin)
        .running()
        .catch(() => {})
  }

  /** An installed plugin that runs commands in a session may run its own scripts there. */
  scriptFolders(): string[] {
    return [...this.#keepers].flatMap(({ owner: { authority } }) => {
      const root = authority.principal.isInstalled && ownSandboxes.get(authority)?.packageDir
      return root && authority.may('shell') ? publicPartsOf(root) : []
    })
  }

  /** Ends every cell without asking its plugin. */
  async close(): Promise<void> {
    for (const keeper of [...this.#shared.values(), ...this.#keepers]) keeper.release()
    await (await this.#bundler)?.close()
  }

  #builtin(builtin: Builtin, session: Scope | undefined): Resolved {
    const { description, provides, perSession, digest: version } = builtin
    const common = { version, files: [], required: false, provides }
    if (builtin.place === 'mcp')
      return { ...common, plugin: mcpPlugin(builtin, this.#core, this.#runners), release() {} }
    if (perSession && provides) {
      return { ...common, plugin: perSessionPlugin(builtin, (each) => this.#keeperOf(builtin, each)), release() {} }
    }
    const keeper = perSession ? this.#keeperOf(builtin, session) : this.#sharedKeeper(builtin)
    // A new session gets the try that a new run would, or it would start without these tools.
    keeper.pardon()
    // Without a built-in, a run could only hang or mislead.
    const onQuarantine = (error: Error): void =>
      this.#ctx.emit('internal/fatal', error, perSession ? session : undefined)
    const plugin = cellPlugin({ keeper, description, provides, onQuarantine, Config: builtin.Config })
    return { ...common, plugin, release: perSession ? this.#hold(keeper) : () => {} }
  }

  #sharedKeeper(builtin: Builtin): CellKeeper {
    if (!this.#shared.has(builtin)) this.#shared.set(builtin, this.#keeperOf(builtin, undefined))
    return this.#shared.get(builtin)!
  }

  #keeperOf(builtin: Builtin, session: Scope | undefined): CellKeeper {
    const { name, digest, cell: kind, permissions, hosts, secrets, environment = [] } = builtin
    const core = this.#core
    const authority = new Authority(core, { kind: 'builtin', name, digest, requests: { permissions, hosts, secrets } })
    const owner = { core, authority, session }
    const env = Object.fromEntries(environment.flatMap((key) => (core.env[key] ? [[key, core.env[key]]] : [])))
    const file = distPath('plugins', `${name}.js`)
    const proxied = builtin.place === 'sandbox'
    return new CellKeeper(owner, () =>
      (proxied ? this.#runners.session(session!) : this.#runners.builtins()).startCell(
        { kind, file, env, proxied },
        owner,
      ),
    )
  }

  async #thirdParty(row: Row, session: Scope | undefined): Promise<Resolved> {
    const core = this.#core
    const source = locate(row, core)
    const bundle = await this.#bundle(source)
    const files = source.installedDigest ? [] : bundle.files
    const digest = source.installedDigest ?? digestOf(source, bundle, core.home)
    const principal = { kind: 'plugin', name: source.name, digest, isInstalled: !!source.installedDigest } as const
    const observer = this.#ctx.get('pluginObserver')
    const authority = observer ? new ObservedAuthority(core, principal, observer) : new Authority(core, principal)
    const own = new OwnSandbox(authority, core.home, source.packageDir)
    const keeper = this.#confinedKeeper(source, bundle, own, session)
    const releaseCell = this.#hold(keeper)
    // An edit costs a guard its grant, and the run must not then go on without it.
    const wasGuard = core.policy.rules.some((rule) => rule.name === source.name && grantsGuard(rule))
    // A dry run grants everything, and wants to hear of each row.
    const isGuard = (authority.isGuard || wasGuard) && !observer
    let description: Description
    try {
      description = await describe(keeper)
    } catch (cause) {
      releaseCell()
      throw new ResolveError((cause as Error).message, { files, required: isGuard, cause })
    }

    observer?.resolved({ row, bundle, description, caughtUp: async () => keeper.cell?.control.ping('') })

    let fiber: Fiber | undefined
    const tools = this.#ctx.get('tools') as unknown as Tools
    // The grant may come or go while the plugin is mounted.
    const forgetGuard = tools.expectGuard({
      ...{ principal: authority.principal, session },
      isUp: () => fiber?.state === FiberState.ACTIVE || !authority.isGuard,
      failure: () => (fiber?.state === FiberState.FAILED ? fiber.error : undefined),
    })
    const plugin = cellPlugin({
      ...{ keeper, description, baseUrl: pathToFileURL(`${row.baseDir}/`).href },
      onLoad: (loading) => (fiber = loading),
      onQuarantine: (error) => void (authority.isGuard && this.#ctx.emit('internal/fatal', error, session)),
    })
    const release = (): void => {
      forgetGuard()
      releaseCell()
      void this.#runners.endSession(own, () => this.#ctx.parallel('internal/session-ending', own))
    }
    return { plugin, version: digest, files, required: isGuard, release }
  }

  async #bundle({ entry, name, packageDir, installedDigest, isStandIn }: Source): Promise<Bundle> {
    if (isStandIn) return { cell: 'worker', code: readFileSync(entry, 'utf8'), files: [], digest: installedDigest! }
    this.#bundler ??= import('../bundler/bundler.ts').then(({ Bundler }) => new Bundler(this.#core.home))
    try {
      return await (await this.#bundler).bundle(entry, installedDigest ? { root: packageDir, sealed: true } : {})
    } catch (cause) {
      // Broken code has no digest, so any rule that could be meant for it counts.
      const required = this.#core.policy.rules.some((rule) => (rule.name ?? name) === name && grantsGuard(rule))
      throw new ResolveError((cause as Error).message, { files: [entry], required, cause })
    }
  }

  #confinedKeeper(
    { packageDir, installedDigest, isMcpClient }: Source,
    { cell: kind, code }: Bundle,
    own: OwnSandbox,
    session?: Scope,
  ): CellKeeper {
    const { authority, home } = own
    const owner = { core: this.#core, authority, session }
    const worker = kind === 'worker' ? { packageDir, seesPrograms: isMcpClient } : undefined
    return new CellKeeper(owner, (alone) => {
      const mayShare = !worker && !alone && authority.grants.defaultOnly
      const runner = mayShare ? this.#runners.community() : this.#runners.private({ authority, session, worker })
      // The sandbox of its commands has its home but not its /tmp.
      const env = worker && {
        ...secretVariables(this.#core, authority),
        ...(installedDigest && { [packageVariable]: packageDir! }),
        ...(authority.may('shell') && { TMPDIR: join(home, '.tmp') }),
      }
      const cell = runner.startCell({ kind, code, env, proxied: worker !== undefined }, owner)
      // The next cell knows nothing of the programs that this one left, and after a quarantine there is no next.
      cell.onDeath.add(
        () => void this.#runners.endSession(own, () => this.#ctx.parallel('internal/sandbox-ending', own)),
      )
      return cell
    })
  }

  #hold(keeper: CellKeeper): () => void {
    this.#keepers.add(keeper)
    return () => {
      this.#keepers.delete(keeper)
      keeper.release()
    }
  }
}

/** A package could otherwise hand its own config to a built-in, which holds more than it does. */
function builtinOf({ name, insertedBy }: Row): Builtin | undefined {
  return insertedBy.layer.owner === undefined ? findBuiltin(name) : undefined
}

/** A worker can load any file of its package, bundled or not. */
function digestOf({ packageDir }: Source, { cell, digest }: Bundle, home: string): string {
  if (cell !== 'worker' || !packageDir) return digest
  // This is the user's own working folder, where a commit should not void the grants.
  return `sha256:${sha256(digest + treeDigest(packageDir, home, (name) => name === '.git'))}`
}

export async function describe(keeper: CellKeeper): Promise<Description> {
  const cell = await keeper.running()
  const { loadDeadlineMs } = cell.owner.authority.limits
  const callOff = cell.runner.deadline(loadDeadlineMs, () =>
    cell.kill(`it did not load within the limit loadDeadlineMs (${loadDeadlineMs})`),
  )
  try {
    return await cell.control.describe()
  } catch (error) {
    if (cell.death && keeper.mayBeInnocent(cell.death)) return await describe(keeper)
    throw cell.death?.cause ?? error
  } finally {
    callOff()
  }
}
