import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest'
import { withCaller, withScope } from '../host/services/caller.ts'
import { repliesOf } from '../host/services/llm/replay.ts'
import { llmFacade } from '../isolates/guest/facades/llm.ts'
import * as replay from '../plugins/llm-replay/index.ts'
import { LlmError } from '../sdk/index.ts'
import { collect, key, rebuiltBodies, say, startModels, tools } from './support/models.ts'

const read = { reasoning: 'hm', calls: [{ name: 'read', args: { path: 'é' } }] }
const stop = { type: 'finish', reason: { kind: 'stop' } }
const ask = { provider: 'test', model: 'm', messages: [say('aside')] }
const saying = (text) => ({
  async *stream() {
    yield* [{ type: 'text-delta', index: 0, text }, stop]
  },
})

function thirdParty(ctx, name = 'stranger') {
  const require = (permission) => {
    throw new Error(`${name} lacks ${permission}`)
  }
  return withCaller(ctx, { principal: { kind: 'plugin', name }, may: () => false, require })
}

beforeEach(() => {
  for (const name of ['OPENAI_BASE_URL', 'DEEPSEEK_BASE_URL']) vi.stubEnv(name, '')
})
afterEach(() => vi.unstubAllEnvs())

describe('the request log', () => {
  test.each(['deepseek', 'openai', 'vllm'])('rebuilds every request to %s byte for byte', async (kind) => {
    const message = 'maximum context length is 9000 tokens. However, you requested more (5000 in the messages'
    const script = (_, index) => (index === 1 ? { status: 400, body: { error: { message } } } : read)
    const provider = { kind, maxTokens: 8000, extraBody: { top_p: 0.9 } }
    const { ctx, step, session, requests, savedLog } = await startModels(script, { provider })
    await step()
    await step()
    await step({ system: 'Be long.', tools: [] })
    const copies = structuredClone(session.deriveMessages())
    await collect(ctx.llm.stream({ ...ask, messages: [...copies, say('Sum up.')], sessionId: session.id }))
    session.append('history/replace', { revision: 0, edits: [{ start: 0, end: 3, messages: [say('summary')] }] })
    ctx.on('llm/stream', (request, next) => {
      Object.assign(request, { temperature: 0, messages: [say('rewritten'), ...request.messages.slice(1)] })
      return next()
    })
    await step()

    expect(requests).toHaveLength(6)
    expect(requests[5].raw).toContain('rewritten')
    expect(rebuiltBodies(await savedLog())).toEqual(requests.map(({ raw }) => raw))
    const auxiliary = session.events.find(({ data }) => data.caller).data
    expect(auxiliary.messages).toMatchObject([[0, 7], { role: 'user' }])
  })

  test('holds one header and a few bytes a step, while each request extends the last', async () => {
    const { ctx, step, session, requests } = await startModels(() => read)
    const sent = vi.fn()
    ctx.on('internal/request-sent', sent)
    for (let count = 0; count < 20; count++) {
      await step({ tools: structuredClone(tools) })
      await collect(ctx.llm.stream({ ...ask, sessionId: session.id }))
    }
    expect(session.events.filter(({ type }) => type === 'request/header')).toHaveLength(1)
    const steps = session.events.filter(({ type, data }) => type === 'request/sent' && data.step)
    expect(steps.at(-1).data).toEqual({ turn: 1, step: 20, messages: [[0, 39]] })
    expect(requests[38].raw.startsWith(requests[36].raw.slice(0, -2))).toBe(true)
    expect(sent.mock.calls).toEqual(Array(20).fill([session]))
  })

  test('a request outside any session goes to its own file', async () => {
    const { ctx, home } = await startModels([{ text: 'hi' }])
    expect((await collect(ctx.llm.stream(ask))).kind).toBe('stop')
    expect(readFileSync(join(home, 'requests.jsonl'), 'utf8')).toContain('aside')
  })

  test('a secret reaches neither a request nor the log, even one character at a time', async () => {
    const { ctx, step, session, requests, savedLog } = await startModels(() => ({ text: 'ok' }))
    ctx.llm.registerAdapter(['leaky'], {
      async *stream() {
        for (const text of `a ${key} sk-`) yield { type: 'text-delta', index: 0, text }
        for (const argumentsDelta of `{"k":"${key}"}`) {
          yield { type: 'tool-call-delta', index: 1, id: 'x', name: 'read', argumentsDelta }
        }
        yield stop
      },
    })
    const { chunks, calls } = await step({ provider: 'leaky' })
    expect(chunks.map(({ text }) => text ?? '').join('')).toBe('a [redacted:TEST_API_KEY] sk-')
    expect(chunks.map(({ argumentsDelta }) => argumentsDelta ?? '').join('')).toBe(calls[0].arguments)
    await step({ system: key })
    await collect(ctx.llm.stream({ ...ask, messages: [say(key)], sessionId: session.id }))
    expect(requests).toHaveLength(2)
    for (const text of [...requests.map(({ raw }) => raw), readFileSync(await savedLog(), 'utf8')]) {
      expect(text).toContain('[redacted:TEST_API_KEY]')
      expect(text).not.toContain(key)
    }
  })
})

describe('route', () => {
  const deepseek = { DEEPSEEK_API_KEY: key }
  const openai = { OPENAI_API_KEY: key }
  const local = 'http://127.0.0.1:1/v1'
  async function route(secrets, url, spec, providers = {}) {
    vi.stubEnv('OPENAI_BASE_URL', url)
    const { ctx } = await startModels([], { secrets, config: { providers } })
    thirdParty(ctx).llm.registerAdapter(['eager'], { ...saying('hi'), providerStatus: () => ({ defaultModel: 'x' }) })
    return ctx.llm.route(spec).then(({ provider, model }) => `${provider} ${model}`)
  }

  test.each([
    [deepseek, '', undefined, 'deepseek deepseek-flash'],
    [deepseek, '', 'anything', 'deepseek anything'],
    [openai, '', undefined, 'openai gpt-5.6-sol'],
    [{ ...deepseek, ...openai }, '', 'gpt-7', 'openai gpt-7'],
    [{ ...deepseek, ...openai }, '', 'openai/a/b', 'openai a/b'],
    [{}, local, 'Qwen/Qwen3', 'compatible Qwen/Qwen3'],
    [openai, local, 'openai/gpt-oss-20b', 'compatible openai/gpt-oss-20b'],
    [deepseek, local, 'deepseek-r1:8b', 'compatible deepseek-r1:8b'],
    [{}, '', 'eager', 'eager x'],
  ])('%j with URL "%s" and model %s', async (secrets, url, spec, expected) => {
    expect(await route(secrets, url, spec)).toBe(expected)
  })

  test.each([
    [{}, '', undefined, /Set DEEPSEEK_API_KEY or OPENAI_API_KEY/],
    [{}, local, undefined, /Pass --model/],
    [{}, 'localhost:8000', 'm', /OPENAI_BASE_URL is not an http/],
    [deepseek, 'localhost:8000', 'm', /OPENAI_BASE_URL is not an http/],
    [deepseek, '', 'gpt-7', /Set OPENAI_API_KEY/],
    [openai, '', 'deepseek/x', /Set DEEPSEEK_API_KEY/],
    [{ DEEPSEEK_API_KEY: 'sk-…' }, '', undefined, /DEEPSEEK_API_KEY has characters/],
  ])('%j with URL "%s" and model %s is refused', async (secrets, url, spec, message) => {
    const error = { code: 'LLM_NOT_CONFIGURED', message: expect.stringMatching(message) }
    await expect(route(secrets, url, spec)).rejects.toMatchObject(error)
  })

  test('a configured provider comes first, and Ollama needs its window', async () => {
    const box = { kind: 'ollama', baseURL: local, defaultModel: 'm' }
    expect(await route(deepseek, '', undefined, { box: { ...box, contextWindow: 64_000 } })).toBe('box m')
    await expect(route(deepseek, '', undefined, { box })).rejects.toThrow('providers.box.contextWindow')
  })

  test("a model's own settings override its provider's", async () => {
    const provider = { contextWindow: 10, models: { big: { contextWindow: 20, images: true } } }
    const { ctx } = await startModels([], { provider })
    expect(await ctx.llm.listModels('test')).toMatchObject([{ id: 'big', inputModalities: ['text', 'image'] }])
    expect((await ctx.llm.resolveModel('test', 'big')).context.contextWindow).toBe(20)
    expect((await ctx.llm.resolveModel('test', 'unknown')).context.contextWindow).toBe(10)
  })
})

describe('adapters', () => {
  test("a name cannot be taken twice, nor a built-in's by a third party", async () => {
    const { ctx, session } = await startModels()
    expect(() => withScope(ctx, session).llm.registerAdapter(['test'], saying('x'))).toThrow('already')
    expect(() => thirdParty(ctx).llm.registerAdapter(['replay'], saying('x'))).toThrow('services:reserved')
    ctx.llm.registerAdapter(['replay'], saying('x'))
  })

  test("a session's adapter serves that session alone", async () => {
    const { ctx, session, step } = await startModels()
    withScope(ctx, { id: 'other' }).llm.registerAdapter(['own'], saying('theirs'))
    expect((await step({ provider: 'own' })).failure.code).toBe('NO_ADAPTER')
    withScope(ctx, session).llm.registerAdapter(['own'], saying('ours'))
    expect((await step({ provider: 'own' })).blocks).toEqual([{ type: 'text', text: 'ours' }])
  })

  test('one that throws or is gone is a failure that can be retried', async () => {
    const { ctx, step } = await startModels()
    const off = ctx.llm.registerAdapter(['frail'], {
      async *stream() {
        yield { type: 'tool-call-delta', index: 0, id: '', argumentsDelta: '{' }
        throw new Error('killed')
      },
    })
    expect(await step({ provider: 'frail' })).toMatchObject({ calls: [], failure: { code: 'ADAPTER_LOST' } })
    await off()
    expect((await step({ provider: 'frail' })).failure.code).toBe('ADAPTER_LOST')
  })

  test('an instance of a class works with all its optional methods', async () => {
    class Mine {
      #name = 'Mine'
      providerInfo = (id) => ({ id, name: this.#name })
      providerRetryPolicy = () => ({ maxRetries: 1 })
      async resolveModel(provider, id) {
        return { provider, id, name: this.#name, defaultMaxTokens: 77 }
      }
      async prepareCall() {
        return { stream: (request) => this.stream(request) }
      }
      async *stream({ model, maxTokens }) {
        if (model === 'busy') throw new LlmError('Busy.', 'RATE_LIMIT', { providerRetryAfterMs: 5 })
        yield* saying(`${this.#name} ${maxTokens}`).stream()
      }
    }
    const { ctx, step } = await startModels()
    llmFacade.registerAdapter(ctx.llm, ['old'], new Mine()).replace(['mine'])
    expect(ctx.llm.listProviders().slice(3)).toEqual([{ id: 'mine', name: 'Mine', retryPolicy: { maxRetries: 1 } }])
    expect((await step({ provider: 'mine' })).blocks[0].text).toBe('Mine 77')
    expect((await step({ provider: 'mine', model: 'busy' })).failure.providerRetryAfterMs).toBe(5)
  })
})

test.each([{ requests: 2 }, { tokens: 150 }])('a third party stops at a budget of %j', async (budget) => {
  const { ctx, requests } = await startModels(() => ({ text: 'x'.repeat(100) }), { budget })
  const send = (from) => collect(from.llm.stream(ask))
  for (let count = 0; count < 2; count++) expect((await send(thirdParty(ctx))).kind).toBe('stop')
  expect((await send(thirdParty(ctx))).failure.code).toBe('BUDGET_EXCEEDED')
  expect(requests).toHaveLength(2)
  expect((await send(thirdParty(ctx, 'another'))).kind).toBe('stop')
  expect((await send(ctx)).kind).toBe('stop')
})

test('a session replays as a model', async () => {
  const original = await startModels([read, { text: 'Done.' }])
  const said = [await original.step(), await original.step()]
  const { ctx, step } = await startModels()
  await ctx.plugin(replay, { replies: repliesOf(original.session.events) })
  const route = await ctx.llm.route('replay/recording')
  for (const { blocks, kind } of said) expect(await step(route)).toMatchObject({ blocks, kind })
  expect((await step(route)).failure.code).toBe('REPLAY_EXHAUSTED')
})
