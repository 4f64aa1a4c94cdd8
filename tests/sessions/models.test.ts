import { cpSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { bash, Project } from '../support/cli.ts'
import { delta, startModel } from '../support/model-server.ts'
import { complaint, configure, dataOf, expectRebuilt, logOf } from './support.ts'

const pixel = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=='

test('a named provider serves its session until another is chosen, and no other takes its place unasked', async () => {
  const project = new Project({}, { BOX_API_KEY: 'box-key-0123456789' })
  const hosted = await project.model(() => ({ text: 'hosted' }))
  const box = await startModel(() => ({ text: 'box' }))
  onTestFinished(() => box.close())
  const providers = { box: { kind: 'vllm', baseURL: box.url, apiKeyEnv: 'BOX_API_KEY' } }
  const patch = configure(project, 'llm-openai', { providers })
  const run = (...args) => project.cordon(['run', ...args, 'hi'], { env: args[0] === '--continue' ? gateway : {} })
  const gateway = { OPENAI_BASE_URL: hosted.url }

  const mistyped = await run('--model', 'bxo/Qwen/Qwen3')
  expect([mistyped.code, complaint(mistyped.stderr)]).toEqual([2, expect.stringContaining('no model provider "bxo"')])
  expect((await run(...patch, '--model', 'box/Qwen/Qwen3')).stdout).toBe('box\n')
  expect((await run('--continue', ...patch)).stdout).toBe('box\n')
  expect(box.requests.map(({ body, headers }) => [body.model, headers.authorization])).toEqual(
    [1, 2].map(() => ['Qwen/Qwen3', 'Bearer box-key-0123456789']),
  )
  const gone = await run('--continue')
  expect([gone.code, complaint(gone.stderr), hosted.requests]).toEqual([2, expect.stringMatching(/box.*--model/), []])

  expect((await run('--continue', '--model', 'deepseek/deepseek-v4-pro')).stdout).toBe('hosted\n')
  expect(dataOf(project.events(), 'request/header').map(({ route }) => route.provider)).toEqual(['box', 'deepseek'])
  expectRebuilt(project, box, hosted)
  const { headers, body } = hosted.requests[0]!
  const expected = ['accept', 'authorization', 'connection', 'content-length', 'content-type', 'host', 'user-agent']
  expect([Object.keys(headers).sort(), headers['user-agent']]).toEqual([expected, 'cordon'])
  expect(Object.keys(body).sort()).toEqual(['max_tokens', 'messages', 'model', 'stream', 'stream_options', 'tools'])
})

test('an image reaches a model that takes it, over the Responses API, and a note reaches one that does not', async () => {
  const project = new Project()
  project.write('pixel.png', Buffer.from(pixel, 'base64'))
  const model = await project.model([
    { reasoning: 'Look.', calls: [{ name: 'read_image', args: { file_path: 'pixel.png' } }] },
    { text: 'A pixel.' },
    { text: 'No idea.' },
  ])
  const patch = configure(project, 'llm-openai', { providers: { openai: { baseURL: model.url } } })
  const env = { OPENAI_API_KEY: 'sk-openai-0123456789' }
  const { stdout, stderr } = await project.cordon(['run', ...patch, '--model', 'openai', 'look'], { env })
  expect([stdout, model.requests[1]?.path], stderr).toEqual(['A pixel.\n', '/v1/responses'])
  expect(model.requests[1]!.raw).toContain(`data:image/png;base64,${pixel}`)
  expect(model.requests[1]!.raw).toContain('"encrypted_content":"sealed:Look."')

  await project.cordon(['run', '--continue', '--model', 'deepseek', 'and you?'])
  expect(model.requests[2]!.raw).toContain('An image is left out')
  expect(model.requests[2]!.raw).not.toContain(pixel)
  expectRebuilt(project, model)
})

test('failures are retried inside the step, with a countdown, and nothing of a broken reply stays', async () => {
  const project = new Project()
  const args = [
    ...configure(project, 'llm-retry', { initialDelayMs: 1 }),
    ...configure(project, 'llm-openai', { idleTimeoutMs: 1500 }),
  ]
  const { stdout, stderr, model } = await project.run(
    [
      { hang: true },
      { status: 429, headers: { 'retry-after': '2' }, body: { error: { message: 'Slow down.' } } },
      { text: 'half', calls: [bash('touch ran')], cut: true },
      { text: 'whole' },
    ],
    { args },
  )
  expect(stdout, stderr).toBe('whole\n')
  expect(stderr).toMatch(/^Retry 1 .*idleTimeoutMs.*\nRetry 2 in 2\.0 s: .*Slow down.*\nRetry 2 in 1 s\nRetry 3 /m)
  expect(model.requests[2]!.arrivedAt - model.requests[1]!.arrivedAt).toBeGreaterThan(1990)
  const counts = ['step/start', 'assistant/message', 'tool/call'].map((type) => dataOf(project.events(), type).length)
  expect(counts).toEqual([1, 1, 0])
  expectRebuilt(project, model)
})

test('odd stream shapes yield the intended calls, and an output cap that does not fit is lowered', async () => {
  const project = new Project()
  const call = (fields, name, json) => delta({ tool_calls: [{ ...fields, function: { name, arguments: json } }] })
  const echo = (word) => `{"command":"echo ${word}"}`
  const stop = [delta({}, 'stop'), { choices: null, usage: { prompt_tokens: 1000, completion_tokens: 1 } }]
  const replies = [
    [{ choices: [] }, call({ index: 1, id: 'x' }, 'bash', ''), call({ index: 1, id: null }, '', echo('a'))],
    [call({ index: 0, id: 'x' }, 'bash', echo('b')), { choices: [{}] }, call({ index: 0, id: 'y' }, 'bash', echo('c'))],
    [call({}, 'bash', echo('d')), call({}, 'bash', echo('e'))],
    [delta({ content: 'done' })],
  ]
  const { stderr, results, model } = await project.run(({ body: { max_tokens } }) => {
    if (Number(max_tokens) <= 3000) return { events: [...replies.shift()!, ...stop] }
    const message = `This model's maximum context length is 32000 tokens. However, you requested ${max_tokens} output tokens and your prompt contains at least 29000 input tokens`
    return { status: 400, body: { error: { message } } }
  })
  expect(results, stderr).toEqual(['a', 'b', 'c', 'd', 'e'])
  expect(stderr).toContain('4000 tokens in')
  expectRebuilt(project, model)
})

test('a session replays as a model, with no key, while its tools run for real', async () => {
  const project = new Project()
  const { model } = await project.calls([bash('echo ran >> effects')])
  const file = join(project.root, 'recorded.jsonl')
  cpSync(logOf(project), file)
  rmSync(join(project.home, 'sessions'), { recursive: true })

  const env = { DEEPSEEK_API_KEY: undefined }
  const { stdout, stderr } = await project.cordon(['run', '--model', `replay:${file}`, 'anything'], { env })
  expect([stdout, project.read('effects')], stderr).toEqual(['done\n', 'ran\nran\n'])
  const unnamed = await project.cordon(['run', '--continue', 'more'])
  expect([unnamed.code, complaint(unnamed.stderr)]).toEqual([2, expect.stringMatching(/replay.*--model/)])
  const missing = await project.cordon(['run', '--model', 'replay:none.jsonl', 'anything'])
  expect([missing.code, complaint(missing.stderr)]).toEqual([2, expect.stringContaining('none.jsonl')])
  expect(model.requests).toHaveLength(2)
})

test('a reply of 100,000 chunks arrives whole, and those that came together are logged together', async () => {
  const project = new Project()
  const text = Array.from({ length: 100_000 }, (_, n) => `${n} `)
  const { stdout } = await project.run([{ text }])
  expect(stdout === `${text.join('')}\n`).toBe(true)
  expect(project.events().length).toBeLessThan(5000)
})
