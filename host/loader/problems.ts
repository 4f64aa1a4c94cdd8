import { exitCodes, UserError } from '../errors.ts'
import { oneLine } from '../terminal-text.ts'
import { DeadlineError } from './deadline.ts'
import { ConfigKeyError, type Problem } from './resolved.ts'
import type { Slot } from './slot.ts'

/** What is wrong with a row, if anything. `waiting` says what a pending one waits for. */
export function problemOf(slot: Slot, waiting: string | undefined): Problem | undefined {
  const { row } = slot.wanted
  const cause = slot.rejection ?? slot.failure
  if (!cause) {
    if (waiting === undefined) return undefined
    const remedy = 'Enable a provider or disable this row.'
    return { row, kind: 'pending', error: describe(slot, 'has not started', new Error(`${waiting} ${remedy}`)) }
  }
  if (slot.current && !slot.failure) {
    return {
      row,
      kind: 'rolled-back',
      error: describe(slot, 'keeps its previous version, as the new one failed', cause),
    }
  }
  return { row, kind: cause instanceof DeadlineError ? 'timeout' : 'failed', error: describe(slot, 'failed', cause) }
}

/** The problem that must stop a first mount, if there is one. A row that failed explains more than one that waits. */
export function fatalError(problems: ReadonlyMap<Slot, Problem>): { slot: Slot; error: UserError } | undefined {
  const entries = [...problems]
  // A wrong key in a package's own bundle is not the user's typo: it makes a broken plugin like any other.
  const mistyped = entries.find(
    ([, { row, error }]) => error.cause instanceof ConfigKeyError && row.setBy.config?.layer.owner === undefined,
  )
  if (mistyped) return { slot: mistyped[0], error: mistyped[1].error }
  const blocking = entries.filter(([slot]) => holdsRequired(slot))
  const [slot, problem] = blocking.find(([, { kind }]) => kind !== 'pending') ?? blocking[0] ?? []
  if (!slot || !problem) return undefined
  const { message, exitCode, cause } = problem.error
  const reason = slot.required ? 'The row is required' : 'The group holds a required row'
  return { slot, error: new UserError(`${message} ${reason}, so nothing was started.`, exitCode, { cause }) }
}

function holdsRequired(slot: Slot): boolean {
  return slot.required || slot.children.some(holdsRequired)
}

function describe(slot: Slot, outcome: string, cause: Error): UserError {
  const { id, name, insertedBy, setBy } = slot.wanted.row
  const aboutConfig = cause instanceof ConfigKeyError || cause.name === 'ValidationError'
  const { position } = (aboutConfig && setBy.config) || insertedBy
  const reason = oneLine(cause.message, 1000).replace(/[^.?!]$/, '$&.')
  const message = `${position}: Row "${id}"${name === id ? '' : ` (${name})`} ${outcome}: ${reason}`
  return new UserError(oneLine(message), cause instanceof UserError ? cause.exitCode : exitCodes.usage, { cause })
}
