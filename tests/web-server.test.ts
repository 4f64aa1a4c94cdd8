import { expect, test } from 'vitest'
import { Project } from './support/cli.ts'

const routes = (imports: string) => `${imports}
export const inject = ['webServer', 'connection']
export function apply(ctx) {
  ctx.effect(() => ctx.webServer.tapIndex((html) => html + '<script></script>'))
  ctx.webServer.registerFallback(() => {})
  ctx.connection.rpc.handle('/calls', async (endpoint, payload) => ({ ok: true, value: [endpoint, payload] }))
  ctx.webServer.register({ kind: 'prefix', path: '/notes', handler(req, res) {
    let body = ''
    req.on('data', (chunk) => (body += chunk)).on('end', () => {
      res.writeHead(201, { 'Content-Type': 'text/plain', 'Set-Cookie': 'a=b', Location: 'https://a.test/' })
      res.write(req.method + ' ' + req.url + ' ')
      res.end(body + ' ' + Object.keys(req.headers))
    })
  } })
  ctx.webServer.register({ kind: 'exact', path: '/notes/broken', handler() { throw new Error('no luck') } })
  ctx.webServer.register({ kind: 'exact', path: '/big', async handler(req, res) {
    for await (const chunk of req) res.setHeader('x-got', chunk.length)
    typeof Readable === 'undefined' ? res.end('x'.repeat(3e6)) : Readable.from(Array(30).fill('x'.repeat(1e5))).pipe(res)
  } })
}`

const app = `export const inject = ['webServer', 'tools']
export function apply(ctx) {
  ctx.tools.register({ name: 'request', description: '', parameters: {},
    output: { schema: {}, render: (_, value) => [{ type: 'text', text: JSON.stringify(value) }] },
    async execute({ url, json }, { signal }) {
      const headers = ['cookie', 'authorization', 'accept'].map((name) => ({ name, value: 'v' }))
      if (json) headers.push({ name: 'content-type', value: 'application/json' })
      const body = async function* () { yield Buffer.from(json ?? 'hello') }
      const reply = { text: '' }
      for await (const { head, data } of ctx.webServer.dispatch({ method: 'POST', url, headers, body, signal })) {
        Object.assign(reply, head).text += data ?? ''
      }
      return { ...reply, text: reply.text.slice(0, 100), length: reply.text.length }
    } })
}`

test.each([
  ['an isolate', ''],
  ['a worker', "import { Readable } from 'node:stream'"],
])('routes in %s answer without seeing credentials, and their responses are confined', async (_, imports) => {
  const project = new Project()
  project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['routes:own', 'routes:serve'] } }] })
  const urls = ['/notes/1?a=b', '/notes/broken', '/notesy', '/big', '/calls/add']
  const json = JSON.stringify({ type: 'client-request', rpcId: 'one', method: 'add', payload: 2 })
  const { results, stderr } = await project.calls(
    [...urls.map((url) => ({ url })), { url: '/calls/add', json }].map((args) => ({ name: 'request', args })),
    { args: [...project.plugin('routes', routes(imports)), ...project.plugin('app', app)] },
  )
  const [notes, broken, missing, big, untyped, called] = results.map((result) => JSON.parse(result))
  expect(notes).toMatchObject({ status: 201, text: 'POST /notes/1?a=b hello accept' })
  const headers = Object.fromEntries(notes.headers.map(({ name, value }: never) => [name, value]))
  expect(headers).toMatchObject({
    'content-type': 'text/plain',
    'content-security-policy': expect.stringMatching(/^sandbox;/),
  })
  expect(Object.keys(headers).join()).not.toMatch(/cookie|location/)
  expect([broken.status, missing.status, big.length]).toEqual([500, 404, 3e6])
  expect([untyped.status, JSON.parse(called.text)]).toEqual([
    415,
    { type: 'server-response', rpcId: 'one', result: { ok: true, value: ['add', 2] } },
  ])
  expect(stderr).toMatch(/may not call webServer.tapIndex.*may not call webServer.registerFallback/s)
  expect((await project.cordon(['audit', 'show'])).stdout).toMatch(/denial.*tapIndex/)
  expect(stderr).toContain('no luck')
})

test("serving other plugins' routes takes its own grant", async () => {
  const project = new Project()
  project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['routes:own'] } }] })
  const { results } = await project.calls([{ name: 'request', args: { url: '/' } }], {
    args: project.plugin('app', app),
  })
  expect(results[0]).toContain('may not call webServer.dispatch [routes:serve]')
})
