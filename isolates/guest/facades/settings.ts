import type { Context } from '../../../kernel/index.ts'
import type { SettingsDescriptor, SettingsOptions, SettingsProvider } from '../../../sdk/contracts/settings.ts'
import type { SettingsSchema, SettingsScope } from '../../../sdk/contracts/settings.ts'
import { HarnessError } from '../../../sdk/errors.ts'
import { toStorable } from '../../../sdk/json.ts'
import { perMount } from './per-mount.ts'
import { applyEdit, asEdits, asSection, merge } from './settings-layers.ts'
import { notRegistered, SettingsNamespace } from './settings-namespace.ts'

type Caller = { ctx: Context }
type Write = (namespace: SettingsNamespace, input: unknown, revision?: number) => Promise<void>

const namespacesOf = perMount(() => new Map<string, SettingsNamespace>())

// Each copies its input at once, since the write may have to wait its turn.
const update: Write = async (namespace, input, revision) => {
  const patch = asSection(toStorable(input))
  return namespace.write((user) => asSection(merge(user, patch)), revision)
}
const replace: Write = async (namespace, input, revision) => {
  const section = asSection(toStorable(input))
  return namespace.write(() => section, revision)
}
const mutate: Write = async (namespace, input, revision) => {
  const edits = asEdits(toStorable(input))
  return namespace.write((user) => edits.reduce(applyEdit, user), revision)
}

function byName(write: Write) {
  return async function (
    this: Caller,
    _remote: SettingsProvider,
    name: string,
    input: unknown,
    revision?: number,
  ): Promise<void> {
    const namespace = namespacesOf(this.ctx).get(name)
    if (!namespace) throw notRegistered(name)
    return write(namespace, input, revision)
  }
}

export const settingsFacade = {
  writable: { get: (): boolean => true },

  register(
    this: Caller,
    remote: SettingsProvider,
    name: string,
    schema: SettingsSchema,
    options?: SettingsOptions,
  ): SettingsScope {
    const { ctx } = this
    const namespaces = namespacesOf(ctx)
    if (namespaces.has(name))
      throw new HarnessError(`The settings "${name}" are registered already.`, 'SETTINGS_DUPLICATE')
    // Watching comes first, so that no edit falls between it and the first read.
    const unwatch = remote.watchSections(() => namespaces.get(name)?.reload())
    let namespace: SettingsNamespace
    try {
      namespace = new SettingsNamespace(ctx, remote, { ...options, name, schema })
    } catch (error) {
      unwatch()
      throw error
    }
    ctx.effect(() => {
      namespaces.set(name, namespace)
      return () => {
        namespaces.delete(name)
        return namespace.close()
      }
    }, `settings.register(${name})`)
    remote.offerForm({
      namespace: name,
      describe: () => ({ ...namespace.describe(true) }),
      mutate: (edits, revision) => mutate(namespace, edits, revision),
    })
    return {
      get: () => namespace.value,
      watch: (listener) => namespace.watch(listener),
      update: (patch) => update(namespace, patch),
      replace: (section) => replace(namespace, section),
    }
  },

  get(this: Caller, _remote: SettingsProvider, name: string): unknown {
    return namespacesOf(this.ctx).get(name)?.value
  },

  describe(this: Caller, _remote: SettingsProvider, options?: { redactSecrets?: boolean }): SettingsDescriptor[] {
    return [...namespacesOf(this.ctx).values()].map((namespace) => namespace.describe(options?.redactSecrets === true))
  },

  update: byName(update),
  replace: byName(replace),
  mutate: byName(mutate),

  /** The file lies outside every cell, so there is no path to give. */
  prepareDocument: async (): Promise<undefined> => undefined,
}
