// The plugin that the supervisor's kernel mounts in place of one that runs in a cell.
import type { Description } from '../../isolates/wire/control.ts'
import { FiberState, type Context, type Fiber, type Plugin } from '../../kernel/index.ts'
import type { Death } from '../cells/cell.ts'
import type { CellKeeper } from '../cells/keeper.ts'
import { Mount } from '../cells/mount.ts'

export interface CellPluginOptions {
  keeper: CellKeeper
  description: Description
  /** The reserved services that it may provide. */
  provides?: readonly string[]
  baseUrl?: string
  /** Told of each mounting's fiber as it loads. */
  onLoad?(fiber: Fiber): void
  onQuarantine?(error: Error): void
}

const mounts = new WeakMap<Fiber, Mount>()

/** The cell's side of a fiber, while it is loaded. */
export function mountOf(fiber: Fiber): Mount | undefined {
  return mounts.get(fiber)
}

export function cellPlugin(options: CellPluginOptions): Plugin<unknown> {
  const { keeper, description, provides = [], baseUrl } = options
  async function apply(ctx: Context, config: unknown): Promise<void> {
    const { fiber } = ctx
    options.onLoad?.(fiber)
    const cell = await keeper.running()
    if (fiber.uid === null) return
    const mount = new Mount(ctx, cell, provides)

    const onDeath = (death: Death): void => {
      if (fiber.uid === null) return
      if (keeper.quarantine) {
        options.onQuarantine?.(keeper.quarantine)
        void fiber.fail(keeper.quarantine)
      } else if (fiber.state === FiberState.ACTIVE || keeper.mayBeInnocent(death)) {
        // How the new load went is in the fiber's state.
        fiber.restart().catch(() => {})
      }
    }
    ctx.effect(() => {
      cell.onDeath.add(onDeath)
      mounts.set(fiber, mount)
      return () => {
        cell.onDeath.delete(onDeath)
        mounts.delete(fiber)
        return mount.stop()
      }
    }, `cell ${cell.id}`)
    await mount.start(config, baseUrl).catch((error: unknown) => {
      throw cell.death?.cause ?? error
    })
  }
  return {
    name: keeper.owner.authority.principal.name,
    inject: description.inject,
    provide: description.provide,
    apply,
  }
}
