import Schema from '@deepseek-ai/schemastery'

const milliseconds = (usual: number): Schema<number> => Schema.number().min(1).default(usual)

export const RetryPolicySchema = Schema.object({
  mode: Schema.union(['normal', 'always']).default('normal'),
  maxRetries: Schema.natural().default(5),
  retryableCodes: Schema.array(String).default(['EMPTY_RESPONSE', 'RATE_LIMIT', 'SERVER', 'TIMEOUT', 'TRANSPORT']),
  backoff: Schema.object({
    initialDelayMs: milliseconds(500),
    maxDelayMs: milliseconds(10_000),
    jitterRatio: Schema.percent().default(0.1),
  }),
})

/** Fills in the defaults, and flattens `backoff`. */
export function resolveRetryPolicy(config: object | undefined): object {
  const { mode, backoff, ...limits } = RetryPolicySchema(config ?? {})
  return Object.freeze({ mode, ...(mode === 'normal' && limits), ...backoff })
}
