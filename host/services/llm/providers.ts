// Which adapter answers to which provider name, and which provider a model's name means.
import type { Context } from '../../../kernel/index.ts'
import type { Adapter, ProviderInfo, ProviderStatus, ResolvedModel, Route } from '../../../sdk/contracts/llm.ts'
import { HarnessError, LlmError } from '../../../sdk/errors.ts'
import { oneLine } from '../../terminal-text.ts'
import { callerOf, covers, scopeOf, type Scope } from '../caller.ts'

/** Taken even before their adapters have loaded, so that no plugin can win a race for them. */
const reservedNames = ['deepseek', 'openai', 'compatible', 'replay']

export class Provider {
  readonly info: ProviderInfo
  readonly adapter: Adapter
  readonly owner: Context
  readonly #models = new Map<string, ResolvedModel>()

  constructor(id: string, adapter: Adapter, owner: Context) {
    this.info = adapter.providers?.find((info) => info.id === id) ?? { id, name: id }
    this.adapter = adapter
    this.owner = owner
  }

  async status(): Promise<ProviderStatus> {
    return (await this.adapter.providerStatus?.(this.info.id)) ?? {}
  }

  async resolveModel(id: string): Promise<ResolvedModel> {
    const provider = this.info.id
    const model = this.#models.get(id) ??
      (await this.adapter.resolveModel?.(provider, id)) ?? { provider, id, name: id }
    // A plugin may ask about any name, so the cache has an end.
    if (this.#models.size < 100) this.#models.set(id, model)
    return model
  }
}

export class Providers {
  readonly #live = new Set<Provider>()
  readonly #everRegistered = new Set<string>()

  add(owner: Context, names: string[], adapter: Adapter): () => void {
    const caller = callerOf(owner)
    for (const name of names) {
      if (name.includes('/'))
        throw new HarnessError(`The provider name "${name}" has a slash in it.`, 'INVALID_ADAPTER')
      if (reservedNames.includes(name) && caller.principal.kind !== 'builtin') {
        caller.require('services:reserved', `provide the models of ${name}`)
      }
      const clashes = (other: Provider): boolean =>
        other.info.id === name && (scopeOf(owner) === undefined || covers(other.owner, scopeOf(owner)))
      if ([...this.#live].some(clashes)) {
        throw new HarnessError(`There is a model provider "${name}" already. Use another name.`, 'DUPLICATE_ADAPTER')
      }
    }
    const added = [...new Set(names)].map((name) => new Provider(name, adapter, owner))
    for (const provider of added) {
      this.#live.add(provider)
      this.#everRegistered.add(provider.info.id)
    }
    return () => added.forEach((provider) => this.#live.delete(provider))
  }

  list(session: Scope | undefined): Provider[] {
    return [...this.#live].filter(({ owner }) => covers(owner, session))
  }

  get(name: string, session: Scope | undefined): Provider {
    const providers = this.list(session)
    const found = providers.find(({ info }) => info.id === name)
    if (found) return found
    if (this.#everRegistered.has(name) && ![...this.#live].some(({ info }) => info.id === name)) {
      throw new LlmError(`The plugin that provides ${name} has stopped. Run cordon inspect to see why.`, 'ADAPTER_LOST')
    }
    const known = providers.map(({ info }) => info.id).join(', ') || 'none'
    throw new LlmError(`There is no model provider "${name}". The providers are: ${known}.`, 'NO_ADAPTER')
  }

  /** A session's earlier route. If its provider has gone, no other is given the conversation unasked. */
  async resume({ provider, model }: Route, session: Scope): Promise<Route> {
    if (this.list(session).some(({ info }) => info.id === provider)) return this.route(`${provider}/${model}`, session)
    throw notConfigured(
      `The session's model was ${provider}/${model}, and there is no provider "${provider}" now. Set it up as before, or pass --model.`,
    )
  }

  async route(spec: string | undefined, session: Scope | undefined): Promise<Route> {
    const providers = this.list(session)
    const [first, ...rest] = spec?.split('/') ?? []
    const named = providers.find(({ info }) => info.id === first)
    if (named) return routeTo(named.info.id, await named.status(), rest.join('/'))

    // A conversation never goes to a third party's adapter unless the user names it.
    const candidates = providers.filter(
      ({ owner, adapter }) => callerOf(owner).principal.kind === 'builtin' && adapter.providerStatus,
    )
    const statuses = await Promise.all(candidates.map(async (each) => ({ id: each.info.id, ...(await each.status()) })))
    const fits = ({ defaultModel, modelPrefixes }: ProviderStatus): boolean =>
      spec ? (modelPrefixes?.some((prefix) => spec.startsWith(prefix)) ?? true) : defaultModel !== undefined
    // A provider that is set up wrongly is an error: passing over it could send a local model's work to a hosted one.
    const inUse = statuses.filter(({ unused }) => !unused)
    const fitting = inUse.find(fits) ?? (spec ? statuses.find(fits) : undefined)
    if (!fitting && rest.length > 0 && inUse.length > 0) {
      const remedy = `Write PROVIDER/MODEL with one of: ${providers.map(({ info }) => info.id).join(', ')}.`
      throw notConfigured(`There is no model provider "${first}", and none offers the model "${spec}". ${remedy}`)
    }
    const chosen = fitting ?? inUse[0]
    if (chosen) return routeTo(chosen.id, chosen, spec)
    throw notConfigured(
      'No model is set up. Set DEEPSEEK_API_KEY or OPENAI_API_KEY; for a local server, set OPENAI_BASE_URL and pass --model NAME.',
    )
  }
}

function routeTo(provider: string, { problem, defaultModel }: ProviderStatus, named: string | undefined): Route {
  if (problem) throw notConfigured(problem)
  const model = named || defaultModel
  if (!model) throw notConfigured(`The provider "${provider}" has no default model. Pass --model NAME.`)
  return { provider, model }
}

function notConfigured(message: string): LlmError {
  return new LlmError(oneLine(message), 'LLM_NOT_CONFIGURED')
}
