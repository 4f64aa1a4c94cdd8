// Has a cell of its own, so that it outlives an adapter that dies in the middle of a reply.
import type { Context, Failure, LlmRetry, RetryPolicy } from '../../sdk/index.ts'
import { sleep } from '../shared/sleep.ts'

export const inject = ['llm']

const defaults: Required<RetryPolicy> = {
  mode: 'normal',
  maxRetries: 5,
  retryableCodes: ['RATE_LIMIT', 'SERVER', 'TIMEOUT', 'TRANSPORT', 'EMPTY_RESPONSE', 'UNREACHABLE', 'ADAPTER_LOST'],
  initialDelayMs: 500,
  maxDelayMs: 30_000,
  jitterRatio: 0.25,
}

/** Where the user is better served by hearing of it soon: nothing listens there, or each try has taken minutes. */
const fewerRetries: Record<string, number> = { UNREACHABLE: 2, TIMEOUT: 2 }

/** A server that asks for more patience than this has run out of something. */
const maxRetryAfterMs = 300_000

export function apply(ctx: Context, config: RetryPolicy | null = {}): void {
  for (const [name, value] of Object.entries(config ?? {})) {
    const model = defaults[name as keyof RetryPolicy]
    if (typeof value !== typeof model || Array.isArray(value) !== Array.isArray(model) || Number(value) < 0) {
      throw new TypeError(`${name} is not a valid setting. The settings and defaults are ${JSON.stringify(defaults)}.`)
    }
  }

  ctx.on('agent/request-error', async ({ agent, provider, attempt, failure, signal }, next) => {
    const own = ctx.llm.listProviders().find(({ id }) => id === provider)?.retryPolicy
    const delayMs = delayFor(failure, attempt, { ...defaults, ...own, ...config })
    if (delayMs === undefined || signal.aborted) return next()
    agent.session.append('llm/retry', { attempt, delayMs, failure } satisfies LlmRetry)
    await sleep(delayMs, signal)
    return signal.aborted ? undefined : { kind: 'retry' }
  })
}

function delayFor(failure: Failure, attempt: number, policy: Required<RetryPolicy>): number | undefined {
  const { code, providerRetryAfterMs: asked = 0 } = failure
  // The same request would overflow again; only compaction may retry it.
  if (code === 'CONTEXT_OVERFLOW' || asked > maxRetryAfterMs) return undefined
  const retries = Math.min(policy.maxRetries, fewerRetries[code] ?? Infinity)
  if (policy.mode !== 'always' && (attempt > retries || !policy.retryableCodes.includes(code))) return undefined
  const backOff = Math.min(policy.initialDelayMs * 2 ** Math.min(attempt - 1, 30), policy.maxDelayMs)
  return Math.ceil(Math.max(asked, backOff * (1 - policy.jitterRatio * Math.random())))
}
