import { FiberState } from '../../kernel/index.ts'
import type { Context } from '../../kernel/index.ts'
import { checkName } from './values.ts'

export { SettingsConflictError } from './errors.ts'
export { deepEqualJson } from './values.ts'

interface SectionHooks<Value> {
  setSource(read: () => Value): void
  onChange(): void
  validate?(value: Value): void
}

interface Settings<Value> {
  register(namespace: string, schema: unknown, options: object): { get(): Value; watch(listener: () => void): unknown }
}

export function settingsNamespace(name: string): string {
  return checkName('settings namespace', name, /^[a-z][a-z0-9-]*$/)
}

/** Follows the user's settings while that service is there, and the row's own configuration once it has gone. */
export function installSettingsSection<Value>(
  ctx: Context,
  namespace: string,
  schema: unknown,
  rowConfig: Value,
  hooks: SectionHooks<Value>,
): void {
  // A plugin that is shutting down must not be told to set itself up again.
  const isLive = (): boolean => ctx.fiber.state !== FiberState.UNLOADING && ctx.fiber.state !== FiberState.DISPOSED
  const follow = (read: () => Value): void => {
    if (!isLive()) return
    hooks.setSource(read)
    hooks.onChange()
  }
  ctx.inject(['settings'], (child) => {
    const settings = Reflect.get(child, 'settings') as Settings<Value>
    const { validate } = hooks
    const section = settings.register(namespace, schema, { base: rowConfig, ...(validate && { validate }) })
    child.effect(() => () => follow(() => rowConfig))
    section.watch(() => void (isLive() && hooks.onChange()))
    follow(() => section.get())
  })
}
