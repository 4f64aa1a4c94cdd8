import { afterEach, expect, test, vi } from 'vitest'
import { Context } from '../../sdk/index.ts'
import * as retry from './index.ts'

afterEach(() => vi.useRealTimers())

async function mount(config, retryPolicy) {
  const ctx = new Context()
  ctx.provide('llm', { listProviders: () => [{ id: 'p', name: 'p', retryPolicy }] })
  await ctx.plugin(retry, config)
  vi.useFakeTimers()
  const delays = []
  const agent = { session: { append: (_, { delayMs }) => delays.push(delayMs) } }
  const fail = (failure, attempt = 1, signal = new AbortController().signal) =>
    ctx.waterfall('agent/request-error', { agent, provider: 'p', attempt, failure, signal }, () => undefined)
  async function delaysFor(failure) {
    for (let attempt = 1; attempt < 20; attempt++) {
      const [decision] = await Promise.all([fail(failure, attempt), vi.runAllTimersAsync()])
      if (!decision) break
    }
    return delays
  }
  return { fail, delaysFor }
}

test.each([
  [{ code: 'SERVER' }, [500, 1000, 2000, 4000, 8000]],
  [{ code: 'RATE_LIMIT', providerRetryAfterMs: 3000 }, [3000, 3000, 3000, 4000, 8000]],
  [{ code: 'RATE_LIMIT', providerRetryAfterMs: 3_600_000 }, []],
  [{ code: 'UNREACHABLE' }, [500, 1000]],
  [{ code: 'AUTH' }, []],
  [{ code: 'CONTEXT_OVERFLOW' }, []],
])('%j waits %j', async (failure, delays) => {
  expect(await (await mount({ jitterRatio: 0 })).delaysFor(failure)).toEqual(delays)
})

test("the user's settings beat the provider's", async () => {
  const { delaysFor } = await mount({ maxRetries: 2 }, { maxRetries: 9, initialDelayMs: 10, jitterRatio: 0 })
  expect(await delaysFor({ code: 'SERVER' })).toEqual([10, 20])
})

test('cancelling ends the wait without a retry', async () => {
  const stop = new AbortController()
  const waiting = (await mount()).fail({ code: 'SERVER' }, 1, stop.signal)
  stop.abort()
  expect(await waiting).toBeUndefined()
  expect(vi.getTimerCount()).toBe(0)
})

test('a mistyped setting is refused', () => {
  expect(() => retry.apply(new Context(), { maxRetry: 1 })).toThrow('maxRetry is not a valid setting')
})
