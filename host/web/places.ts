// A harness has one workspace and one policy, so the server keeps one for each pair that is in use.
import { isAbsolute } from 'node:path'
import { shippedPolicies } from '../../policies/index.ts'
import type { Readiness } from '../../sdk/contracts/web-app-views.ts'
import type { Place } from '../../sdk/contracts/web-app.ts'
import { exitCodes, UserError } from '../errors.ts'
import { Harness, type HarnessOptions } from '../harness.ts'
import type { Surroundings } from '../services/surroundings.ts'
import { cordonHome } from '../paths.ts'
import { checkWorkspace } from '../sandbox/index.ts'

/** The row of the server itself. It is mounted once, apart from every workspace and its plugins. */
export const serverRowId = 'web-app'

interface Opened {
  harness: Promise<Harness>
  started?: Harness
  usedAt: number
}

export class Places {
  readonly home: string
  /** What a session may choose. A policy on the command line leaves no choice. */
  readonly policies: readonly string[]
  /** Told of each harness before any of its plugins starts. */
  readonly onOpen = new Set<(harness: Harness) => void>()
  /** More rows, by workspace. */
  readonly extraRows = new Map<string, HarnessOptions['rows']>()
  readonly #options: HarnessOptions & { model?: string }
  readonly #opened = new Map<string, Opened>()
  readonly #all = new Set<Harness>()
  #isClosed = false

  constructor(options: HarnessOptions & { model?: string }) {
    this.#options = options
    this.home = cordonHome(options.env)
    this.policies = options.policy === undefined ? shippedPolicies : []
  }

  /** The real path, if the folder may be a workspace. */
  checked(workspace: string): string {
    if (!isAbsolute(workspace)) throw new UserError("Give the folder's whole path, from /.")
    return checkWorkspace(workspace, this.home, this.#options.env)
  }

  running(): Harness[] {
    return [...this.#opened.values()].flatMap(({ started }) => started ?? [])
  }

  /** A failure is not remembered, so the user can put it right and try again. */
  async open(place: Place): Promise<Harness> {
    if (place.policy !== undefined && !shippedPolicies.some((name) => name === place.policy)) {
      throw new UserError(`The policy must be one of ${shippedPolicies.join(', ')}.`)
    }
    const workspace = this.checked(place.workspace)
    const policy = this.#options.policy ?? place.policy
    const key = JSON.stringify([workspace, policy])
    const opened = this.#opened.get(key) ?? { harness: this.#start(workspace, policy), usedAt: 0 }
    this.#opened.set(key, opened)
    try {
      return (opened.started = await opened.harness)
    } catch (error) {
      if (this.#opened.get(key) === opened) this.#opened.delete(key)
      throw error
    } finally {
      opened.usedAt = performance.now()
    }
  }

  async readiness(place: Place, model: string | undefined): Promise<Readiness> {
    const found: Readiness = { workspace: place.workspace, guarantees: [], models: [] }
    let about: NonNullable<Readiness['problem']>['about'] = 'workspace'
    try {
      found.workspace = this.checked(place.workspace)
      about = 'plugins'
      const { core, ctx } = await this.open(place)
      const { name, guarantees } = await core.backend()
      Object.assign(found, { sandbox: name, guarantees, policy: core.policy.name })
      about = 'model'
      const llm = ctx.get('llm')!
      const usable = llm.listProviders().map(async ({ id }) => {
        const models = await llm.listModels(id)
        if (models[0]) await llm.route(`${id}/${models[0].id}`)
        return models.map((each) => `${id}/${each.id}`)
      })
      found.models = (await Promise.all(usable.map((models) => models.catch(() => [])))).flat()
      const route = await llm.route(model)
      return { ...found, models: [...new Set([`${route.provider}/${route.model}`, ...found.models])] }
    } catch (error) {
      if (error instanceof UserError && error.exitCode === exitCodes.noSandbox) about = 'sandbox'
      return { ...found, problem: { about, message: (error as Error).message } }
    }
  }

  /** Closes those with no session that nobody has asked for in this long. The first workspace's plugins run on. */
  async closeUnused(forMs: number): Promise<void> {
    for (const [key, { started, usedAt }] of [...this.#opened].slice(1)) {
      if (!started || started.agents.list().length > 0 || performance.now() - usedAt < forMs) continue
      this.#opened.delete(key)
      await this.#end(started)
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true
    await Promise.all(Array.from(this.#all, (harness) => this.#end(harness)))
  }

  async #start(workspace: string, policy: string | undefined): Promise<Harness> {
    const harness = await Harness.open({
      ...{ ...this.#options, workspace, policy, rows: this.extraRows.get(workspace) },
      mounts: ({ id }) => id !== serverRowId,
    })
    this.#all.add(harness)
    try {
      if (this.#isClosed) throw new UserError('Cordon is stopping.')
      await harness.ctx.registry.settled()
      for (const listener of this.onOpen) listener(harness)
      await harness.start()
      await (harness.ctx.get('agentDefaultModel') as unknown as Surroundings).findUsualRoute(this.#options.model)
      return harness
    } catch (error) {
      await this.#end(harness)
      throw error
    }
  }

  async #end(harness: Harness): Promise<void> {
    await harness.close().catch((error: Error) => harness.core.notify(error.message))
    this.#all.delete(harness)
  }
}
