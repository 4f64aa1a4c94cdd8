import { join, relative, sep } from 'node:path'
import { Context, Service } from '../../kernel/index.ts'
import type { Off } from '../../sdk/contracts/define.ts'
import type * as Contract from '../../sdk/contracts/skills.ts'
import { fixedLimits } from '../../sdk/limits.ts'
import { waitAtMost } from '../../sdk/wait.ts'
import { ownSandboxes, publicPartsOf } from '../plugins/own-sandbox.ts'
import { isWithin } from '../sandbox/files.ts'
import { callerOf, overlaps, scopeOf } from './caller.ts'
import { Registrations, type Registration } from './registrations.ts'

interface Found {
  candidate: Contract.SkillCandidate
  provider: Contract.HostedSkillProvider
}

/** Behind a project's skills, and ahead of the user's own. */
const registeredRank = 250

/** Instructions that the model, or the user, loads by name. */
export class Skills extends Service {
  private readonly providers: Registrations<Contract.HostedSkillProvider>
  private readonly announce: (source: Context) => void
  private readonly workspace: string
  /** Each still owes a list for which the wait is over. */
  private readonly overdue = new WeakSet<Contract.HostedSkillProvider>()

  constructor(ctx: Context, { workspace }: { workspace: string }) {
    super(ctx, 'skills')
    this.workspace = workspace
    this.announce = (source) =>
      ctx.emit({ [Context.filter]: (listener: Context) => overlaps(listener, source) }, 'skills/change')
    this.providers = new Registrations(this.announce)
  }

  register(registration: Contract.SkillRegistration): Off {
    const invocation = { modelInvocable: true, userInvocable: true }
    const skill = { invocation, source: 'runtime', provider: 'runtime', ...registration }
    const { content: _, ...summary } = skill
    const provider = { name: skill.provider, list: () => [{ ...summary, rank: registeredRank }], get: () => skill }
    return this.providers.add(this.ctx, provider, `skill ${skill.name}`)
  }

  registerProvider(provider: Contract.HostedSkillProvider): Off {
    return this.providers.add(this.ctx, provider, `skill provider ${provider.name}`)
  }

  invalidate(): void {
    this.announce(this.ctx)
  }

  async list(options?: Contract.SkillLookup): Promise<Contract.SkillSummary[]> {
    const found = await this.collect({ cwd: this.workspace, ...options })
    return [...found.values()]
      .map(({ candidate: { rank: _, locator: __, ...summary } }) => summary)
      .sort((a, b) => (a.name < b.name ? -1 : 1))
  }

  async get(name: string, options?: Contract.SkillLookup): Promise<Contract.Skill | undefined> {
    const lookup = { cwd: this.workspace, ...options }
    return (await this.collect(lookup)).get(name)?.provider.get(name, lookup)
  }

  /** The top folders of installed packages in which their own skills have files. A skill can name no other folder. */
  async foldersInPackages(): Promise<string[]> {
    const lists = this.providers.for(undefined).map(async (provider) => {
      const caller = callerOf(provider.ctx)
      const root = caller.principal.isInstalled && ownSandboxes.get(caller)?.packageDir
      if (!root) return []
      return (await this.listOf(provider, { cwd: this.workspace })).flatMap(({ candidate: { resourceBase: base } }) => {
        const path = base?.kind === 'directory' && join(base.path)
        if (!path || !isWithin(path, root)) return []
        const [top] = relative(root, path).split(sep)
        return top ? join(root, top) : publicPartsOf(root)
      })
    })
    return (await Promise.all(lists)).flat()
  }

  private async collect(lookup: Contract.SkillLookup): Promise<Map<string, Found>> {
    const lists = this.providers.for(scopeOf(this.ctx)).map((provider) => this.listOf(provider, lookup))
    const ranked = (await Promise.all(lists)).flat().sort((a, b) => a.candidate.rank - b.candidate.rank)
    return new Map(ranked.reverse().map((found) => [found.candidate.name, found]))
  }

  /** Every session's start waits for this, so a provider that fails or is late is reported and left out. */
  private async listOf(
    { ctx, item: provider }: Registration<Contract.HostedSkillProvider>,
    lookup: Contract.SkillLookup,
  ): Promise<Found[]> {
    if (this.overdue.has(provider)) return []
    let outcome: readonly Contract.SkillCandidate[] | string | undefined
    const listing = Promise.try(() => provider.list(lookup)).then(
      (candidates) => (outcome = candidates),
      (error: Error) => (outcome = error.message),
    )
    await waitAtMost(listing, fixedLimits.skillListMs)
    if (typeof outcome === 'object') return outcome.map((candidate) => ({ candidate, provider }))
    this.overdue.add(provider)
    void listing.then(() => this.overdue.delete(provider))
    const why = outcome ?? `it did not list them within ${fixedLimits.skillListMs} ms`
    ctx.logger.warn(`The skills of "${provider.name}" were left out: ${why}`)
    return []
  }
}
