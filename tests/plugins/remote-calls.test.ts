import { once } from 'node:events'
import { cpSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { WebSocket } from 'ws'
import { Project } from '../support/cli.ts'
import { serve } from '../support/web.ts'
import { writePackage } from './packages.ts'

const source = `import { Remote, TypertRemoteService } from '@deepseek-ai/dsh-typert-protocol'
import { createWriteStream, readFileSync } from 'node:fs'
import * as path from 'node:path'
import { pipeline } from 'node:stream/promises'
import { WebSocketServer } from './ws/wrapper.mjs'

class Notes extends TypertRemoteService {
  @Remote join(path, name, signal) { return [path, name, signal.aborted] }
  @Remote('fail') broken() { throw new Error('no luck') }
  double(number) { return number * 2 }
  listed(word) { return word }
  hidden() {}
}
const schema = { parse(value) { if (typeof value === 'number') return value; throw new Error('not a number') } }

export const inject = ['webServer', 'webRuntime', 'typert']
export function apply(ctx) {
  new Notes(ctx, 'notes')
  ctx.typert.register({ invocations: [{ service: 'notes', namespace: 'sums', method: 'double',
    invocation: { kind: 'direct' }, parameters: [{ wire: 'n', codec: { schema } }] }] })
  ctx.webServer.tapIndex((html) => html)
  ctx.webServer.register({ kind: 'exact', path: '/upload', async handler(req, res) {
    const file = path.join(process.env.HOME, 'upload')
    await pipeline(req, createWriteStream(file))
    res.end([readFileSync(file).length, ctx.webServer.port, ctx.webRuntime.trustedHosts].join())
  } })
  const sockets = new WebSocketServer({ noServer: true }).on('headers', (headers) => headers.push('Set-Cookie: a=b'))
  ctx.webServer.registerUpgrade({ path: '/echo', handler: (req, socket, head) =>
    sockets.handleUpgrade(req, socket, head, (client) => client.on('message', (data) => {
      if (String(data) === 'bye') return client.close(4000)
      client.send(JSON.stringify({ length: data.length, headers: req.headers }))
    })) })
  ctx.webServer.registerUpgrade({ path: '/page', handler(req, socket) {
    socket.write('HTTP/1.1 200 OK\\r\\nSet-Cookie: a=b\\r\\n\\r\\n<script></script>')
    socket.destroy()
  } })
}`

test("remote methods and WebSockets answer behind the web app's login, and never see it", async () => {
  const project = new Project()
  const manifest = `export const TYPERT = { invocations: [{ service: 'notes', namespace: 'notes', method: 'listed',
    invocation: { kind: 'direct' }, parameters: [{ wire: 'text' }] }] }`
  const files = { 'index.ts': source, 'typert.js': manifest }
  const folder = writePackage(project, 'notes', files, { exports: { '.': './index.ts', './typert': './typert.js' } })
  cpSync(join(import.meta.dirname, '../../node_modules/ws'), join(folder, 'ws'), { recursive: true, dereference: true })
  const { stdout, stderr } = await project.cordon(['plugin', 'add', '-y', folder])
  for (const part of ['/api/notes/join', '/api/notes/fail', '/api/sums/double', '/echo', 'webServer.tapIndex']) {
    expect(stdout, stderr).toContain(part)
  }

  const { url, origin, port, token } = await serve(project, { args: ['--trusted-host', 'box.test'] })
  const cookie = (await fetch(url)).headers.get('set-cookie')!.split(';')[0]!
  const post = (path: string, body: string, login: object = { cookie }) =>
    fetch(origin + path, { method: 'POST', body, headers: { ...login, 'content-type': 'application/json' } })
  const remote = (method: string, args: object, login?: object) =>
    post(`/api/${method}`, JSON.stringify({ rpcId: 'one', method, payload: { args } }), login)
  const resultOf = async (method: string, args = {}) => (await (await remote(method, args)).json()).result
  expect(await resultOf('notes/join', { name: 'b', path: 'a' })).toEqual({ ok: true, value: ['a', 'b', false] })
  expect(await resultOf('sums/double', { n: 4 })).toEqual({ ok: true, value: 8 })
  expect(await resultOf('notes/listed', { text: 'a' })).toEqual({ ok: true, value: 'a' })
  const failures = [resultOf('notes/fail'), resultOf('sums/double', { n: '4' }), resultOf('notes/join', { odd: 1 })]
  expect((await Promise.all(failures)).map(({ error }) => error.message)).toEqual([
    'no luck',
    'not a number',
    expect.stringContaining('no parameter "odd"'),
  ])
  expect([(await remote('notes/hidden', {})).status, (await remote('notes/join', {}, {})).status]).toEqual([404, 401])
  expect(await (await post('/upload', 'x'.repeat(3e6))).text()).toBe(`3000000,${port},127.0.0.1,box.test`)

  const socket = new WebSocket(`${origin}/echo`, ['chat', token], { headers: { cookie } })
  onTestFinished(() => socket.terminate())
  const [[handshake]] = await Promise.all([once(socket, 'upgrade'), once(socket, 'open')])
  expect([socket.protocol, handshake.headers['set-cookie']]).toEqual(['chat', undefined])
  socket.send('x'.repeat(3e6))
  const reply = String(await once(socket, 'message').then(([data]) => data))
  expect(JSON.parse(reply)).toMatchObject({ length: 3e6, headers: { 'sec-websocket-protocol': 'chat' } })
  expect([token, cookie].filter((secret) => reply.includes(secret))).toEqual([])
  socket.send('bye')
  expect((await once(socket, 'close'))[0]).toBe(4000)

  async function refusal(path: string, headers: Record<string, string>) {
    const [, response] = await once(new WebSocket(origin + path, { headers }), 'unexpected-response')
    return [response.statusCode, response.headers['set-cookie'], Buffer.concat(await response.toArray()).length]
  }
  expect(await refusal('/echo', {})).toEqual([401, undefined, 0])
  expect(await refusal('/echo', { cookie, origin: 'http://other.test' })).toEqual([403, undefined, 0])
  expect(await refusal('/upload', { cookie })).toEqual([404, undefined, 0])
  expect(await refusal('/page', { cookie })).toEqual([200, undefined, 0])
})
