// The plugins that one session's model has written, and their cells. All that they register hangs on a context with
// that session's scope, so no other session sees it, and disposing of a fiber undoes it whatever the code does.
import { catalogue } from '../../isolates/wire/catalogue.ts'
import { errorData } from '../../isolates/wire/errors.ts'
import { Context, FiberState, type Fiber, type Plugin } from '../../kernel/index.ts'
import { fixedLimits } from '../../sdk/limits.ts'
import type { Definition, Draft, Experiment } from '../../sdk/contracts/experiments.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { Serial } from '../../sdk/serial.ts'
import { CellKeeper } from '../cells/keeper.ts'
import { cellPlugin } from '../plugins/cell-plugin.ts'
import { describe } from '../plugins/resolver.ts'
import { withScope } from '../services/caller.ts'
import type { LiveSession } from '../services/sessions/index.ts'
import { suggest } from '../text/nearest.ts'
import { Definitions, type DefinitionEvent, type Versions } from './definitions.ts'
import { authorityFor, isPermission, withinSession } from './grants.ts'
import { Logs } from './output.ts'
import type { GeneratedConfig } from './programs.ts'
import { functionOf } from './source.ts'

const maxRunning = fixedLimits.generatedPlugins

interface Loaded {
  definition: Definition
  keeper: CellKeeper
  plugin: Plugin<unknown>
  logs: Logs
  fiber?: Fiber
}

export class Laboratory {
  readonly definitions: Definitions
  readonly #ctx: Context
  readonly #session: LiveSession
  readonly #config: GeneratedConfig
  readonly #loaded = new Map<string, Loaded>()
  readonly #lastFailure = new Map<string, string>()
  readonly #changes = new Serial()
  readonly #closing = new AbortController()

  constructor(ctx: Context, session: LiveSession, config: GeneratedConfig) {
    this.#ctx = withOwnServices(withScope(ctx, session))
    this.#session = session
    this.#config = config
    this.definitions = new Definitions(session.events)
  }

  async define({
    pluginId: existing,
    idPrefix = 'plugin',
    name,
    purpose,
    code,
    permissions,
  }: Draft): Promise<Definition> {
    const unknown = permissions.find((each) => !isPermission(each))
    if (unknown)
      throw new HarnessError(`Unknown permission "${unknown}". ${suggest(unknown, withinSession)}`, 'INVALID_ARGS')
    await functionOf(code, this.#config.runners.generated(this.#session))
    const { counts } = this.definitions
    const pluginId = existing === undefined ? `${idPrefix}-${counts.plugins + 1}` : this.#versionsOf(existing).pluginId
    const packageId = `pkg-${counts.packages + 1}`
    this.#record({ type: 'cordis/define', data: { pluginId, packageId, name, purpose, code, permissions } })
    // As the log has it, which is without any secret.
    return this.definitionOf(pluginId, packageId)
  }

  definitionOf(pluginId: string, packageId?: string): Definition {
    const { packages } = this.#versionsOf(pluginId)
    const found = packages.findLast((each) => (packageId ?? each.packageId) === each.packageId)
    if (found) return found
    const known = packages.map((each) => each.packageId).join(', ')
    throw new HarnessError(`${pluginId} has no package ${packageId}. It has: ${known}.`, 'NOT_FOUND')
  }

  run(pluginId: string, packageId: string | undefined, cancelled: AbortSignal): Promise<Experiment> {
    const signal = AbortSignal.any([cancelled, this.#closing.signal])
    return this.#changes.run(async () => {
      const definition = this.definitionOf(pluginId, packageId)
      const old = this.#loaded.get(pluginId)
      const logs = new Logs(this.#config.core.credentials.redactor)
      try {
        await this.#start(definition, old, logs, signal)
      } catch (cause) {
        const { message, code = 'PLUGIN_FAILED' } = errorData(cause)
        const logged = logs.lines.filter((line) => line !== message)
        const failure = [
          `${pluginId}/${definition.packageId} did not start: ${message}`,
          ...(logged.length > 0 ? ['It had logged:', ...logged] : []),
        ].join('\n')
        this.#lastFailure.set(pluginId, failure)
        const isBack = old?.fiber?.state === FiberState.ACTIVE
        throw new HarnessError(isBack ? `${failure}\n${old.definition.packageId} is still running.` : failure, code)
      }
      this.#lastFailure.delete(pluginId)
      this.#record({ type: 'cordis/run', data: { pluginId, packageId: definition.packageId } })
      return this.#report(this.#versionsOf(pluginId))
    })
  }

  /** Tells whether it was running. */
  end(type: 'cordis/stop' | 'cordis/undefine', pluginId: string): Promise<boolean> {
    return this.#changes.run(async () => {
      this.#versionsOf(pluginId)
      this.#record({ type, data: { pluginId } })
      const wasRunning = this.#loaded.has(pluginId)
      await this.#unload(pluginId)
      return wasRunning
    })
  }

  list(): Experiment[] {
    return Array.from(this.definitions.plugins.values(), (versions) => this.#report(versions))
  }

  isLoaded(pluginId: string): boolean {
    return this.#loaded.has(pluginId)
  }

  async close(): Promise<void> {
    this.#closing.abort(new HarnessError('The session is ending', 'ABORTED'))
    await this.#changes.settled()
    await Promise.all([...this.#loaded.keys()].map((pluginId) => this.#unload(pluginId)))
  }

  async #start(definition: Definition, old: Loaded | undefined, logs: Logs, signal: AbortSignal): Promise<void> {
    if (!old && this.#loaded.size >= maxRunning) throw new Error(`${maxRunning} plugins are running. Stop one first.`)
    const keeper = await this.#keeperFor(definition, logs, signal)
    const release = (): void => keeper.release()
    signal.addEventListener('abort', release)
    try {
      signal.throwIfAborted()
      const next = { definition, keeper, logs, plugin: cellPlugin({ keeper, description: await describe(keeper) }) }
      await this.#swap(old, next)
      this.#loaded.set(definition.pluginId, next)
      old?.keeper.release()
    } catch (error) {
      release()
      throw error
    } finally {
      signal.removeEventListener('abort', release)
    }
  }

  /** Two versions want the same names, so the old one makes room. It keeps its cell until the new one has started. */
  async #swap(old: Loaded | undefined, next: Loaded): Promise<void> {
    const wasWorking = old?.fiber?.state === FiberState.ACTIVE
    await old?.fiber?.dispose()
    try {
      const { missing } = await this.#mount(next)
      if (wasWorking && missing.length > 0) throw new Error(`nothing provides ${missing.join(', ')}`)
    } catch (error) {
      await next.fiber?.dispose()
      // If the old one fails now too, its fiber says so.
      if (old) await this.#mount(old).catch(() => {})
      throw error
    }
  }

  #mount(loaded: Loaded): Promise<Fiber> {
    return (loaded.fiber = this.#ctx.registry.plugin(loaded.plugin, {})).await()
  }

  async #keeperFor(definition: Definition, logs: Logs, signal: AbortSignal): Promise<CellKeeper> {
    const { core, runners } = this.#config
    const session = this.#session
    const authority = await authorityFor(core, definition, { sessionId: session.id, signal })
    const source = await functionOf(definition.code, runners.generated(session))
    const code = `__cordon.library('harness').loadPlugin(${JSON.stringify(source)})`
    const owner = { core, authority, session, log: (text: string) => logs.add(text) }
    return new CellKeeper(owner, (alone) => {
      const runner = alone ? runners.private({ authority, session }) : runners.generated(session)
      const cell = runner.startCell({ kind: 'isolate', code }, owner)
      cell.onDeath.add(({ error }) => logs.add(error.message))
      return cell
    })
  }

  async #unload(pluginId: string): Promise<void> {
    const loaded = this.#loaded.get(pluginId)
    this.#loaded.delete(pluginId)
    await loaded?.fiber?.dispose()
    loaded?.keeper.release()
  }

  #versionsOf(pluginId: string): Versions {
    const { plugins } = this.definitions
    const versions = plugins.get(pluginId)
    if (versions) return versions
    throw new HarnessError(
      `This session has no plugin "${pluginId}". ${suggest(pluginId, plugins.keys())}`,
      'NOT_FOUND',
    )
  }

  #record({ type, data }: DefinitionEvent): void {
    this.definitions.apply(this.#session.append(type, data))
  }

  #report({ pluginId, packages, current }: Versions): Experiment {
    const { fiber, logs } = this.#loaded.get(pluginId) ?? {}
    const hasFailed = fiber?.state === FiberState.FAILED
    const problems = [hasFailed && errorData(fiber.error).message, this.#lastFailure.get(pluginId)]
    return {
      pluginId,
      status: !fiber ? 'stopped' : hasFailed ? 'failed' : fiber.state === FiberState.ACTIVE ? 'running' : 'waiting',
      currentPackageId: current?.packageId,
      packages: packages.map(({ packageId, name, purpose }) => ({ packageId, name, purpose })),
      waitingFor: fiber?.missing ?? [],
      effects: (fiber?.getEffects() ?? [])
        .map(({ label }) => label)
        .filter((label) => !/^cell \d+$/.test(label))
        .slice(0, 100),
      diagnostics: [...(logs?.lines ?? []), ...problems.filter((problem) => typeof problem === 'string')],
      keep: `cordon plugin add session:${this.#session.id.slice(0, 8)}/${pluginId}`,
    }
  }
}

/** Gives this context a realm of its own for each service that nothing outside provides when it is first named. */
function withOwnServices(outer: Context): Context {
  const known = new Map<string | symbol, symbol | undefined>()
  function realmOf(name: string | symbol): symbol | undefined {
    if (typeof name !== 'string') return undefined
    const isShared = Object.hasOwn(catalogue.services, name) || outer.reflect.providerOf(name) !== undefined
    return isShared ? outer[Context.isolate][name] : Symbol(name)
  }
  const get = (_target: object, name: string | symbol): symbol | undefined =>
    (known.has(name) ? known : known.set(name, realmOf(name))).get(name)
  return outer.extend({ [Context.isolate]: new Proxy({}, { get }) })
}
