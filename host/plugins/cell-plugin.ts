// The plugin that the supervisor's kernel mounts in place of one that runs in a cell.
import { unknownKey } from '../../isolates/guest/describe.ts'
import type { Description } from '../../isolates/wire/control.ts'
import { FiberState, type Context, type Fiber, type Plugin } from '../../kernel/index.ts'
import type { Death } from '../cells/cell.ts'
import type { CellKeeper } from '../cells/keeper.ts'
import { Mount } from '../cells/mount.ts'
import { ConfigKeyError } from '../loader/index.ts'

export interface CellPluginOptions {
  keeper: CellKeeper
  description: Description
  /** The reserved services that it may provide. */
  provides?: readonly string[]
  /** The keys that a built-in's config may have. Anyone else's schema is code, so its cell does the checking. */
  Config?: object
  baseUrl?: string
  /** Told of each mounting's fiber as it loads. */
  onLoad?(fiber: Fiber): void
  onQuarantine?(error: Error): void
}

const mounts = new WeakMap<Fiber, Mount>()
const keepers = new WeakMap<Fiber, CellKeeper>()

/** The cell's side of a fiber, while it is loaded. */
export function mountOf(fiber: Fiber): Mount | undefined {
  return mounts.get(fiber)
}

/** It outlasts a failure of the fiber. */
export function keeperOf(fiber: Fiber): CellKeeper | undefined {
  return keepers.get(fiber)
}

export function checkKeys(plugin: { Config?: object }, config: unknown): void {
  const [key, ...known] = unknownKey(plugin, config) ?? []
  if (key !== undefined) throw new ConfigKeyError(key, known)
}

export function cellPlugin(options: CellPluginOptions): Plugin<unknown> {
  const { keeper, description, provides = [], baseUrl } = options
  async function apply(ctx: Context, config: unknown): Promise<void> {
    const { fiber } = ctx
    options.onLoad?.(fiber)
    keepers.set(fiber, keeper)
    // How the new load went is in the fiber's state.
    const restart = (): unknown => fiber.restart().catch(() => {})
    if (keeper.quarantine) keeper.onPardon.add(restart)
    checkKeys(options, config)
    // Disposal waits for neither a back-off nor a start, so that one deadline covers all that a plugin has left to do.
    const disposed = Promise.withResolvers<void>()
    const stopListening = ctx.on('internal/plugin', (changed) => void (changed === fiber && disposed.resolve()))
    const cell = await Promise.race([keeper.running(), disposed.promise])
    if (!cell || fiber.uid === null) return
    const mount = new Mount(ctx, cell, provides)

    const onDeath = (death: Death): void => {
      if (fiber.uid === null) return
      if (keeper.quarantine) {
        options.onQuarantine?.(keeper.quarantine)
        keeper.onPardon.add(restart)
        void fiber.fail(keeper.quarantine)
      } else if (fiber.state === FiberState.ACTIVE || keeper.mayBeInnocent(death)) {
        restart()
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
    await Promise.race([mount.start(config, baseUrl), disposed.promise]).catch((error: unknown) => {
      throw cell.death?.cause ?? error
    })
    stopListening()
  }
  return {
    name: keeper.owner.authority.principal.name,
    inject: description.inject,
    provide: description.provide,
    apply,
  }
}
