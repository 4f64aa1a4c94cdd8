import type { Context } from '../../../kernel/index.ts'
import type { Api, Awaitable, Off } from '../../../sdk/contracts/define.ts'
import type {
  Adapter,
  Chunk,
  llm,
  ModelRequest,
  ResolvedModel,
  RetryPolicy,
  Route,
} from '../../../sdk/contracts/llm.ts'
import { failing } from '../unsupported.ts'
import { whole } from './messages.ts'
import { remembering } from './own-requests.ts'
import { perMount } from './per-mount.ts'

type Remote = Api<typeof llm>

/** An adapter as plugins write it, often an instance of a class. */
interface PluginAdapter extends Adapter {
  providerInfo?(provider: string): { name: string }
  providerRetryPolicy?(provider: string): RetryPolicy | undefined
  prepareCall?(provider: string, model: string, signal?: AbortSignal): Awaitable<Pick<Adapter, 'stream'>>
}

function toWire(names: string[], adapter: PluginAdapter): Adapter {
  return {
    async *stream(request: ModelRequest): AsyncGenerator<Chunk> {
      try {
        const call = (await adapter.prepareCall?.(request.provider, request.model, request.signal)) ?? adapter
        yield* call.stream(request)
      } catch (error) {
        // An `LlmError` knows more, such as how long to wait, than an error carries out of a cell.
        const { failure } = Object(error)
        if (!failure) throw error
        yield { type: 'finish', reason: { kind: 'error', failure } }
      }
    },
    listModels: adapter.listModels?.bind(adapter),
    resolveModel: adapter.resolveModel?.bind(adapter),
    providerStatus: adapter.providerStatus?.bind(adapter),
    providers: names.map((id) => ({
      id,
      name: adapter.providerInfo?.(id).name ?? id,
      retryPolicy: adapter.providerRetryPolicy?.(id),
    })),
  }
}

/** Cordon's name for a provider that a plugin knows by DSH's. */
export function providerNamed(name: string): string {
  return name === 'deepseek-official' ? 'deepseek' : name
}

export function asSent(request: ModelRequest): ModelRequest {
  return { ...request, provider: providerNamed(request.provider), messages: request.messages?.map(whole) }
}

function stream(remote: Remote, request: ModelRequest): AsyncIterable<Chunk> {
  const sent = asSent(request)
  return remembering(request, sent, remote.stream(sent))
}

function resolveModelInfo(remote: Remote, provider: string, model: string): Promise<ResolvedModel> {
  return remote.resolveModel(providerNamed(provider), model)
}

function providerRetryPolicy(remote: Remote, provider: string): RetryPolicy | undefined {
  return remote.listProviders().find(({ id }) => id === providerNamed(provider))?.retryPolicy
}

async function prepareCall(remote: Remote, route: Route): Promise<{ config: Route } & Record<string, unknown>> {
  const { context, inputModalities, defaultMaxTokens, reasoning } = await resolveModelInfo(
    remote,
    route.provider,
    route.model,
  )
  const offered = Object.entries({ maxTokens: defaultMaxTokens, reasoningEffort: reasoning?.defaultEffort })
  const defaults = offered.filter(([key, value]) => value !== undefined && route[key as keyof Route] === undefined)
  return {
    config: { ...route, ...Object.fromEntries(defaults) },
    adapterDefaults: Object.fromEntries(defaults.map(([key]) => [key, true])),
    ...{ context, inputModalities, retryPolicy: providerRetryPolicy(remote, route.provider) },
    stream: (request: ModelRequest) => stream(remote, request),
  }
}

const directoriesOf = perMount(() => new Set<{ entries: readonly object[] }>())

export const llmFacade = {
  ...failing('llm', 'discoverModels'),
  ...{ stream, resolveModelInfo, prepareCall },
  resolveCallConfig: async (remote: Remote, route: Route): Promise<Route> => (await prepareCall(remote, route)).config,
  listModels: (remote: Remote, provider: string): Promise<unknown> => remote.listModels(providerNamed(provider)),
  providerRetryPolicy,

  registerAdapter(remote: Remote, names: string[], adapter: PluginAdapter): Off & { replace(names: string[]): void } {
    const register = (list: string[]): Off => remote.registerAdapter(list, toWire(list, adapter))
    let off = register(names)
    return Object.assign(() => off(), {
      replace(next: string[]) {
        off()
        try {
          off = register(next)
          names = next
        } catch (error) {
          off = register(names)
          throw error
        }
      },
    })
  },

  // These fill the model pages of DSH's settings, which Cordon does not have. A plugin finds only its own entries.
  registerConfigurableProviders(this: { ctx: Context }, _remote: Remote, entries: readonly object[]): Off {
    const directories = directoriesOf(this.ctx)
    const directory = { entries }
    const off = this.ctx.effect(() => (directories.add(directory), () => void directories.delete(directory)))
    return Object.assign(() => void off(), { replace: (next: readonly object[]) => void (directory.entries = next) })
  },
  listConfigurableProviders(this: { ctx: Context }): object[] {
    return [...directoriesOf(this.ctx)].flatMap(({ entries }) => entries)
  },
  registerModelDiscovery: (): Off => () => {},
}
