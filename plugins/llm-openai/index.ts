import type { Context, ProviderStatus, ResolvedModel } from '../../sdk/index.ts'
import type { Dialect } from './body.ts'
import { providersOf, settingsOf, type Config, type Provider } from './config.ts'
import { Server } from './exchange.ts'

export { Config } from './config.ts'

export const inject = ['llm', 'credentials']

export function apply(ctx: Context, config: Config): void {
  const providers = new Map(providersOf(config, process.env).map((provider) => [provider.id, provider]))
  const servers = new Map<string, Server>()

  /** The key is read for each request, so that a new one takes effect at once. */
  async function access(provider: Provider): Promise<{ key?: string; problem?: string; isKeyless?: boolean }> {
    const { id, baseURL, urlSetting, apiKeyEnv, keyOptional } = provider
    if (!/^https?:$/.test(URL.parse(baseURL ?? '')?.protocol ?? '')) {
      return { problem: `${urlSetting} is not an http or https URL. Set it to one such as http://localhost:8000/v1.` }
    }
    if (provider.kind === 'ollama' && !provider.contextWindow) {
      return { problem: `Ollama silently drops what does not fit. Set providers.${id}.contextWindow to its num_ctx.` }
    }
    if (!apiKeyEnv) return {}
    let key: string | undefined
    try {
      key = (await ctx.credentials.resolve(apiKeyEnv))?.value.trim()
    } catch (error) {
      return { problem: (error as Error).message }
    }
    if (!key)
      return keyOptional ? {} : { problem: `The provider "${id}" has no key. Set ${apiKeyEnv}.`, isKeyless: true }
    return /^[ -~]+$/.test(key) ? { key } : { problem: `${apiKeyEnv} has characters that no key has. Copy it again.` }
  }

  ctx.llm.registerAdapter([...providers.keys()], {
    async *stream(request) {
      const provider = providers.get(request.provider)!
      const { key, problem } = await access(provider)
      if (problem) {
        yield { type: 'finish', reason: { kind: 'error', failure: { code: 'LLM_NOT_CONFIGURED', message: problem } } }
        return
      }
      const server = servers.get(provider.id) ?? new Server(provider, config)
      servers.set(provider.id, server)
      yield* server.stream(request, key)
    },

    async providerStatus(id): Promise<ProviderStatus> {
      const provider = providers.get(id)!
      const { problem, isKeyless } = await access(provider)
      const unused = isKeyless && !Object.hasOwn(config.providers, id)
      return { problem, unused, defaultModel: provider.defaultModel, modelPrefixes: provider.modelPrefixes }
    },

    listModels(id) {
      const provider = providers.get(id)!
      const names = new Set([provider.defaultModel ?? [], Object.keys(provider.models ?? {})].flat())
      return [...names].map((name) => {
        const { inputModalities } = describe(provider, name)
        return { provider: id, id: name, name, inputModalities }
      })
    },

    resolveModel: (id, model) => describe(providers.get(id)!, model),
  })
}

function describe(provider: Provider, model: string): ResolvedModel {
  const { contextWindow, maxTokens, reasoningEffort, images, extraBody = {} } = settingsOf(provider, model)
  const dialect: Dialect = { ...provider.dialect, api: provider.api ?? 'chat' }
  if (images) dialect.images = true
  if (Object.keys(extraBody).length > 0) dialect.extraBody = extraBody
  return {
    provider: provider.id,
    id: model,
    name: model,
    inputModalities: images ? ['text', 'image'] : ['text'],
    context: contextWindow ? { contextWindow } : undefined,
    defaultMaxTokens: maxTokens,
    reasoning: reasoningEffort ? { efforts: [], defaultEffort: reasoningEffort } : undefined,
    dialect,
  }
}
