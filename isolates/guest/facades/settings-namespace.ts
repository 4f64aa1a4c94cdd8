// One registered namespace: the schema's defaults, then `base`, then what the user has set. The schema runs here.
import type { Context } from '../../../kernel/index.ts'
import type { Off } from '../../../sdk/contracts/define.ts'
import type { SettingsDescriptor, SettingsOptions, SettingsProvider } from '../../../sdk/contracts/settings.ts'
import type { SettingsSchema, SettingsSecret, SettingsSection } from '../../../sdk/contracts/settings.ts'
import { deepEqualJson, deepFreeze } from '../../../sdk/dsh/values.ts'
import { HarnessError } from '../../../sdk/errors.ts'
import { Serial } from '../../../sdk/serial.ts'
import { emitPrivately } from './per-mount.ts'
import { merge, redact, type SchemaNode } from './settings-layers.ts'

interface Watcher {
  listener(next: unknown, previous: unknown): unknown
  calls: Serial
}

interface Registration extends SettingsOptions {
  name: string
  schema: SettingsSchema
}

export class SettingsNamespace {
  value: unknown
  readonly #ctx: Context
  readonly #remote: SettingsProvider
  readonly #registration: Registration
  readonly #watchers = new Set<Watcher>()
  readonly #turns = new Serial()
  #user: SettingsSection | undefined
  #revision = 0
  #isClosed = false

  constructor(ctx: Context, remote: SettingsProvider, registration: Registration) {
    this.#ctx = ctx
    this.#remote = remote
    this.#registration = registration
    this.#user = remote.readSection(registration.name)
    try {
      this.value = this.#resolve(this.#user)
    } catch (cause) {
      throw new HarnessError(this.#invalid(cause), 'SETTINGS_INVALID', { cause })
    }
  }

  watch(listener: Watcher['listener']): Off {
    const watcher = { listener, calls: new Serial() }
    this.#watchers.add(watcher)
    return () => void this.#watchers.delete(watcher)
  }

  /** `change` runs again if somebody else wrote first, so that neither write is lost. */
  async write(change: (user: SettingsSection) => SettingsSection, expected?: number): Promise<void> {
    const { name } = this.#registration
    if (this.#isClosed) throw notRegistered(name)
    await this.#turns.run(async () => {
      for (;;) {
        this.#catchUp()
        if (expected !== undefined && expected !== this.#revision) throw conflict(name, expected, this.#revision)
        const user = change(this.#user ?? {})
        const value = this.#resolve(user)
        if (await this.#remote.writeSection(name, user, this.#user)) return this.#commit(user, value, 'update')
      }
    })
  }

  reload(): Promise<void> {
    return this.#turns
      .run(() => (this.#isClosed ? undefined : this.#catchUp()))
      .catch((error: Error) => this.#ctx.logger.warn(`${error.message} The earlier settings stay in force.`))
  }

  describe(redactSecrets: boolean): SettingsDescriptor {
    const { name, schema, base, applies = 'live' } = this.#registration
    const secrets: SettingsSecret[] = []
    const shown = (layer: unknown, found?: SettingsSecret[]): unknown =>
      redactSecrets ? redact([schema as SchemaNode], layer, found) : merge(layer)
    return {
      ns: name,
      schema: schema.toJSON?.(),
      value: shown(this.value, secrets),
      revision: this.#revision,
      applies,
      ...(base !== undefined && { base: shown(base) }),
      ...(this.#user && { user: shown(this.#user) }),
      ...(redactSecrets && { secrets }),
    }
  }

  /** Writes that were asked for still reach the file, but nobody is told. */
  close(): Promise<void> {
    this.#isClosed = true
    this.#watchers.clear()
    return this.#turns.settled()
  }

  #resolve(user: SettingsSection | undefined): unknown {
    const { schema, base, validate } = this.#registration
    const value = deepFreeze(schema(merge(base, user) as never))
    validate?.(value)
    return value
  }

  /** An invalid section leaves the value as it was, but is still the one that a write starts from and may repair. */
  #catchUp(): void {
    const user = this.#remote.readSection(this.#registration.name)
    let value = this.value
    try {
      if (!deepEqualJson(user, this.#user)) value = this.#resolve(user)
    } catch (error) {
      this.#ctx.logger.warn(`${this.#invalid(error)} The earlier settings stay in force.`)
    }
    this.#commit(user, value, 'provider')
  }

  #commit(user: SettingsSection | undefined, value: unknown, source: 'update' | 'provider'): void {
    const { name } = this.#registration
    const previous = this.value
    const [isEdited, isChanged] = [!deepEqualJson(user, this.#user), !deepEqualJson(value, previous)]
    this.#user = user
    if (isEdited) this.#revision++
    if (isChanged) this.value = value
    if (this.#isClosed) return
    if (isEdited) emitPrivately(this.#ctx, 'settings/document-updated', name, this.#revision)
    if (!isChanged) return
    for (const watcher of this.#watchers) {
      watcher.calls
        .run(() => this.#watchers.has(watcher) && watcher.listener(value, previous))
        .catch((error: unknown) => this.#ctx.logger.warn(error))
    }
    emitPrivately(this.#ctx, 'settings/updated', name, value, previous, source)
  }

  #invalid(error: unknown): string {
    const why = error instanceof Error ? error.message : String(error)
    return `The settings "${this.#registration.name}" are invalid (${why}). Correct them in $CORDON_HOME/settings.`
  }
}

export function notRegistered(name: string): Error {
  return new HarnessError(
    `This plugin has not registered the settings "${name}", and can reach no others.`,
    'SETTINGS_UNKNOWN',
  )
}

function conflict(name: string, expected: number, actual: number): Error {
  const message = `The settings "${name}" are at revision ${actual}, not ${expected}. Read them again, then retry.`
  return Object.assign(new HarnessError(message, 'SETTINGS_CONFLICT'), {
    name: 'SettingsConflictError',
    expected,
    actual,
  })
}
