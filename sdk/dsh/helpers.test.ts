import { homedir } from 'node:os'
import { expect, onTestFinished, test, vi } from 'vitest'
import { Context } from '../../kernel/index.ts'
import { credentialRef } from './credentials.ts'
import { resolveDshHome } from './home-paths.ts'
import * as llm from './llm.ts'
import { installSettingsSection, settingsNamespace } from './settings.ts'
import { defineDomain, domainTable } from './storage-domain.ts'
import { deadline, idleWatchdog, timeoutOf } from './timeout.ts'

test.each([
  [credentialRef, 'MY_KEY', 'my-key'],
  [settingsNamespace, 'my-plugin', 'My_Plugin'],
  [(name) => defineDomain({ name, version: 0, tables: { rows: domainTable({}) } }).name, 'my_data', '../data'],
])('a name is checked (%#)', (check, good, bad) => {
  expect(check(good)).toBe(good)
  expect(() => check(bad)).toThrow(bad)
})

test('the home is the configured one, then DSH_HOME, then ~/.dsh', () => {
  expect(resolveDshHome('~/x', { DSH_HOME: '/env' })).toBe(`${homedir()}/x`)
  expect(resolveDshHome(undefined, { DSH_HOME: '/env' })).toBe('/env')
  expect(resolveDshHome(undefined, { DSH_HOME: ' ' })).toBe(`${homedir()}/.dsh`)
})

test('a settings section follows the service, falls back to the row, and is quiet while its plugin stops', async () => {
  const ctx = new Context()
  const seen = []
  let [read, notify, stored] = [undefined, undefined, 'stored']
  const register = () => ({ get: () => stored, watch: (listener) => (notify = listener) })
  const provide = () => ctx.plugin((provider) => void provider.provide('settings', { register }))
  const hooks = { setSource: (source) => (read = source), onChange: () => seen.push(read()) }
  const provider = await provide()
  const plugin = await ctx.plugin((own) => installSettingsSection(own, 'probe', {}, 'row', hooks))
  await vi.waitFor(() => expect(seen).toEqual(['stored']))
  stored = 'changed'
  notify()
  await provider.dispose()
  await provide()
  await vi.waitFor(() => expect(seen).toHaveLength(4))
  await plugin.dispose()
  expect(seen).toEqual(['stored', 'changed', 'row', 'changed'])
})

test('a message is a frozen copy with an id', () => {
  const content = [{ type: 'text', text: 'hello' }]
  const message = llm.createUserMessage({ content, source: { kind: 'plugin' } })
  expect(message).toMatchObject({ id: expect.any(String), role: 'user', content })
  expect([Object.isFrozen(message.content[0]), Object.isFrozen(content)]).toEqual([true, false])
})

test('chunks are gathered into blocks, without a tool call that was cut short', () => {
  const assembler = new llm.BlockAssembler()
  for (const text of ['a', 'b']) assembler.push({ type: 'text-delta', index: 0, text })
  assembler.push({ type: 'tool-call-delta', index: 1, id: 'c', name: 'read', argumentsDelta: '{' })
  assembler.push({ type: 'tool-call-delta', index: 1, id: '', argumentsDelta: '}' })
  const text = { type: 'text', text: 'ab' }
  expect(assembler.blocks()).toEqual([text, { type: 'tool-call', id: 'c', name: 'read', arguments: '{}' }])
  assembler.push({ type: 'finish', reason: { kind: 'max-tokens' } })
  expect(assembler.blocks()).toEqual([text])
})

test("an adapter's failures are described and classified", () => {
  const error = new llm.LlmError('refused', 'SERVER', { status: 503, cause: new Error('reset') })
  expect(error.failure).toEqual({ message: 'refused', code: 'SERVER', status: 503 })
  expect(llm.errorChain(error)).toBe('refused: reset')
  const details = ["This model's maximum context length is 8192 tokens", 'Insufficient Balance', 'Rate limit reached']
  expect(details.map(llm.isContextWindowExceededError)).toEqual([true, false, false])
  expect(details.map(llm.isQuotaExceededError)).toEqual([false, true, false])
  expect(llm.resolveRetryPolicy(undefined)).toMatchObject({ mode: 'normal', maxRetries: 5, initialDelayMs: 500 })
})

test('a deadline counts from its start, and an idle watchdog only while it waits', () => {
  vi.useFakeTimers()
  onTestFinished(() => vi.useRealTimers())
  const [limit, watchdog] = [deadline(undefined, 10, 'LATE'), idleWatchdog(undefined, 10, 'IDLE')]
  vi.advanceTimersByTime(10)
  expect([timeoutOf(limit.signal)?.code, watchdog.signal.aborted]).toEqual(['LATE', false])
  void watchdog.next({ next: () => new Promise(() => {}) })
  vi.advanceTimersByTime(10)
  expect(timeoutOf(watchdog.signal, 'IDLE')?.timeoutMs).toBe(10)
})
