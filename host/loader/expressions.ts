import { within } from './deadline.ts'
import type { Expression, RowTreeOptions } from './resolved.ts'
import { mapExpressions, type JsExpression, type Row } from './rows.ts'

/**
 * The values of a tree's `!!js` expressions. Each is evaluated once and kept for as long as its row keeps that text, so
 * that an edit elsewhere reloads no row merely because its expression would now give another value.
 */
export class ExpressionValues {
  readonly #evaluate: RowTreeOptions['evaluate']
  readonly #deadlineMs: number
  #values = new Map<string, Promise<unknown>>()

  constructor(evaluate: RowTreeOptions['evaluate'], deadlineMs: number) {
    this.#evaluate = evaluate
    this.#deadlineMs = deadlineMs
  }

  /** Starts evaluating what is new in `rows` and forgets what is gone. */
  load(rows: readonly Row[]): void {
    const values = new Map<string, Promise<unknown>>()
    const fresh = new Map<string, Expression>()
    const collect = (row: Row): void => {
      if (row.disabled === true) return
      for (const { source, layer } of expressionsOf(row)) {
        const key = keyOf({ source, layer, row })
        if (this.#values.has(key)) values.set(key, this.#values.get(key)!)
        else fresh.set(key, { source, layer, row })
      }
      row.children?.forEach(collect)
    }
    rows.forEach(collect)

    for (const batch of Map.groupBy(fresh.values(), ({ layer }) => layer.owner).values()) {
      const together = this.#ask(batch)
      for (const [index, expression] of batch.entries()) {
        // When a batch fails, asking for each alone finds the rows that are at fault.
        const value = together
          .then(
            (results) => results[index],
            async (error) => (batch.length > 1 ? (await this.#ask([expression]))[0] : Promise.reject(error)),
          )
          .catch((cause) => {
            throw new Error(`!!js ${expression.source}: ${cause instanceof Error ? cause.message : cause}`, { cause })
          })
        // The row may turn out to be disabled, and then nobody asks for this value.
        value.catch(() => {})
        values.set(keyOf(expression), value)
      }
    }
    this.#values = values
  }

  /** The next `load` evaluates this package's expressions again. */
  forget(owner: string): void {
    for (const key of this.#values.keys()) if (JSON.parse(key)[0] === owner) this.#values.delete(key)
  }

  /** A copy of one of `row`'s fields with its expressions replaced by their values. */
  async fill<T>(row: Row, field: T): Promise<T> {
    const pending = expressionsIn(field).map(({ source, layer }) => this.#values.get(keyOf({ source, layer, row })))
    const values = (await Promise.all(pending)).values()
    return mapExpressions(field, () => values.next().value) as T
  }

  async #ask(batch: Expression[]): Promise<unknown[]> {
    return within(this.#deadlineMs, 'give a value', this.#evaluate(batch))
  }
}

export function expressionsOf({ disabled, inject, intercept, config }: Row): JsExpression[] {
  return expressionsIn([disabled, inject, intercept, config])
}

function expressionsIn(value: unknown): JsExpression[] {
  const found: JsExpression[] = []
  mapExpressions(value, (expression) => found.push(expression))
  return found
}

function keyOf({ source, layer, row }: Expression): string {
  return JSON.stringify([layer.owner, row.id, layer.file, source])
}
