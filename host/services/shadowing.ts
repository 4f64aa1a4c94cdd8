import type { Context } from '../../kernel/index.ts'
import { callerOf, covers, scopeOf } from './caller.ts'

/**
 * Whether an earlier registration yields its name to a later one. A preset's built-ins start after the plugins that
 * serve every session, and coming first must not be a way to take the place of one.
 */
export function givesWay(earlier: Context, later: Context): boolean {
  const holder = callerOf(earlier)
  const isBuiltin = callerOf(later).principal.kind === 'builtin'
  return (
    isBuiltin &&
    covers(earlier, scopeOf(later)) &&
    holder.principal.kind !== 'builtin' &&
    !holder.may('services:reserved')
  )
}
