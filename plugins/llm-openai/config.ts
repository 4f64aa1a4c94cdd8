import Schema from '@deepseek-ai/schemastery'
import type { Dialect } from './body.ts'

export interface ModelSettings {
  contextWindow?: number
  maxTokens?: number
  reasoningEffort?: string
  images?: boolean
  /** More top-level fields for every request. */
  extraBody?: Record<string, unknown>
}

export interface ProviderSettings extends ModelSettings {
  kind?: Kind
  api?: Dialect['api']
  baseURL?: string
  /** The name of the credential that holds the key. */
  apiKeyEnv?: string
  defaultModel?: string
  models?: Record<string, ModelSettings>
}

export interface Config {
  providers: Record<string, ProviderSettings>
  idleTimeoutMs: number
  requestTimeoutMs: number
}

const kindNames = ['deepseek', 'openai', 'compatible', 'gateway', 'vllm', 'ollama', 'llama.cpp'] as const
type Kind = (typeof kindNames)[number]

const modelSettings = {
  contextWindow: Schema.natural().min(1),
  maxTokens: Schema.natural().min(1),
  reasoningEffort: Schema.string(),
  images: Schema.boolean(),
  extraBody: Schema.dict(Schema.any()),
}

const milliseconds = Schema.natural()
  .min(1)
  .max(2 ** 31 - 1)

export const Config = Schema.object({
  providers: Schema.dict(
    Schema.object({
      ...modelSettings,
      kind: Schema.union(kindNames),
      api: Schema.union(['chat', 'responses']),
      baseURL: Schema.string(),
      apiKeyEnv: Schema.string().pattern(/^[A-Za-z_]\w*$/),
      defaultModel: Schema.string(),
      models: Schema.dict(Schema.object(modelSettings)),
    }),
  ),
  idleTimeoutMs: milliseconds.default(300_000),
  requestTimeoutMs: milliseconds.default(3_600_000),
})

export interface Provider extends ProviderSettings {
  id: string
  /** Where the user would change `baseURL`, for messages. */
  urlSetting: string
  keyOptional?: boolean
  modelPrefixes?: string[]
  dialect?: Partial<Dialect>
}

const kinds: Record<Kind, Partial<Provider>> = {
  deepseek: {
    baseURL: 'https://api.deepseek.com',
    defaultModel: 'deepseek-flash',
    modelPrefixes: ['deepseek-'],
    contextWindow: 1_000_000,
    maxTokens: 256_000,
    dialect: { reasoningField: 'reasoning_content', thinkingSwitch: true },
  },
  openai: {
    api: 'responses',
    baseURL: 'https://api.openai.com/v1',
    defaultModel: 'gpt-5.6-sol',
    modelPrefixes: ['gpt-', 'o1', 'o3', 'o4'],
    images: true,
    dialect: { capField: 'max_completion_tokens' },
  },
  compatible: {},
  gateway: {},
  vllm: {},
  ollama: { baseURL: 'http://localhost:11434/v1' },
  'llama.cpp': {},
}

/** In the order in which they are tried for a model that is given without its provider. */
export function providersOf(config: Config, env: NodeJS.ProcessEnv): Provider[] {
  const deepseekUrl = env.DEEPSEEK_BASE_URL?.trim() || undefined
  const openaiUrl = env.OPENAI_BASE_URL?.trim() || undefined
  // OPENAI_API_KEY goes with OPENAI_BASE_URL: a key that is meant for another server is never sent to OpenAI.
  const isElsewhere = openaiUrl !== undefined && !URL.parse(openaiUrl)?.hostname.match(/(^|\.)api\.openai\.com$/)
  const openai = { apiKeyEnv: 'OPENAI_API_KEY', baseURL: openaiUrl, urlSetting: 'OPENAI_BASE_URL' }
  const builtIn: Record<string, Partial<Provider>> = {
    ...(isElsewhere && { compatible: { ...openai, keyOptional: true } }),
    deepseek: {
      kind: 'deepseek',
      apiKeyEnv: 'DEEPSEEK_API_KEY',
      baseURL: deepseekUrl,
      urlSetting: 'DEEPSEEK_BASE_URL',
    },
    ...(!isElsewhere && { openai: { ...openai, kind: 'openai' } }),
  }

  return [...new Set([...Object.keys(config.providers), ...Object.keys(builtIn)])].map((id) => {
    const own = given(config.providers[id])
    const { urlSetting, ...settings } = { ...given(builtIn[id]), ...own }
    const listed = Object.keys(own.models ?? {})
    const provider = { ...kinds[settings.kind ?? 'compatible'], ...settings, id }
    if (listed.length > 0 && !builtIn[id]) provider.modelPrefixes = listed
    else if (provider.modelPrefixes) provider.modelPrefixes = [...provider.modelPrefixes, ...listed]
    return { ...provider, urlSetting: (!own.baseURL && urlSetting) || `providers.${id}.baseURL` }
  })
}

export function settingsOf(provider: Provider, model: string): ModelSettings {
  const own = given(provider.models?.[model])
  return { ...provider, ...own, extraBody: { ...provider.extraBody, ...own.extraBody } }
}

function given<T extends object>(fields: T | undefined): Partial<T> {
  return Object.fromEntries(Object.entries(fields ?? {}).filter(([, value]) => value != null)) as Partial<T>
}
