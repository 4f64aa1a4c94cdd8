/** One file's contribution to a composition. */
export interface Layer {
  readonly kind: 'preset' | 'bundle' | 'profile' | 'home' | 'patch'
  /** How the layer is named to the user, such as `bundle base`. */
  readonly label: string
  readonly file: string
  /** Whether the file is part of Cordon. */
  readonly shipped: boolean
  /** The package that a third-party bundle came with. Absent for Cordon's files and the user's. */
  readonly owner?: string
}

export interface Origin {
  readonly layer: Layer
  /** `file:line:column` */
  readonly position: string
}

/** A `!!js` value. It is only ever text here; the layer says whose environment it may see. */
export class JsExpression {
  readonly source: string
  readonly layer: Layer

  constructor(source: string, layer: Layer) {
    this.source = source
    this.layer = layer
  }
}

export const jsTag = 'tag:yaml.org,2002:js'
export const groupName = 'cordis:group'
export const skillFolders = '@deepseek-ai/dsh-skill-filesystem'

/** What a patch may replace. */
export interface RowFields {
  /** May hold `JsExpression`s at any depth. A group has `children` instead. */
  config?: unknown
  /** Present exactly when the row is a group. */
  children?: Row[]
  disabled?: boolean | JsExpression
  required?: boolean
  /** Services to wait for, each with its intercept config or `null`. */
  inject?: Record<string, unknown>
  /** `true` is a private realm; text names a realm that rows of one tree share. */
  isolate?: Record<string, true | string>
  intercept?: Record<string, unknown>
}

export const fieldNames = ['disabled', 'required', 'inject', 'isolate', 'intercept', 'config'] as const
export type FieldName = (typeof fieldNames)[number]

export interface Row extends RowFields {
  readonly id: string
  readonly name: string
  /** The folder that a relative `name` resolves against: that of the file that inserted the row. */
  readonly baseDir: string
  readonly insertedBy: Origin
  readonly setBy: Partial<Record<FieldName, Origin>>
}

/** Every row, each group before its children. */
export function flatten(rows: readonly Row[]): Row[] {
  return rows.flatMap((row) => [row, ...flatten(row.children ?? [])])
}

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype
}

/** A copy of `value` with each expression replaced. */
export function mapExpressions(value: unknown, replace: (expression: JsExpression) => unknown): unknown {
  if (value instanceof JsExpression) return replace(value)
  if (Array.isArray(value)) return value.map((item) => mapExpressions(item, replace))
  if (!isMapping(value)) return value
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapExpressions(item, replace)]))
}
