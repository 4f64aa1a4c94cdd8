// What is mounted, as plain data. It holds no config and no secret, but its text comes from plugins and is untrusted.
import type { FiberReport } from '../../isolates/wire/control.ts'
import { own } from '../../isolates/wire/signatures.ts'
import { fiberStateNames, type Fiber } from '../../kernel/index.ts'
import type { Cell } from '../cells/cell.ts'
import type { Runner } from '../cells/runner.ts'
import type { Harness } from '../harness.ts'
import { explainPending, rowOf, within, type Entry, type Pending } from '../loader/index.ts'
import { mountOf } from '../plugins/cell-plugin.ts'
import { scopeOf, type Scope } from '../services/caller.ts'

export interface CellView {
  id: number
  kind: Cell['kind']
  runner: string
  /** What a policy's rule names to grant this code something. */
  digest?: string
  /** Of the whole cell, which a built-in shares between sessions. Absent if its runner did not answer. */
  cpuMs?: number
  heapBytes?: number
  handles: number
}

export interface FiberView {
  /** `inner` is a fiber inside a cell, known only by that cell's word; `provider` is one session's part of a row. */
  kind: 'service' | 'row' | 'group' | 'provider' | 'inner'
  /** A row's id, or else the fiber's name. */
  id: string
  /** The supervisor's number for the fiber, which a binding's `uid` refers to. */
  uid?: number
  /** The `name` of a row. */
  plugin?: string
  /** The session that a provider works for. */
  session?: string
  state: string
  error?: string
  waiting?: Pick<Pending, 'missing' | 'cycle' | 'message'>
  cell?: CellView
  /** The provider of each service that it uses. */
  bindings: Record<string, { id: string; uid?: number }>
  provides: string[]
  effects: string[]
  children: FiberView[]
}

export interface Inspection {
  /** The supervisor's own services, which run in no cell. */
  supervisor: FiberView[]
  host: FiberView[]
  sessions: { id: string; preset: string; rows: FiberView[] }[]
  runners: { name: string; cells: number[]; memoryBytes?: number }[]
}

/** A stuck cell must not hide the rest. */
const answerMs = 5000

/** With a session, the report leaves out every other session's rows, providers and runners. */
export async function inspect(
  harness: Pick<Harness, 'ctx' | 'core' | 'compositions'>,
  only?: Scope,
): Promise<Inspection> {
  const { ctx, core, compositions } = harness
  const survey = new Survey(only)
  const hostEntries = compositions.host.entries()
  const trees = [...compositions.sessions].filter(([session]) => (only ?? session) === session)
  const services = ctx.fiber.children.filter((fiber) => !rowOf(fiber.ctx))
  const [supervisor, host, sessions] = await Promise.all([
    Promise.all(services.map((fiber) => survey.ofFiber(fiber, 'service'))),
    survey.ofRows(hostEntries, []),
    Promise.all(
      trees.map(async ([{ id, header }, tree]) => ({
        id,
        preset: header.agentPreset,
        rows: await survey.ofRows(tree.entries(), hostEntries),
      })),
    ),
  ])
  const inspection: Inspection = { supervisor, host, sessions, runners: await survey.measure() }
  return core.credentials.redactor.value(inspection) as Inspection
}

/** Every fiber, each before its children. */
export function everyFiber(views: readonly FiberView[]): FiberView[] {
  return views.flatMap((view) => [view, ...everyFiber(view.children)])
}

class Survey {
  readonly #only: Scope | undefined
  readonly #cells = new Map<Cell, CellView>()

  constructor(only: Scope | undefined) {
    this.#only = only
  }

  /** `outer` are the rows of the tree around these, which may be what they wait for. */
  ofRows(entries: Entry[], outer: Entry[]): Promise<FiberView[]> {
    const pending = new Map(explainPending([...outer, ...entries]).map((each) => [each.fiber, each]))
    const ofRow = async ({ row, state, fiber, error, children }: Entry, group?: string): Promise<FiberView> => {
      const kind = row.children ? 'group' : 'row'
      const view = fiber ? await this.ofFiber(fiber, kind) : emptyView(kind, row.id, state)
      const { missing, cycle, message } = (fiber && pending.get(fiber)) ?? {}
      const unmounted = !fiber && state === 'pending' ? { missing: [], message: whyUnmounted(group) } : undefined
      return {
        ...{ ...view, state, plugin: row.name, error: error?.message },
        waiting: missing ? { missing, cycle, message: message! } : unmounted,
        children: row.children ? await Promise.all(children.map((child) => ofRow(child, row.id))) : view.children,
      }
    }
    return Promise.all(entries.map((entry) => ofRow(entry)))
  }

  async ofFiber(fiber: Fiber, kind: FiberView['kind']): Promise<FiberView> {
    const mount = mountOf(fiber)
    // The supervisor's children of a cell's fiber only hold the services that the cell asked for as it ran.
    const bindings = [fiber, ...(mount ? fiber.children : [])].flatMap((user) => [...user.bindings])
    const view: FiberView = {
      ...emptyView(kind, idOf(fiber), fiberStateNames[fiber.state], fiber.missing),
      uid: fiber.uid ?? undefined,
      session: kind === 'provider' ? scopeOf(fiber.ctx)?.id : undefined,
      error: (fiber.error as Error | undefined)?.message,
      cell: mount && this.#ofCell(mount.cell),
      bindings: Object.fromEntries(
        bindings
          .filter(([, provider]) => provider !== fiber)
          .map(([name, provider]) => [name, { id: idOf(provider), uid: provider.uid ?? undefined }]),
      ),
      provides: fiber.provided,
      effects: shown(fiber.getEffects().map(({ label }) => label)),
    }
    if (kind === 'group') return view
    if (!mount) {
      const visible = fiber.children.filter(({ ctx }) => !this.#only || (scopeOf(ctx) ?? this.#only) === this.#only)
      // Under a service, what has a session is a plugin that its model wrote.
      const kindOf = ({ ctx }: Fiber): FiberView['kind'] =>
        kind !== 'service' ? 'provider' : scopeOf(ctx) ? 'row' : kind
      return { ...view, children: await Promise.all(visible.map((child) => this.ofFiber(child, kindOf(child)))) }
    }
    try {
      const [root] = nest(await within(answerMs, 'describe itself', mount.inspect()), view.bindings)
      // A registration with a service, such as `tools.register()`, has a better label on this side.
      const isShown = (label: string): boolean => view.effects.includes(label) || /^(?!ctx\.)\w+\.\w+\(\)$/.test(label)
      const inner = root?.effects.filter((label) => !isShown(label)) ?? []
      // The plugin's own fiber is worth a line only when it disagrees with the supervisor's.
      if (root && root.state !== view.state) return { ...view, children: [root] }
      return { ...view, effects: [...view.effects, ...inner], children: root?.children ?? [] }
    } catch (error) {
      return { ...view, error: (error as Error).message }
    }
  }

  /** Fills in the use of each cell that has been seen. */
  measure(): Promise<Inspection['runners']> {
    const runners = Map.groupBy(this.#cells.keys(), ({ runner }) => runner)
    return Promise.all(
      Array.from(runners, async ([runner, cells]) => {
        const usage = await within(answerMs, 'measure', usageOf(runner, cells)).catch(() => [])
        for (const cell of cells) {
          const { cpuMs, heapBytes } = usage.find((each) => each.cell === cell.id) ?? {}
          Object.assign(this.#cells.get(cell)!, { cpuMs, heapBytes })
        }
        return { name: runner.name, cells: cells.map(({ id }) => id), memoryBytes: await runner.process?.memoryBytes() }
      }),
    )
  }

  #ofCell(cell: Cell): CellView {
    const { id, kind, runner, owner, handleCount: handles } = cell
    const { digest } = owner.authority.principal
    if (!this.#cells.has(cell)) this.#cells.set(cell, { id, kind, runner: runner.name, digest, handles })
    return this.#cells.get(cell)!
  }
}

/** A runner gives a worker's previous reading and starts the next, which is done when the worker has had a turn. */
async function usageOf(runner: Runner, cells: Cell[]): ReturnType<Runner['control']['usage']> {
  for (let round = 0; ; round++) {
    const usage = await runner.control.usage()
    const stale = cells.filter(
      ({ id, kind }) => kind === 'worker' && (round === 0 || usage.some((each) => each.cell === id && !each.heapBytes)),
    )
    if (stale.length === 0 || round === 20) return usage
    await Promise.all(stale.map((cell) => cell.control.ping('')))
  }
}

function emptyView(kind: FiberView['kind'], id: string, state: string, missing: string[] = []): FiberView {
  const message = `It waits for ${missing.map((name) => `"${name}"`).join(' and ')}.`
  const waiting = state === 'pending' && missing.length > 0 ? { missing, message } : undefined
  return { kind, id, state, waiting, bindings: {}, provides: [], effects: [], children: [] }
}

function whyUnmounted(group: string | undefined): string {
  return group === undefined ? 'Start-up has not reached it.' : `Its group "${group}" has not started.`
}

function idOf(fiber: Fiber): string {
  return rowOf(fiber.ctx)?.id ?? fiber.name
}

/** Children, services and the cell have fields of their own, and internal events say nothing to a user. */
function shown(labels: string[]): string[] {
  return labels.filter((label) => !/^(ctx\.plugin\(|ctx\.provide\(|ctx\.on\("internal\/|cell\b)/.test(label))
}

const maxInnerDepth = 32

/** `outside` are the providers that the supervisor has given the cell. */
function nest(reports: FiberReport[], outside: FiberView['bindings']): FiberView[] {
  const top: FiberView[] = []
  const levels = [top]
  for (const { depth, name, state, error, missing, bindings, provides, effects } of reports) {
    const providers = Object.entries(bindings).map(([service, id]) => [
      service,
      id ? { id } : (own(outside, service) ?? { id: 'refused' }),
    ])
    const view = {
      ...emptyView('inner', name, state, missing),
      error,
      provides,
      bindings: Object.fromEntries(providers),
      effects: shown(effects),
    }
    levels.length = Math.min(depth, levels.length - 1, maxInnerDepth) + 1
    levels.at(-1)!.push(view)
    levels.push(view.children)
  }
  return top
}
