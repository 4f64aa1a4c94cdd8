import type { Context, Events } from '../../../kernel/index.ts'
import * as symbols from '../../../kernel/symbols.ts'

/** State for each mounting of the plugin. One cell may hold several, each in a kernel of its own. */
export function perMount<State>(create: () => State): (ctx: Context) => State {
  const states = new WeakMap<Context, State>()
  return ({ root }) => {
    if (!states.has(root)) states.set(root, create())
    return states.get(root)!
  }
}

/** Unlike `ctx.emit`, this never reaches a plugin that shares events with this one, and a listener's failure is logged. */
export function emitPrivately<Name extends keyof Events>(
  ctx: Context,
  name: Name,
  ...args: Parameters<Events[Name]>
): void {
  ctx[symbols.kernel].bus.notify(null, name, args)
}
