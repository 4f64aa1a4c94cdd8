// What DSH's loader and gateway add to a plugin's kernel unasked.
import type { Context, Fiber } from '../../../kernel/index.ts'
import type { RemoteBinding } from '../../../sdk/dsh/typert-protocol.ts'
import { ownEntry } from '../facades/loader.ts'
import type { Typert } from './typert.ts'

export function attachLoader(root: Context): void {
  // In DSH every row descends from the loader, so no plugin has to inject it.
  Object.defineProperty(root, 'loader', {
    get(this: Context) {
      return this.get('loader')
    },
  })
  root.on('internal/plugin', (fiber: Fiber) => {
    Object.defineProperty(fiber, 'entry', { get: () => ownEntry(root), configurable: true })
  })
}

/** `ctx` lasts as long as the service is on offer. */
export function serveRemoteMethods(ctx: Context, service: unknown): void {
  const binding = Object(service).typertRemote as RemoteBinding | undefined
  if (binding?.namespace) (ctx.get('typert') as Typert).serve(ctx, binding)
}
