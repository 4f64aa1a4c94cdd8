// The rows that are mounted. Only the user's files change them, so a plugin can only look.
import { Type, type Static } from '@sinclair/typebox'
import { method } from './define.ts'

export const RowSummary = Type.Object({
  id: Type.String(),
  name: Type.String(),
  isGroup: Type.Boolean(),
  isDisabled: Type.Boolean(),
  /** The kernel's number for the state of its fiber, if it has one. */
  state: Type.Optional(Type.Integer()),
  /** The row that mounted the caller. */
  isCaller: Type.Boolean(),
})
export type RowSummary = Static<typeof RowSummary>

export const loader = {
  /** The rows of the caller's package, or with `rows:other` all rows. */
  rows: method('sync', 'basic', [], Type.Array(RowSummary)),
  /** Answers when nothing is loading any more. The caller counts too, so its `apply` must not wait for this. */
  await: method('async', 'basic', [], undefined, { patient: true }),
}
