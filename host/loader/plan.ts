// The first half of a change: evaluate and resolve every row, all at once, while the running tree stays untouched.
import { isAbsolute, resolve } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import { within } from './deadline.ts'
import type { ExpressionValues } from './expressions.ts'
import { ResolveError, type Resolved, type RowTreeOptions } from './resolved.ts'
import type { Row } from './rows.ts'

/** Everything about a row that takes a restart to change. */
export interface Definition {
  readonly row: Row
  readonly config?: unknown
  readonly inject?: Record<string, unknown>
  /** Absent for a group. */
  readonly resolved?: Resolved
  /** Set when the row could not be evaluated or resolved. Such a definition is never mounted. */
  readonly error?: Error
}

export interface Plan {
  readonly definition: Definition
  /** Absent when it could not be evaluated. */
  readonly intercept?: Record<string, unknown>
  readonly files: readonly string[]
  readonly children: readonly Plan[]
}

/** What the tree knows about a row already. */
export interface Known {
  /** The definition that was last asked for, whether or not it worked. */
  readonly wanted: Definition
  readonly current?: Definition
  readonly files: readonly string[]
}

export interface PlanInputs {
  readonly values: ExpressionValues
  readonly resolve: RowTreeOptions['resolve']
  /** Takes over the duty to release. */
  readonly hold: (resolved: Resolved) => void
  readonly deadlineMs: number
  readonly known: ReadonlyMap<string, Known>
  readonly changedFiles: ReadonlySet<string>
}

/** A plan for each enabled row. */
export async function planRows(rows: readonly Row[], inputs: PlanInputs): Promise<Plan[]> {
  const plans = await Promise.all(rows.map((row) => planRow(row, inputs)))
  return plans.filter((plan) => plan !== undefined)
}

async function planRow(row: Row, inputs: PlanInputs): Promise<Plan | undefined> {
  const { values, changedFiles } = inputs
  let error: Error | undefined
  const failed = (cause: unknown): undefined => void (error ??= asError(cause))
  if (await values.fill(row, row.disabled).catch(failed)) return undefined

  const known = inputs.known.get(row.id)
  const settings = values.fill(row, { config: row.config, inject: row.inject, intercept: row.intercept ?? {} })
  const sameCode = known && sameSource(known.wanted.row, row) && !known.files.some((file) => changedFiles.has(file))
  const [filled, children, early] = await Promise.all([
    settings.catch(failed),
    planRows(row.children ?? [], inputs),
    row.children || sameCode ? undefined : resolveRow(row, inputs),
  ])
  const { config, inject, intercept } = filled ?? {}
  let code: Code | undefined = early
  if (sameCode && !row.children) {
    const { wanted, current, files } = known
    const evaluated = !error && !(wanted.resolved && wanted.error)
    const unchanged = evaluated && sameSettings(wanted, { row, config, inject })
    // A version that was rolled back has been released, so trying it with other settings means resolving it again.
    if (wanted.resolved && wanted.resolved === current?.resolved) code = { resolved: wanted.resolved, files }
    else if (unchanged) return { definition: { ...wanted, row }, intercept, files, children }
    else code = await resolveRow(row, inputs)
  }
  const definition = { row, config, inject, resolved: code?.resolved, error: code?.error ?? error }
  return { definition, intercept, files: code?.files ?? [], children }
}

interface Code {
  readonly resolved?: Resolved
  readonly error?: Error
  readonly files: readonly string[]
}

async function resolveRow(row: Row, inputs: PlanInputs): Promise<Code> {
  const resolving = Promise.try(() => inputs.resolve(row))
  try {
    const resolved = await within(inputs.deadlineMs, 'load', resolving)
    inputs.hold(resolved)
    return { resolved, files: resolved.files }
  } catch (error) {
    resolving.then((late) => late.release()).catch(() => {})
    // Watching whatever might repair the row lets a save bring it back.
    const local = row.name.startsWith('.') || isAbsolute(row.name) ? [resolve(row.baseDir, row.name)] : []
    const blamed = error instanceof ResolveError ? error.files : []
    const files = new Set([...local, ...blamed, ...(inputs.known.get(row.id)?.files ?? [])])
    return { error: asError(error), files: [...files] }
  }
}

export function sameDefinition(a: Definition, b: Definition): boolean {
  return (
    sameSource(a.row, b.row) &&
    sameSettings(a, b) &&
    a.resolved?.version === b.resolved?.version &&
    a.error?.message === b.error?.message
  )
}

function sameSource(a: Row, b: Row): boolean {
  const source = (row: Row): unknown[] => [
    row.name,
    row.baseDir,
    row.insertedBy.layer.owner,
    Object.keys(row.inject ?? {}).sort(),
  ]
  return isDeepStrictEqual(source(a), source(b))
}

function sameSettings(a: Definition, b: Definition): boolean {
  const settings = ({ config, inject, row }: Definition): unknown[] => [config, inject ?? {}, row.isolate ?? {}]
  return isDeepStrictEqual(settings(a), settings(b))
}

export function asError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(String(thrown))
}
