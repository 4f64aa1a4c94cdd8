// Intercepts are read from the chain of contexts at each use, so a change in place needs no reload.
import type { Context } from './context.ts'
import * as symbols from './symbols.ts'

export function setIntercept(ctx: Context, name: string, config: unknown): void {
  if (!Object.hasOwn(ctx, symbols.intercept)) ctx[symbols.intercept] = Object.create(ctx[symbols.intercept])
  if (config === undefined) delete ctx[symbols.intercept][name]
  else ctx[symbols.intercept][name] = config
}

/** The intercept configs that apply to a service in `ctx`, outermost first. */
export function interceptsOf(ctx: Context, name: string): unknown[] {
  const configs: unknown[] = []
  for (let layer = ctx; ; layer = Object.getPrototypeOf(layer)) {
    const table = layer[symbols.intercept]
    if (Object.hasOwn(layer, symbols.intercept) && Object.hasOwn(table, name)) configs.unshift(table[name])
    if (layer === ctx.root) return configs
  }
}
