import { once } from 'node:events'
import { createServer } from 'node:http'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { delta } from './support/model-server.ts'
import { key, say, startModels } from './support/models.ts'

const done = 'data: [DONE]\n\n'
const call = (fields, name, json) => delta({ tool_calls: [{ ...fields, function: { name, arguments: json } }] })
const a = '{"path":"a"}'
const b = '{"path":"b"}'
const read = { calls: [{ name: 'read' }] }

describe('tool calls', () => {
  test.each(
    Object.entries({
      'null and empty ids and names in later deltas': [
        call({ index: 0, id: 'x' }, 'read', '{"path"'),
        call({ index: 0, id: null }, null, ':"a"'),
        call({ index: 0, id: '' }, '', '}'),
        call({ index: 1, id: 'y' }, 'read', b),
      ],
      'no index': [call({ id: 'x' }, 'read', ''), call({}, null, a), call({ id: 'y' }, 'read', ''), call({}, null, b)],
      'every index 0': [call({ index: 0, id: 'x' }, 'read', a), call({ index: 0, id: 'y' }, 'read', b)],
      'indexes from 1': [call({ index: 1, id: 'x' }, 'read', a), call({ index: 2, id: 'y' }, 'read', b)],
      'no ids': [call({ index: 0 }, 'read', a), call({ index: 1 }, 'read', b)],
      'no ids and no index': [call({}, 'read', a), call({}, 'read', b)],
      'no ids and every index 0': [call({ index: 0 }, 'read', a), call({ index: 0 }, 'read', b)],
      'one id for both': [call({ index: 0, id: 'x' }, 'read', a), call({ index: 1, id: 'x' }, 'read', b)],
      'id and name repeated in every delta': [
        call({ index: 0, id: 'x' }, 'read', '{"path"'),
        call({ index: 0, id: 'x' }, 'read', ':"a"}'),
        call({ index: 0, id: 'x' }, 'read', ''),
        call({ index: 1, id: 'y' }, 'read', b),
      ],
      'interleaved calls': [
        call({ index: 0, id: 'x' }, 'read', '{"path"'),
        call({ index: 1, id: 'y' }, 'read', '{"path"'),
        call({ index: 0 }, null, ':"a"}'),
        call({ index: 1 }, null, ':"b"}'),
      ],
      'arguments as objects, and an empty entry': [
        call({ index: 0, id: 'x' }, 'read', { path: 'a' }),
        call({ index: 1, id: 'y' }, 'read', { path: 'b' }),
        call({ index: 2, id: '' }, '', ''),
      ],
    }),
  )('%s, finishing with stop', async (_, events) => {
    const { step, requests } = await startModels([{ events: [...events, delta({}, 'stop'), done] }, { text: 'ok' }])
    const { calls, kind } = await step()
    expect(kind).toBe('tool-calls')
    expect(calls).toMatchObject([a, b].map((json) => ({ name: 'read', arguments: json })))
    expect((await step()).kind).toBe('stop')
    expect(requests[1].rejected).toBeUndefined()
  })

  test('an id that the session has used is replaced', async () => {
    const { step } = await startModels(() => ({ calls: [{ name: 'read', id: 'call_0' }] }))
    expect((await step()).calls[0].id).toBe('call_0')
    expect((await step()).calls[0].id).toMatch(/^call_\w{24}$/)
  })

  test('a call that the output cap cut off is never completed', async () => {
    const events = [delta({ content: 'So' }), call({ index: 0, id: 'x' }, 'read', '{"pa'), delta({}, 'length'), done]
    const { step } = await startModels([{ events }])
    expect(await step()).toMatchObject({ kind: 'max-tokens', blocks: [{ type: 'text', text: 'So' }] })
  })

  test('arguments that are not JSON reach the tool as they are, and go back as an object', async () => {
    const { step, requests } = await startModels([{ calls: [{ name: 'read', rawArguments: '{oops' }] }, { text: 'ok' }])
    expect((await step()).calls[0].arguments).toBe('{oops')
    await step()
    const sent = requests[1].body.messages[2].tool_calls[0].function.arguments
    expect(JSON.parse(sent)).toEqual({ invalid_arguments: '{oops' })
  })
})

describe('streams', () => {
  test('chunks without choices or delta, comments and CRLF are accepted, and usage is counted', async () => {
    const usage = { prompt_tokens: 100, completion_tokens: 7, prompt_cache_hit_tokens: 60 }
    const events = [
      ': keep-alive\r\n\r\n',
      { choices: [] },
      { choices: [{ index: 0 }], usage: null },
      delta({ content: null, reasoning_content: '', tool_calls: null }),
      `data: ${JSON.stringify(delta({ content: 'hé' }))}\r\n\r\n`,
      delta({ content: 'llo' }, 'stop'),
      { choices: null, usage },
    ]
    const reply = await (await startModels([{ events }])).step()
    expect(reply).toMatchObject({ kind: 'stop', blocks: [{ text: 'héllo' }] })
    expect(reply.usage).toEqual({ inputTokens: 40, outputTokens: 7, cacheReadTokens: 60 })
  })

  test('missing usage is not zero', async () => {
    const { step } = await startModels([{ events: [delta({ content: 'hi' }, 'stop'), done] }])
    expect(await step()).toMatchObject({ kind: 'stop', usage: undefined })
  })

  test('deltas that arrive together are joined', async () => {
    const { chunks, blocks } = await (await startModels([{ text: Array(5000).fill('x') }])).step()
    expect(blocks[0].text).toHaveLength(5000)
    expect(chunks.length).toBeLessThan(500)
  })

  test.each([
    ['TRANSPORT', { text: 'par', cut: true }],
    ['TRANSPORT', { events: [delta({ content: 'par' })] }],
    ['EMPTY_RESPONSE', {}],
    ['SERVER', { events: [delta({ content: 'par' }), { error: { message: 'boom', code: null } }] }],
    ['SERVER', { events: [delta({}, 'insufficient_system_resource')] }],
    ['SERVER', { events: ['data: {nope\n\n'] }],
    ['SERVER', { status: 502, body: '<html>\nBad gateway</html>' }],
    ['RATE_LIMIT', { events: [{ error: { message: 'slow down', code: 429 } }] }],
    ['CONTENT_FILTER', { events: [delta({}, 'content_filter')] }],
    ['QUOTA', { status: 402 }],
    ['QUOTA', { status: 429, body: { error: { code: 'insufficient_quota', message: 'no' } } }],
    ['INVALID_REQUEST', { status: 500, headers: { 'x-should-retry': 'false' } }],
    ['INVALID_REQUEST', { status: 200, body: '<html>', headers: { 'content-type': 'text/html' } }],
    ['INVALID_REQUEST', { status: 307, headers: { location: '/v1/chat/completions' } }],
  ])('%s for %j', async (code, reply) => {
    const { step, requests } = await startModels([reply])
    const { chunks, failure } = await step()
    expect(failure.code).toBe(code)
    expect(failure.message).not.toContain('\n')
    expect(chunks.filter(({ type }) => type === 'finish')).toHaveLength(1)
    expect(requests).toHaveLength(1)
  })

  test('an idle stream times out', async () => {
    const { step } = await startModels([{ text: 'par', hang: true }], { config: { idleTimeoutMs: 100 } })
    expect((await step()).failure).toMatchObject({ code: 'TIMEOUT', message: expect.stringContaining('idleTimeoutMs') })
  })

  test('cancelling keeps the text so far and drops the calls', async () => {
    const { ctx, step } = await startModels([{ text: 'par', calls: [{ name: 'read' }], hang: true }])
    const stop = new AbortController()
    ctx.on('session/event', (_, { data }) => void (data.chunk?.type === 'tool-call-delta' && stop.abort()))
    expect(await step({ signal: stop.signal })).toMatchObject({ kind: 'aborted', blocks: [{ text: 'par' }] })
  })

  test('Retry-After is read in each of its forms', async () => {
    const date = new Date(Date.now() + 3_600_000).toUTCString()
    const headers = [{ 'retry-after': '7' }, { 'retry-after': '7', 'retry-after-ms': '250' }, { 'retry-after': date }]
    const { step } = await startModels(headers.map((each) => ({ status: 429, headers: each })))
    expect((await step()).failure).toMatchObject({ code: 'RATE_LIMIT', status: 429, providerRetryAfterMs: 7000 })
    expect((await step()).failure.providerRetryAfterMs).toBe(250)
    expect((await step()).failure.providerRetryAfterMs).toBeGreaterThan(3_000_000)
  })
})

describe('connections', () => {
  test('a wrong key is named but not shown', async () => {
    const { step } = await startModels([{ status: 401, body: { error: { message: `Bad key ${key}` } } }])
    const message = 'test refused the key (401: Bad key [the key]). Check TEST_API_KEY.'
    expect((await step()).failure).toMatchObject({ code: 'AUTH', message })
  })

  test('a dead endpoint is named with its setting', async () => {
    const { step, server } = await startModels()
    await server.close()
    const { failure } = await step()
    expect(failure.code).toBe('UNREACHABLE')
    expect(failure.message).toMatch(
      /Cannot reach test at http:\/\/127.0.0.1:\d+ \(ECONNREFUSED\).*providers.test.baseURL/,
    )
  })

  test('no header describes the user or the machine, and a server without a key gets none', async () => {
    const { step, requests } = await startModels([{ text: 'hi' }], { provider: { apiKeyEnv: undefined } })
    await step()
    const names = ['accept', 'connection', 'content-length', 'content-type', 'host', 'user-agent']
    expect(Object.keys(requests[0].headers).sort()).toEqual(names)
    expect(requests[0].headers['user-agent']).toBe('cordon')
    expect(Object.keys(requests[0].body)).toEqual(['model', 'stream', 'stream_options', 'tools', 'messages'])
  })

  test('steps share one connection', async () => {
    const { step, requests } = await startModels(() => read)
    for (let count = 0; count < 3; count++) await step().then(() => new Promise((resolve) => setTimeout(resolve, 20)))
    expect(new Set(requests.map(({ clientPort }) => clientPort)).size).toBeLessThan(3)
  })

  test('HTTPS_PROXY is asked for a tunnel', async () => {
    const targets = []
    const proxy = createServer().on('connect', ({ url }, socket) => {
      targets.push(url)
      socket.end('HTTP/1.1 403 Forbidden\r\n\r\n')
    })
    await once(proxy.listen(0, '127.0.0.1'), 'listening')
    for (const name of ['HTTPS_PROXY', 'https_proxy']) vi.stubEnv(name, `http://127.0.0.1:${proxy.address().port}`)
    for (const name of ['NO_PROXY', 'no_proxy']) vi.stubEnv(name, '')
    onTestFinished(() => void (vi.unstubAllEnvs(), proxy.close()))
    const { step } = await startModels([], { provider: { baseURL: 'https://model.invalid/v1' } })
    expect((await step()).failure.code).toBe('UNREACHABLE')
    expect(targets).toEqual(['model.invalid:443'])
  })
})

describe('reasoning', () => {
  test('DeepSeek gets all of it back, and an empty field where there was none', async () => {
    const script = [{ reasoning: 'first', ...read }, read, { reasoning: 'alone' }, { text: 'ok' }]
    const { step, requests, session } = await startModels(script, { provider: { kind: 'deepseek' } })
    for (let count = 0; count < 3; count++) await step()
    session.append('user/message', say('more'))
    await step({ reasoningEffort: 'none' })
    const said = requests[3].body.messages.filter(({ role }) => role === 'assistant')
    expect(said).toMatchObject(['first', '', 'alone'].map((text) => ({ content: '', reasoning_content: text })))
    expect(requests[3].body.thinking).toEqual({ type: 'disabled' })
    expect(requests[3].headers.authorization).toBe(`Bearer ${key}`)
  })

  test('another server gets it back once, under the name that it used', async () => {
    const events = [delta({ reasoning: 'hm' }), call({ index: 0, id: 'x' }, 'read', a), delta({}, 'stop'), done]
    const both = [delta({ reasoning: 'so', reasoning_content: 'so' }, 'stop'), done]
    const { step, requests } = await startModels([{ events }, { events: both }], { provider: { kind: 'vllm' } })
    await step()
    expect((await step()).blocks).toEqual([{ type: 'reasoning', text: 'so' }])
    expect(requests[1].body.messages[2].reasoning).toBe('hm')
    expect(requests[1].body.messages[2]).not.toHaveProperty('reasoning_content')
  })

  test('the Responses API gets it back encrypted, for the same model only', async () => {
    const first = { reasoning: 'plan', text: 'Reading.', ...read, usage: { input: 9, output: 2, cached: 4 } }
    const { step, requests } = await startModels([first, read, { text: 'ok' }], { provider: { kind: 'openai' } })
    const reply = await step({ maxTokens: 50 })
    expect(reply.blocks.map(({ type }) => type)).toEqual(['reasoning', 'text', 'tool-call'])
    expect(reply.usage).toEqual({ inputTokens: 5, outputTokens: 2, cacheReadTokens: 4 })
    await step()
    await step({ model: 'other' })
    expect(requests[0].path).toBe('/v1/responses')
    expect(requests[0].body).toMatchObject({ store: false, instructions: 'Be brief.', max_output_tokens: 50 })
    expect(requests[1].body.input).toMatchObject([
      { role: 'user', content: 'hello' },
      { type: 'reasoning', encrypted_content: 'sealed:plan' },
      { role: 'assistant', content: 'Reading.' },
      { type: 'function_call', call_id: 'call_0_0' },
      { type: 'function_call_output', call_id: 'call_0_0', output: 'ok' },
    ])
    expect(requests[2].raw).not.toContain('sealed')
  })

  test('a Responses stream can fail or reach its cap', async () => {
    const failed = { type: 'response.failed', response: { error: { code: 'context_length_exceeded', message: 'big' } } }
    const capped = { type: 'response.incomplete', response: { incomplete_details: { reason: 'max_output_tokens' } } }
    const { step } = await startModels([{ events: [failed] }, { events: [capped] }], { provider: { kind: 'openai' } })
    expect((await step()).failure.code).toBe('CONTEXT_OVERFLOW')
    expect((await step()).kind).toBe('max-tokens')
  })
})

test.each([
  [{ images: true }, true],
  [{ kind: 'openai' }, true],
  [{}, false],
])("a tool's images with %j", async (provider, arrives) => {
  const { step, requests } = await startModels([{ calls: [...read.calls, ...read.calls] }, { text: 'ok' }], {
    provider,
  })
  await step({}, [{ type: 'image', attachment: { mediaType: 'image/png', data: 'AAAA' } }])
  expect((await step()).kind).toBe('stop')
  expect(requests[1].raw.split('data:image/png;base64,AAAA').length - 1).toBe(arrives ? 2 : 0)
  expect(requests[1].raw.includes('An image is left out')).toBe(!arrives)
})

describe('overflow', () => {
  const refusal = (message, more = {}) => ({ status: 400, body: { error: { message, ...more } } })
  const older = (prompt, cap) =>
    refusal(
      `This model's maximum context length is 32000 tokens. However, you requested ${prompt + cap} tokens (${prompt} in the messages, ${cap} in the completion).`,
    )

  test.each([
    [older(40_000, 8000), { contextWindow: 32_000, promptTokens: 40_000 }],
    [refusal('Your input exceeds the context window of this model.'), {}],
    [refusal('Too long.', { code: 'context_length_exceeded' }), {}],
    [
      refusal('try increasing it', { type: 'exceed_context_size_error', n_prompt_tokens: 9000, n_ctx: 8192 }),
      { contextWindow: 8192, promptTokens: 9000 },
    ],
    [
      refusal('request (9000 tokens) exceeds the available context size (8192 tokens)'),
      { contextWindow: 8192, promptTokens: 9000 },
    ],
    [{ events: [{ error: { code: 500, message: 'Context size has been exceeded.' } }] }, {}],
    [{ status: 400, body: { error: 'the prompt is longer than the context length' } }, {}],
    [{ status: 400, body: { object: 'error', message: 'the input length exceeds the context length' } }, {}],
  ])('%j is recognised and not sent again', async (reply, sizes) => {
    const { step, requests } = await startModels([reply], { provider: { maxTokens: 8000 } })
    expect((await step()).failure).toMatchObject({ code: 'CONTEXT_OVERFLOW', ...sizes })
    expect(requests).toHaveLength(1)
  })

  const newer = (_, cap) =>
    refusal(
      `This model's maximum context length is 32000 tokens. However, you requested ${cap} output tokens and your prompt contains at least ${32_001 - cap} input tokens`,
    )

  test.each([older, newer])('the output cap is lowered when the prompt fits (%#)', async (refuse) => {
    const script = ({ body }) => (body.max_tokens > 3000 ? refuse(29_000, body.max_tokens) : { text: 'ok' })
    const { step, requests } = await startModels(script, { provider: { maxTokens: 16_000 } })
    expect((await step()).kind).toBe('stop')
    expect(requests.length).toBeLessThanOrEqual(4)
    expect(new Set(requests.map(({ raw }) => raw)).size).toBe(requests.length)
  })
})
