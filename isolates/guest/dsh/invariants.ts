import type { Context } from '../../../kernel/index.ts'

interface Installer {
  (ctx: Context, fail: (message: string) => never): unknown
  inject?: string[]
}

/** A package's checks of itself. They run as a part of the plugin, with its grants. */
export function invariants(): object {
  return {
    register(this: { ctx: Context }, packageName: string, install: Installer): () => unknown {
      function fail(message: string): never {
        const error = new Error(`An invariant of ${packageName} does not hold: ${message}`)
        throw Object.assign(error, { name: 'InvariantError', code: 'INVARIANT', packageName })
      }
      const apply = async (ctx: Context): Promise<void> => void (await install(ctx, fail))
      const fiber = this.ctx.plugin({ name: `invariants of ${packageName}`, inject: install.inject, apply })
      return () => fiber.dispose()
    },
  }
}
