import type { Api, Awaitable, Off } from '../../../sdk/contracts/define.ts'
import type { Adapter, Chunk, llm, ModelRequest, ResolvedModel, RetryPolicy } from '../../../sdk/contracts/llm.ts'
import { remembering } from './own-requests.ts'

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

export const llmFacade = {
  stream: (remote: Remote, request: ModelRequest): AsyncIterable<Chunk> => remembering(request, remote.stream(request)),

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

  resolveModelInfo(remote: Remote, provider: string, model: string): Promise<ResolvedModel> {
    return remote.resolveModel(provider, model)
  },

  // These two fill the model pages of DSH's settings, which Cordon does not have. Adapters call them as they load.
  registerConfigurableProviders: (): Off => Object.assign(() => {}, { replace() {} }),
  registerModelDiscovery: (): Off => () => {},
}
