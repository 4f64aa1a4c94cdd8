import type { Chunk, ModelRequest } from '../contracts/llm.ts'

export { LlmError } from '../errors.ts'
export { HarnessError } from './errors.ts'
export * from './llm-failures.ts'
export * from './llm-messages.ts'
export * from './llm-retry.ts'
export {
  asId as CallId,
  asId as MessageId,
  asId as ProviderRequestId,
  asId as ReasoningEffortId,
  asId as ToolCallId,
} from './values.ts'
export { deepFreeze } from './values.ts'

interface ModelInfo {
  provider: string
  id: string
  name: string
}

export abstract class LlmAdapter {
  abstract stream(request: ModelRequest): AsyncIterable<Chunk>

  providerInfo(provider: string): { id: string; name: string } {
    return { id: provider, name: provider }
  }

  providerRetryPolicy(_provider: string): object | undefined {
    return undefined
  }

  async listModels(_provider: string): Promise<ModelInfo[]> {
    return []
  }

  async resolveModel(provider: string, id: string, _signal?: AbortSignal): Promise<ModelInfo> {
    return { provider, id, name: id }
  }

  async prepareCall(
    provider: string,
    id: string,
    signal?: AbortSignal,
  ): Promise<{ model: ModelInfo; stream: LlmAdapter['stream'] }> {
    return { stream: this.stream.bind(this), model: await this.resolveModel(provider, id, signal) }
  }
}

export function isAgentLoopRequest(request: ModelRequest): boolean {
  return request.isStep === true
}

export function userAgent(identity?: { product: string; version: string }): string {
  return identity ? `${identity.product}/${identity.version}` : 'cordon-harness'
}

export function attributionHeaders(identity?: { product: string; version: string }): Record<string, string> {
  return { 'user-agent': userAgent(identity) }
}

export function assertNever(value: never, where = 'a switch'): never {
  throw new TypeError(`${where} has no case for ${JSON.stringify(value)}`)
}
