// Which open session is a subagent of which. A subagent works in the sandbox of the topmost one.
import type { Scope } from './caller.ts'

export const parents = new WeakMap<Scope, Scope>()

/** From the parent up. */
export function ancestorsOf<S extends Scope>(session: S): S[] {
  const parent = parents.get(session) as S | undefined
  return parent ? [parent, ...ancestorsOf(parent)] : []
}

export function rootOf<S extends Scope>(session: S): S {
  return ancestorsOf(session).at(-1) ?? session
}
