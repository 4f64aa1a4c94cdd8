// What a row tree asks of the program around it, and what it tells it.
import type { Plugin } from '../../kernel/index.ts'
import { UserError } from '../errors.ts'
import { oneLine } from '../terminal-text.ts'
import { suggest } from '../text/nearest.ts'
import type { Layer, Row } from './rows.ts'

/** A row's code, ready to mount. It may be mounted more than once, one mount at a time, until it is released. */
export interface Resolved {
  readonly plugin: Plugin
  /** A digest of the code. A row reloads only when this changes. */
  readonly version: string
  /** Sources to watch. */
  readonly files: readonly string[]
  readonly required: boolean
  /** Services that the plugin would provide, where that is known before it starts. */
  readonly provides?: readonly string[]
  release(): void
}

export interface Expression {
  readonly source: string
  readonly row: Row
  /** The layer that wrote the expression, which need not be the one that inserted the row. */
  readonly layer: Layer
}

export interface Problem {
  readonly row: Row
  /** One line for the user, which names the row. The original error is its `cause`. */
  readonly error: UserError
  readonly kind: 'failed' | 'timeout' | 'pending' | 'rolled-back'
}

export interface RowTreeOptions {
  /** Returns a new object for each call. */
  resolve(row: Row): Promise<Resolved>
  /** The value of each expression. One call holds the expressions of one author: Cordon and the user, or a package. */
  evaluate(expressions: Expression[]): Promise<unknown[]>
  report(problem: Problem): void
  /** Awaited when the first mount has failed, while the tree still shows why. */
  beforeGivingUp?(): Promise<void>
  /** How long resolving, evaluating, starting and stopping may each take. Defaults to 30 seconds. */
  readonly deadlineMs?: number
}

/** Thrown by a plugin as it starts. It stops the first mount even if the row is not required. */
export class ConfigKeyError extends UserError {
  constructor(key: string, knownKeys: Iterable<string>) {
    const known = [...knownKeys]
    super(oneLine(`Unknown config key "${key}". ${known.length > 0 ? suggest(key, known) : 'It takes no config.'}`))
  }
}

/** Thrown by `resolve` to say what it knows about code that it could not load. */
export class ResolveError extends UserError {
  readonly files: readonly string[]
  readonly required: boolean

  constructor(message: string, details: { files?: readonly string[]; required?: boolean; cause?: unknown }) {
    super(message, undefined, details)
    this.files = details.files ?? []
    this.required = details.required ?? false
  }
}
