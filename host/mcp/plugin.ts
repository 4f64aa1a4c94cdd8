// The row of one MCP server. The client is shipped code, but it shares a sandbox with the server, so it is held to the
// server's grants. Those follow from the config as it is mounted, whoever wrote it.
import type { Context, Plugin } from '../../kernel/index.ts'
import { Authority } from '../authority.ts'
import { CellKeeper } from '../cells/keeper.ts'
import type { Runners } from '../cells/runners.ts'
import type { Core } from '../core.ts'
import { distPath } from '../paths.ts'
import type { Builtin } from '../plugins/builtins.ts'
import { cellPlugin } from '../plugins/cell-plugin.ts'
import { scopeOf } from '../services/caller.ts'
import { mcpPrincipal } from './principal.ts'

export function mcpPlugin(builtin: Builtin, core: Core, runners: Runners): Plugin<unknown> {
  const { name, description, Config } = builtin
  async function apply(ctx: Context, config: unknown): Promise<void> {
    const owner = { core, authority: new Authority(core, mcpPrincipal(Object(config))), session: scopeOf(ctx) }
    const spec = { kind: 'worker', file: distPath('plugins', `${name}.js`), proxied: true } as const
    const keeper = new CellKeeper(owner, () => runners.private({ ...owner, worker: {} }).startCell(spec, owner))
    ctx.effect(() => () => keeper.release(), 'sandbox of the server')
    await ctx.registry.plugin(cellPlugin({ keeper, description, Config }), config).await()
  }
  return { name, inject: description.inject, apply }
}
