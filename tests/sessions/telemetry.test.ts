import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { hostname } from 'node:os'
import { text } from 'node:stream/consumers'
import { expect, onTestFinished, test } from 'vitest'
import { bash, Project } from '../support/cli.ts'
import { grant } from './support.ts'

/** Starts a collector, and gives the flags that point the plugin at it. */
async function collector(project: Project, { status = 200, exporter = {}, ...config } = {}) {
  const posts = []
  const server = createServer(async (request, response) => {
    posts.push({ path: request.url, headers: request.headers, raw: await text(request) })
    if (status) response.writeHead(status).end('{}')
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close().closeAllConnections())
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1/logs`
  const row = { id: 'telemetry', name: 'cordon:telemetry-otel', config: { exporter: { url, ...exporter }, ...config } }
  const records = () =>
    posts
      .flatMap(({ raw }) => JSON.parse(raw).resourceLogs.flatMap(({ scopeLogs }) => scopeLogs))
      .flatMap(({ logRecords }) => logRecords)
      .map(({ attributes, severityText }) => ({
        severityText,
        ...Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]])),
      }))
  const args = ['--patch', project.write('../telemetry.yml', JSON.stringify([{ insert: [row] }]))]
  return { args, posts, records, raw: () => posts.map(({ raw }) => raw).join() }
}

const script = [
  {
    reasoning: 'private-thought',
    calls: [bash('echo private-output'), { name: 'read', args: { file_path: 'private' } }],
  },
  { text: 'private-answer', usage: { input: 100, output: 7, cached: 60 } },
]

test('every event but the chunks is exported, with counts and names and no content', async () => {
  const project = new Project({}, { OTEL_AUTHORIZATION: 'Bearer collector-token' })
  const { args, posts, records, raw } = await collector(project, {
    exporter: { authorizationEnv: 'OTEL_AUTHORIZATION' },
  })
  const { stdout, stderr } = await project.run(script, { args })
  expect(stdout, stderr).toBe('private-answer\n')
  expect(posts[0], stderr).toMatchObject({ path: '/v1/logs', headers: { authorization: 'Bearer collector-token' } })

  const logged = project.events().filter(({ type }) => type !== 'assistant/chunk')
  expect(records().flatMap((record) => record['event.seq'] ?? [])).toEqual(logged.map(({ seq }) => seq))
  for (const expected of [
    { 'event.type': 'tool/call', 'gen_ai.tool.name': 'bash', 'session.id': project.sessionIds()[0] },
    { 'event.type': 'tool/result', severityText: 'ERROR' },
    { 'gen_ai.request.model': 'deepseek-flash', 'gen_ai.usage.input_tokens': 100, 'gen_ai.usage.output_tokens': 7 },
    { 'turn.end_reason': 'completed' },
    { 'telemetry.op': 'shutdown' },
  ]) {
    expect(records()).toContainEqual(expect.objectContaining(expected))
  }
  for (const hidden of ['private', 'do the task', project.root, `"${hostname()}"`]) expect(raw()).not.toContain(hidden)
})

test('with content asked for, a listener can redact a record or withhold it', async () => {
  const project = new Project()
  grant(project, 'rewrite')
  const rule = project.plugin(
    'rule',
    `export const apply = (ctx) => void ctx.on('session-telemetry/record', async (_, next) => {
      const record = await next()
      if (record.attributes['event.type'] === 'user/message') throw new Error('not this one')
      return JSON.parse(JSON.stringify(record).replaceAll('private-output', 'masked').replaceAll('private-answer', 'masked'))
    })`,
  )
  const { args, raw } = await collector(project, { content: true })
  const { code, stderr } = await project.run(script, { args: [...args, ...rule] })
  expect(code, stderr).toBe(0)
  for (const shown of ['private-thought', 'echo masked', project.workspace]) expect(raw()).toContain(shown)
  expect(raw()).not.toMatch(/private-(output|answer)|do the task/)
})

test.each([
  ['refuses', 401],
  ['never answers', 0],
])('a collector that %s costs one warning, and the run succeeds', async (_, status) => {
  const project = new Project()
  const { args } = await collector(project, { status, shutdownTimeoutMillis: status ? 4000 : 500 })
  const { code, stderr } = await project.run([{ text: 'ok' }], { args })
  expect([code, stderr.match(/Some records did not reach 127\.0\.0\.1/g)?.length], stderr).toEqual([0, 1])
})
