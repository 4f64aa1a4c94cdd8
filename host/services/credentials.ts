import { Service, type Context } from '../../kernel/index.ts'
import type { Core } from '../core.ts'
import type { Credentials } from '../secrets/index.ts'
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
    await this.authorise(name)
    return this.core.credentials.describe(name)
  }

  private async authorise(name: string): Promise<string | undefined> {
    const sessionId = scopeOf(this.ctx)?.id
    await callerOf(this.ctx).obtain({ kind: 'secret', name }, { sessionId })
    return sessionId
  }
}
