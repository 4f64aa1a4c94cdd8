// The real sessions and llm services with the real adapter and facade, in one process. Only the model is scripted.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'
import { Redactor } from '../../host/secrets/index.ts'
import { Llm, requestsOf } from '../../host/services/llm/index.ts'
import { logFile, Sessions } from '../../host/services/sessions/index.ts'
import { Context } from '../../kernel/index.ts'
import { bodyOf } from '../../plugins/llm-openai/exchange.ts'
import * as adapter from '../../plugins/llm-openai/index.ts'
import { createUserMessage } from '../../sdk/index.ts'
import { startModel } from './model-server.ts'

export const key = 'sk-test-0123456789abcdef'
export const tools = [{ name: 'read', description: 'Reads.', parameters: { type: 'object' } }]

export const say = (text) => createUserMessage({ content: [{ type: 'text', text }], source: { kind: 'user' } })

/** The body of every request in a session's log file. */
export function rebuiltBodies(file) {
  const [, ...events] = readFileSync(file, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  return [...requestsOf(events)].map((request) => bodyOf(request).toString())
}

export async function collect(stream) {
  const chunks = await Array.fromAsync(stream)
  const { reason, replayState } = chunks.at(-1)
  const blocks = chunks.flatMap((chunk) => (chunk.type === 'block-end' ? [chunk.block] : []))
  const usage = chunks.find((chunk) => chunk.type === 'usage')?.usage
  const calls = blocks.filter((block) => block.type === 'tool-call')
  return { chunks, blocks, calls, usage, replayState, kind: reason.kind, failure: reason.failure }
}

/** The provider `test` is the scripted model, with the given settings. */
export async function startModels(
  script = [],
  { provider = {}, config = {}, secrets = { TEST_API_KEY: key }, budget } = {},
) {
  const home = mkdtempSync(join(tmpdir(), 'cordon-models-'))
  const server = await startModel(script)
  const redactor = new Redactor(Object.entries(secrets))
  const ctx = new Context()
  ctx.provide('credentials', { resolve: async (name) => secrets[name] && { value: secrets[name], source: 'env' } })
  await ctx.plugin(Sessions, { home, redactor })
  await ctx.plugin(Llm, { redactor, budget, requestsFile: join(home, 'requests.jsonl') })
  const test = { baseURL: server.url, apiKeyEnv: 'TEST_API_KEY', ...provider }
  await ctx.plugin(adapter, { providers: provider ? { test } : {}, ...config })
  const session = await ctx.sessions.create({ cwd: home, agentPreset: 'standard', sandbox: 'none' })
  session.append('user/message', say('hello'))
  onTestFinished(async () => {
    await Promise.all([session.close(), server.close()])
    rmSync(home, { recursive: true })
  })

  let steps = 0
  /** One step as the agent loop takes it. Each call is answered with `result`. */
  async function step(fields = {}, result = [{ type: 'text', text: 'ok' }]) {
    const position = { turn: 1, step: ++steps }
    const request = { provider: 'test', model: 'm', system: 'Be brief.', tools, session, ...position, ...fields }
    const reply = await collect(ctx.llm.streamStep(request))
    if (reply.failure) return reply
    const source = { kind: 'model', provider: request.provider, model: request.model, replayState: reply.replayState }
    const message = { id: crypto.randomUUID(), role: 'assistant', content: reply.blocks, source }
    session.append('assistant/message', { ...position, message })
    for (const { id } of reply.calls) {
      const content = [{ type: 'tool-result', toolCallId: id, content: result }]
      session.append('tool/result', { ...position, message: createUserMessage({ content, source: { kind: 'tool' } }) })
    }
    return reply
  }

  async function savedLog() {
    await session.flush()
    return logFile(home, session.id)
  }

  return { ctx, home, server, requests: server.requests, session, step, savedLog }
}
