import { describe, expect, test } from 'vitest'
import { bash, Project } from '../support/cli.ts'
import { toolResults } from '../support/model-server.ts'
import { complaint, configure, dataOf, expectRebuilt, grant, tool } from './support.ts'

const isSummary = ({ raw }) => raw.includes('<transcript>')
const tokensOf = ({ raw }) => Math.ceil(Buffer.byteLength(raw) / 4)
const withWindow = (project, contextWindow) =>
  configure(project, 'llm-openai', { providers: { deepseek: { contextWindow, maxTokens: 500 } } })
const overflow = (error) => ({ status: 400, body: { error } })

/** A model that talks for this many steps, about 1,000 tokens in each, and takes notes when it is asked to. */
function talker(steps: number) {
  let step = 0
  return (request) => {
    if (isSummary(request)) return { text: 'NOTES of the work' }
    if (++step > steps) return { text: 'done' }
    return { reasoning: `thought ${step}`, text: `remark ${step} ${'word '.repeat(800)}`, calls: [bash('true')] }
  }
}

describe('compaction', () => {
  test('prunes old tool output first, without a summary, and the log keeps the originals', async () => {
    const project = new Project()
    const calls = Array.from({ length: 8 }, (_, n) => bash(`yes output-${n} | head -1000`))
    const { code, stderr, model, results } = await project.calls(calls, { args: withWindow(project, 20_000) })
    expect(code, stderr).toBe(0)
    expect(stderr).toContain('Compacted the conversation.')
    expect(model.requests.filter(isSummary)).toEqual([])
    expect(Math.max(...model.requests.map(tokensOf))).toBeLessThan(20_000)
    expect([results[0], results[7]]).toEqual([expect.stringContaining('left out'), 'output-7\n'.repeat(1000).trim()])
    expect(JSON.stringify(dataOf(project.events(), 'tool/result'))).not.toContain('left out')
    expectRebuilt(project, model)
  })

  test('takes a history of twice the window through requests that each fit, and keeps what must stay', async () => {
    const project = new Project()
    grant(project, 'prompt:add')
    const args = project.plugin(
      'rules',
      `export const inject = ['systemPrompt']
      export const apply = (ctx) => void ctx.systemPrompt.context({ name: 'rules', order: 1, text: 'Never push.' })`,
    )
    const long = await project.run(talker(25), { args })
    expect(tokensOf(long.model.requests.at(-1)!)).toBeGreaterThan(24_000)
    const { stdout, stderr, model } = await project.run(talker(9), {
      args: ['--continue', ...args, ...withWindow(project, 12_000)],
    })
    expect(stdout, stderr).toBe('done\n')
    expect(model.requests.filter(isSummary).length).toBeGreaterThan(2)
    expect(Math.max(...model.requests.map(tokensOf))).toBeLessThan(12_000)
    for (const { raw, body } of model.requests.filter((request) => !isSummary(request))) {
      for (const kept of ['NOTES of the work', 'do the task', 'Never push.']) expect(raw).toContain(kept)
      for (const { content, reasoning_content } of body.messages.filter(({ tool_calls }) => tool_calls)) {
        expect(reasoning_content).toBe(`thought ${String(content).split(' ')[1]}`)
      }
    }
    expect(dataOf(project.events(), 'user/message').filter(({ source }) => source.plugin === 'rules')).toHaveLength(1)
    expectRebuilt(project, long.model, model)
  })

  test("follows each server's overflow, and never sends the refused request again", async () => {
    const refusals = [
      overflow({ message: 'Your input exceeds the context window of this model.' }),
      overflow({ message: 'Too long.', code: 'context_length_exceeded' }),
      overflow({ message: 'the request exceeds the available context size', type: 'exceed_context_size_error' }),
      { events: [{ error: { code: 500, message: 'Context size has been exceeded.' } }] },
      overflow('the prompt is longer than the context length'),
      overflow('the input length exceeds the context length'),
      overflow({
        message:
          "This model's maximum context length is 9000 tokens. However, you requested 9600 tokens (9100 in the messages, 500 in the completion).",
      }),
    ]
    const project = new Project()
    const talk = talker(Infinity)
    const refused = new Set<string>()
    const { stdout, stderr, model } = await project.run((request) => {
      if (refusals.length === 0 && !isSummary(request)) return { text: 'done' }
      const replies = request.body.messages.filter(({ role }) => role === 'assistant')
      if (replies.length < 4) return talk(request)
      refused.add(request.raw)
      return refusals.shift()!
    })
    expect(stdout, stderr).toBe('done\n')
    expect(dataOf(project.events(), 'history/replace')).toHaveLength(7)
    expect([refused.size, model.requests.filter(({ raw }) => refused.has(raw)).length]).toEqual([7, 7])
    expectRebuilt(project, model)
  })

  test('stops with an error that names what does not fit', async () => {
    const project = new Project()
    const known = await project.run([], { args: withWindow(project, 300) })
    expect([known.code, known.model.requests]).toEqual([1, []])
    expect(complaint(known.stderr)).toMatch(/\(300 tokens\).* for the system prompt and the tools.*fewer tools/)

    const model = await project.model(() => overflow({ code: 'context_length_exceeded', message: 'Too long.' }))
    const refused = await project.cordon(['run'], { input: 'word '.repeat(50_000) })
    expect([refused.code, model.requests.length]).toEqual([1, 1])
    expect(complaint(refused.stderr)).toMatch(/for the last message.*a shorter message/)
  })

  test('/compact does it on demand', async () => {
    const project = new Project()
    const first = await project.run(talker(5))
    const summariser = await project.model(talker(0))
    const { code, stdout, stderr } = await project.cordon(['run', '--continue', '/compact'])
    expect([code, stdout], stderr).toEqual([0, expect.stringMatching(/^Compacted the conversation from about \d+/)])
    const { model } = await project.run(talker(0), { args: ['--continue'] })
    expect(model.requests[0]!.raw).toContain('NOTES of the work')
    expect(model.requests[0]!.raw).not.toContain('remark 1 ')
    expectRebuilt(project, first.model, summariser, model)
  })
})

test('oversized output keeps its head and tail, and the model can read the rest, also after a resume', async () => {
  const project = new Project()
  const args = project.plugin(
    'flood',
    `export const inject = ['tools']
    export const apply = (ctx) => void ${tool('flood', `() => Array.from({ length: 50_000 }, (_, n) => 'line-' + (n + 1)).join('\\n')`)}`,
  )
  const { results } = await project.calls([{ name: 'flood' }, bash('seq -f line-%g 50000')], { args })
  for (const result of results) {
    expect(result).toMatch(/^line-1\n[^]*\nline-50000/)
    expect(result).not.toContain('line-25000')
  }
  const reads = results.map((result) => ({
    name: 'read',
    args: { file_path: result.match(/\/tmp\/[\w./-]*\w/)![0], offset: 25_000, limit: 1 },
  }))
  const { model } = await project.calls(reads, { args: ['--continue'] })
  expect(toolResults(model.requests.at(-1)!).slice(2)).toEqual([1, 2].map(() => expect.stringContaining('line-25000')))
})
