// The running trees of rows: one for the host and one for each session's preset, kept in step with their files.
import type { Context } from '../kernel/index.ts'
import type { Runners } from './cells/runners.ts'
import type { Core } from './core.ts'
import { composeInstalled } from './install/installed.ts'
import { flatten, RowTree, watchFiles } from './loader/index.ts'
import type { ComposeOptions, Composition, FileWatcher, Layer, Row } from './loader/index.ts'
import { evaluateExpressions, followSecrets } from './plugins/expressions.ts'
import type { Resolver } from './plugins/resolver.ts'
import { withScope } from './services/caller.ts'
import type { LiveSession } from './services/sessions/index.ts'

declare module '../kernel/index.ts' {
  interface Events {
    /** A tree could not start. Its rows are stopped once the listeners have finished. */
    'internal/rows-refused'(): Promise<void>
  }
}

export type ExtraRow = Pick<Row, 'id' | 'name' | 'config' | 'required'>

type Options = ComposeOptions & { mounts?(row: ExtraRow): boolean }

const programLayer: Layer = { kind: 'patch', label: 'the command line', file: '', shipped: false }

export class Compositions {
  readonly host: RowTree
  readonly sessions = new Map<LiveSession, RowTree>()
  readonly #ctx: Context
  readonly #parts: { core: Core; runners: Runners; resolver: Resolver }
  readonly #options: Options
  readonly #extraRows: Row[]
  /** By preset. After an edit that cannot be read, the last good one stays. */
  readonly #composed = new Map<string, Composition>()
  #watcher: FileWatcher | undefined
  #reloading: Promise<void> = Promise.resolve()

  /** `options.preset` is the default one. */
  constructor(
    ctx: Context,
    parts: { core: Core; runners: Runners; resolver: Resolver },
    options: Options,
    extraRows: readonly ExtraRow[] = [],
  ) {
    this.#ctx = ctx
    this.#parts = parts
    this.#options = options
    const insertedBy = { layer: programLayer, position: programLayer.label }
    this.#extraRows = extraRows.map((row) => ({ ...row, baseDir: process.cwd(), insertedBy, setBy: {} }))
    this.host = this.#tree(ctx)
    followSecrets(parts.core, (owner, hasLost) => {
      for (const tree of [this.host, ...this.sessions.values()])
        tree.reevaluate(owner, hasLost).catch((error: Error) => parts.core.notify(error.message))
    })
  }

  of(preset: string): Composition {
    if (!this.#composed.has(preset)) this.#composed.set(preset, this.#compose(preset))
    return this.#composed.get(preset)!
  }

  async start(): Promise<void> {
    const { host, preset } = this.of(this.#options.preset)
    for (const row of flatten([...host, ...preset])) this.#parts.resolver.prepare(row)
    // Before the mounting, so that an edit made meanwhile is not missed.
    this.#watcher = watchFiles(this.#files(), (changed) => void this.reload(changed))
    const began = Date.now()
    await this.host.update(host)
    this.#watcher.update(this.#files(), began)
  }

  /** Gives the function that unmounts it, and ends the session's sandbox. */
  async mountPreset(session: LiveSession): Promise<() => Promise<void>> {
    const began = Date.now()
    const rows = this.of(session.header.agentPreset).preset
    const tree = this.#tree(withScope(this.#ctx, session), session)
    const unmount = async (): Promise<void> => {
      this.sessions.delete(session)
      await tree.dispose()
      await this.#ctx.parallel('internal/session-ending', session)
      await this.#parts.runners.endSession(session)
      this.#watcher?.update(this.#files())
    }
    this.sessions.set(session, tree)
    await tree.update(rows).catch(async (error: unknown) => {
      await unmount()
      throw error
    })
    this.#watcher?.update(this.#files(), began)
    return unmount
  }

  /** Applies what these files now say. It never rejects: what cannot be applied is reported, and the rest runs on. */
  reload(changed: readonly string[]): Promise<void> {
    return (this.#reloading = this.#reloading.then(async () => {
      const began = Date.now()
      const refusals = new Set<string>()
      const refuse = (error: unknown): unknown => refusals.add((error as Error).message)
      for (const [preset, { files }] of this.#composed) {
        try {
          if (files.some((file) => changed.includes(file))) this.#composed.set(preset, this.#compose(preset))
        } catch (error) {
          refuse(error)
        }
      }
      const wanted = [
        [this.host, this.of(this.#options.preset).host] as const,
        ...Array.from(this.sessions, ([{ header }, tree]) => [tree, this.of(header.agentPreset).preset] as const),
      ]
      for (const [tree, rows] of wanted) await Promise.all([tree.update(rows), tree.refresh(changed)]).catch(refuse)
      for (const refusal of refusals) this.#parts.core.notify(`The change was not applied: ${refusal}`)
      this.#watcher?.update(this.#files(), began)
    }))
  }

  async close(): Promise<void> {
    this.#watcher?.close()
    await Promise.all(Array.from(this.sessions.values(), (tree) => tree.dispose()))
    await this.host.dispose()
  }

  #compose(preset: string): Composition {
    const composition = composeInstalled({ ...this.#options, preset })
    for (const file of composition.files) this.#parts.runners.protectedFiles.add(file)
    const shown = new Set(this.#composed.values().flatMap(({ warnings }) => warnings))
    for (const warning of composition.warnings) if (!shown.has(warning)) this.#parts.core.notify(warning)
    const { mounts = () => true } = this.#options
    const host = [...composition.host, ...this.#extraRows].filter(mounts)
    return { ...composition, host, preset: composition.preset.filter(mounts) }
  }

  #tree(ctx: Context, session?: LiveSession): RowTree {
    const { core, runners, resolver } = this.#parts
    return new RowTree(ctx, {
      resolve: (row) => resolver.resolve(row, session),
      evaluate: (expressions) => evaluateExpressions(core, runners, expressions),
      report: ({ error }) => core.notify(error.message),
      beforeGivingUp: () => this.#ctx.parallel('internal/rows-refused'),
      // Each cell has its own limits. This one only has to be beyond them, with time for a sandbox's image to be built.
      deadlineMs: 600_000,
    })
  }

  #files(): string[] {
    const sources = [this.host, ...this.sessions.values()].flatMap((tree) => tree.files())
    return [...this.#composed.values().flatMap(({ files }) => files), ...sources]
  }
}
