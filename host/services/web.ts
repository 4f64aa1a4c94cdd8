// Invariant: a page or a search is had under the grants of whoever wants it. A built-in tool only passes on its
// caller's wish, which is usually the model's, and a provider is asked only for what that caller may reach.
import { MIMEType } from 'node:util'
import { Context, Service } from '../../kernel/index.ts'
import type { Awaitable, Off } from '../../sdk/contracts/define.ts'
import type * as Contract from '../../sdk/contracts/web.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { fixedLimits } from '../../sdk/limits.ts'
import type { Core } from '../core.ts'
import type { FetchResponse } from '../egress/fetch.ts'
import { longestSecret, type Redactor } from '../secrets/index.ts'
import { callerOf, origins, overlaps, scopeOf, type Caller } from './caller.ts'
import { rootOf } from './lineage.ts'
import { Registrations } from './registrations.ts'

const maxPageBytes = fixedLimits.webPageBytes
const accept = 'text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5'
const textual = /^text\/|[/+](json|xml|yaml|toml|javascript)$/

export class Web extends Service {
  private readonly core: Core
  private readonly searchers: Registrations<Contract.WebSearchProvider>
  private readonly fetchers = new Registrations<Contract.WebFetchProvider>()

  constructor(ctx: Context, { core }: { core: Core }) {
    super(ctx, 'web')
    this.core = core
    this.searchers = new Registrations((source) =>
      ctx.emit({ [Context.filter]: (listener: Context) => overlaps(listener, source) }, 'web/change'),
    )
  }

  registerSearchProvider(provider: Contract.WebSearchProvider): Off {
    return this.searchers.add(this.ctx, provider, `search provider ${provider.id}`)
  }

  registerFetchProvider(provider: Contract.WebFetchProvider): Off {
    return this.fetchers.add(this.ctx, provider, `fetch provider ${provider.id}`)
  }

  searchProviders(): string[] {
    return this.searchers.for(scopeOf(this.ctx)).map(({ item }) => item.id)
  }

  async search(request: Contract.WebSearchRequest, signal?: AbortSignal): Promise<Contract.WebSearchResult> {
    const { asker, occasion } = this.origin(signal)
    // The tool's own call has been allowed already.
    if (asker === callerOf(this.ctx)) await asker.obtain({ kind: 'tool', name: 'web_search' }, occasion)
    this.refuseSecrets(request.query)
    const provider = await this.choose(this.searchers)
    if (!provider) {
      throw new HarnessError('No search provider is ready. Check that its key is set.', 'WEB_PROVIDER_UNAVAILABLE')
    }
    const result = await provider.search(request, signal)
    const { maxResults = Infinity } = request
    if (result.sources.length <= maxResults) return result
    return { ...result, sources: result.sources.slice(0, maxResults), truncated: true }
  }

  async fetch({ url }: Contract.WebFetchRequest, signal?: AbortSignal): Promise<Contract.WebFetchResult> {
    const { asker, occasion } = this.origin(signal)
    const { protocol, hostname: host = '', port } = URL.parse(url) ?? {}
    if (protocol !== 'http:' && protocol !== 'https:') {
      throw new HarnessError('The address must be a whole URL that starts with https:// or http://.', 'WEB_INVALID_URL')
    }
    const provider = await this.choose(this.fetchers)
    if (!provider) {
      const response = await this.core.gate.fetch(asker.principal, { url, headers: { accept } }, occasion)
      return readPage(response, this.core.credentials.redactor)
    }
    await asker.obtain({ kind: 'host', host, port: Number(port || (protocol === 'https:' ? 443 : 80)) }, occasion)
    this.refuseSecrets(url)
    return provider.fetch({ url }, signal)
  }

  private origin(signal?: AbortSignal): { asker: Caller; occasion: { sessionId?: string; signal?: AbortSignal } } {
    const caller = callerOf(this.ctx)
    const session = scopeOf(this.ctx)
    const originator = signal && caller.principal.kind === 'builtin' ? origins.get(signal)?.originator : undefined
    return { asker: originator ?? caller, occasion: { sessionId: session && rootOf(session).id, signal } }
  }

  private refuseSecrets(text: string): void {
    const [name] = this.core.credentials.redactor.users.find(text).flat()
    if (name) throw new HarnessError(`The request holds the secret ${name}. Leave it out.`, 'PERMISSION_DENIED')
  }

  private async choose<P extends { available(): Awaitable<boolean> }>(from: Registrations<P>): Promise<P | undefined> {
    for (const { item } of from.for(scopeOf(this.ctx)).reverse()) if (await item.available()) return item
    return undefined
  }
}

async function readPage(
  { url, status, headers, body }: FetchResponse,
  redactor: Redactor,
): Promise<Contract.WebFetchResult> {
  const { essence, params } = mediaType(headers.find(([name]) => name === 'content-type')?.[1])
  const chunks: Buffer[] = []
  let size = 0
  try {
    if (!textual.test(essence)) {
      const message = `${url} is ${essence}, not text (status ${status}). Download it with a command instead.`
      throw new HarnessError(message, 'WEB_UNSUPPORTED_CONTENT_TYPE')
    }
    for await (const chunk of body) {
      chunks.push(chunk)
      if ((size += chunk.length) > maxPageBytes + longestSecret) break
    }
  } finally {
    body.destroy()
  }
  const decoder = decoderFor(params.get('charset'))
  const bytes = Buffer.concat(chunks)
  const kept = decoder.decode(bytes.subarray(0, maxPageBytes), { stream: size > maxPageBytes })
  const content = redactor.startOf(kept + decoder.decode(bytes.subarray(maxPageBytes)), kept.length)
  const kind = essence.includes('html') ? 'html' : 'text'
  return { url, statusCode: status, body: { kind, content }, truncated: size > maxPageBytes }
}

function mediaType(header: string | undefined): MIMEType {
  try {
    return new MIMEType(header ?? '')
  } catch {
    return new MIMEType('text/plain')
  }
}

function decoderFor(charset: string | null): InstanceType<typeof TextDecoder> {
  try {
    return new TextDecoder(charset ?? 'utf-8')
  } catch {
    return new TextDecoder()
  }
}
