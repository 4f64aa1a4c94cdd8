// Turns what went wrong into a code that decides about retries, and one line with the cause and the fix.
import type { Failure } from '../../sdk/index.ts'
import type { Provider } from './config.ts'

const overflow =
  /maximum context length|context_length_exceeded|exceeds? the (available )?context|exceed_context_size|context size has been exceeded|longer than the (context length|maximum model length)|prompt is too long|'max_(completion_)?tokens' is too large/i

export interface Answer {
  status?: number
  headers?: Headers
  /** The server's error: an object, or text. */
  body: unknown
}

export function serverFailure(provider: Provider, key: string | undefined, { status, headers, body }: Answer): Failure {
  const error = (typeof body === 'object' && body !== null ? body : { message: body }) as Record<string, unknown>
  const whole = typeof error.message === 'string' ? error.message : JSON.stringify(body ?? '')
  // Before the text is cut, since half a key would no longer be recognised.
  const said = (key && key.length >= 8 ? whole.replaceAll(key, '[the key]') : whole).slice(0, 2000)
  const facts = `${String(error.code)} ${String(error.type)} ${said}`
  // An error inside a stream has no status of its own, but often gives one as its code.
  status ??= /^[45]\d\d$/.test(String(error.code)) ? Number(error.code) : undefined

  const [code, cause, remedy] = diagnose(provider, key, status, facts, headers?.get('x-should-retry'))
  const detail = [status, said.replace(/\s+/g, ' ').trim().slice(0, 400)].filter(Boolean).join(': ')
  return {
    code,
    message: `${provider.id} ${cause} (${detail}). ${remedy}`.trim(),
    status,
    providerRetryAfterMs: headers && retryAfter(headers),
    requestId: headers?.get('x-request-id') ?? headers?.get('x-deepseek-request-id') ?? undefined,
    ...(code === 'CONTEXT_OVERFLOW' && sizesIn(said, error)),
  }
}

function diagnose(
  { id, apiKeyEnv, urlSetting }: Provider,
  key: string | undefined,
  status: number | undefined,
  facts: string,
  shouldRetry: string | null | undefined,
): [code: string, cause: string, remedy: string] {
  if (status !== 429 && overflow.test(facts)) {
    return [
      'CONTEXT_OVERFLOW',
      'cannot fit the conversation in its context window',
      'Compact it or start a new session.',
    ]
  }
  if (status === 401 || status === 403 || /invalid_api_key|authentication_error/.test(facts)) {
    if (key) return ['AUTH', 'refused the key', `Check ${apiKeyEnv}.`]
    return ['AUTH', 'wants a key', `Set ${apiKeyEnv ?? `providers.${id}.apiKeyEnv`}.`]
  }
  if (status === 402 || /insufficient[_ ](quota|balance)/i.test(facts)) {
    return ['QUOTA', 'says that the account has no credit left', 'Add credit or use another provider.']
  }
  if (/content_filter/.test(facts)) return ['CONTENT_FILTER', 'filtered the reply', 'Reword the task.']
  if (status !== undefined && status < 400)
    return ['INVALID_REQUEST', 'did not answer with a stream', `Check ${urlSetting}.`]
  if (status === 404) return ['INVALID_REQUEST', 'has no such model or path', `Check --model and ${urlSetting}.`]

  const isPassing = status === undefined ? !/invalid_/.test(facts) : status >= 500 || [408, 409, 429].includes(status)
  if (shouldRetry === 'false' || (!isPassing && shouldRetry !== 'true')) {
    return ['INVALID_REQUEST', 'refused the request', "Check the model's name and settings."]
  }
  if (status === 429 || /rate_limit/.test(facts)) return ['RATE_LIMIT', 'is limiting requests', 'Try again later.']
  return ['SERVER', 'failed', 'Try again later.']
}

function sizesIn(text: string, error: Record<string, unknown>): Pick<Failure, 'contextWindow' | 'promptTokens'> {
  const size = (given: unknown, pattern: RegExp): number | undefined => {
    const value = Number(given ?? pattern.exec(text)?.slice(1).find(Boolean))
    return Number.isSafeInteger(value) && value > 0 ? value : undefined
  }
  return {
    contextWindow: size(error.n_ctx, /maximum (?:context|model) length (?:is|of) (\d+)|context size \((\d+)/),
    promptTokens: size(
      error.n_prompt_tokens,
      /(\d+) (?:in the messages|input tokens)|(?:resulted in|request \()\s?(\d+)/,
    ),
  }
}

function retryAfter(headers: Headers): number | undefined {
  const text = headers.get('retry-after') ?? ''
  const readings = [
    parseFloat(headers.get('retry-after-ms') ?? ''),
    Number(text || NaN) * 1000,
    Date.parse(text) - Date.now(),
  ]
  const delay = readings.find(Number.isFinite)
  return delay === undefined ? undefined : Math.max(0, delay)
}

export function transportFailure({ id, baseURL, urlSetting }: Provider, error: unknown): Failure {
  let root = error as NodeJS.ErrnoException
  while (root.cause instanceof Error) root = root.cause
  const reason = typeof root.code === 'string' ? root.code : root.message
  // The origin only: the rest of a URL may hold a token.
  const where = `${id} at ${URL.parse(baseURL ?? '')?.origin}`
  if (/CERT|SSL|TLS|SIGNATURE/.test(reason)) {
    const remedy = `Check ${urlSetting}; for a private authority, set NODE_EXTRA_CA_CERTS.`
    return { code: 'TLS', message: `Cannot make a secure connection to ${where} (${reason}). ${remedy}` }
  }
  if (/ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UNREACH|CONNECT_TIMEOUT|PROXY|bad port/.test(reason)) {
    const remedy = `Check ${urlSetting}, your network, and that the server is running.`
    return { code: 'UNREACHABLE', message: `Cannot reach ${where} (${reason}). ${remedy}` }
  }
  return { code: 'TRANSPORT', message: `The connection to ${where} broke (${reason}). Try again.` }
}
