import { Context, Service } from '../../kernel/index.ts'
import type { Core } from '../core.ts'
import { credentialsHome } from '../plugins/data.ts'
import { Credentials } from '../secrets/index.ts'
import { callerOf, scopeOf } from './caller.ts'

/** Hands a secret to a plugin that was granted it by name. */
export class CredentialsService extends Service {
  private readonly core: Core
  private readonly audited = new Set<string>()

  constructor(ctx: Context, { core }: { core: Core }) {
    super(ctx, 'credentials')
    this.core = core
  }

  async resolve(name: string): Promise<ReturnType<Credentials['resolve']>> {
    const own = this.own()?.resolve(name)
    if (own) {
      this.keepSecret(own.value)
      return own
    }
    const sessionId = await this.authorise(name)
    const { principal } = callerOf(this.ctx)
    const found = this.core.credentials.resolve(name)
    // An adapter reads its key for every request; one record says that it holds it.
    const use = JSON.stringify([principal.kind, principal.name, principal.digest, name])
    if (found && !this.audited.has(use)) {
      this.audited.add(use)
      this.core.audit.record({ type: 'secret', principal, sessionId, name, source: found.source })
    }
    return found
  }

  async describe(name: string): Promise<ReturnType<Credentials['describe']>> {
    const own = this.own()?.describe(name)
    if (own?.configured) return own
    await this.authorise(name)
    return this.core.credentials.describe(name)
  }

  async set(name: string, value: string | undefined): Promise<void> {
    const own = this.own()
    if (!own) throw new Error('Only a plugin of yours can keep credentials of its own')
    await (value === undefined ? own.unset(name) : own.set(name, value))
    if (value !== undefined) this.keepSecret(value)
    const setter = callerOf(this.ctx).principal
    const isSetter = (listener: Context): boolean => {
      const { kind, name } = callerOf(listener).principal
      return kind === setter.kind && name === setter.name
    }
    this.ctx.emit({ [Context.filter]: isSetter }, 'credentials/reference-updated', name)
  }

  unset(name: string): Promise<void> {
    return this.set(name, undefined)
  }

  /** What a plugin sets goes to a file of its own, so that it can never replace a key that others use. */
  private own(): Credentials | undefined {
    const { kind, name } = callerOf(this.ctx).principal
    return kind === 'plugin' ? new Credentials(credentialsHome(this.core.home, name), {}) : undefined
  }

  private keepSecret(value: string): void {
    this.core.credentials.redactor.addKeptBy(callerOf(this.ctx).principal.name, value)
  }

  private async authorise(name: string): Promise<string | undefined> {
    const sessionId = scopeOf(this.ctx)?.id
    await callerOf(this.ctx).obtain({ kind: 'secret', name }, { sessionId })
    return sessionId
  }
}
