import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import { gzipSync } from 'node:zlib'
import { describe, expect, it } from 'vitest'
import { aCommand, canonicalHost } from '../../policies/index.ts'
import { plugin } from '../policy/fixtures/scratch.ts'
import { classifyAddress } from './addresses.ts'
import { gateWith, secret, serve } from './fixtures/loopback.ts'
import { EgressDenied, EgressFailed } from './index.ts'
import { upstreamProxy } from './upstream.ts'

const open = ['*.test', '127.0.0.1']

it.each(
  Object.entries({
    loopback: '127.0.0.1 127.9.9.9 0.0.0.0 ::1 :: ::ffff:127.0.0.1 2130706433',
    'link-local': '169.254.0.1 fe80::1',
    private:
      '10.1.2.3 172.31.0.1 192.168.0.1 100.64.0.1 224.0.0.1 255.255.255.255 fd00::1 ff02::1 ::10.0.0.1 2002:a00:1:: 64:ff9b::10.0.0.1 name',
    public: '11.0.0.1 172.32.0.1 100.128.0.1 2600::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1',
  }),
)('classifies %s addresses', (expected, addresses) => {
  for (const address of addresses.split(' ')) expect(classifyAddress(canonicalHost(address)), address).toBe(expected)
})

describe('connect', () => {
  it('reaches an allowed name after one lookup, and audits the address', async () => {
    const { port } = await serve()
    const { gate, records, lookups } = await gateWith(open)
    const socket = await gate.connect(aCommand, 'A.test.', port, { sessionId: 's1' })
    socket.write('GET / HTTP/1.0\r\n\r\n')
    expect(await text(socket)).toContain('hello')
    expect(lookups).toEqual(['a.test'])
    expect(records).toMatchObject([{ type: 'egress', host: 'a.test', address: '127.0.0.1', sessionId: 's1' }])
  })

  it('refuses another name before any lookup, with the host and the rule', async () => {
    const { port } = await serve()
    const { gate, records, lookups } = await gateWith(['a.test', '127.0.0.1'])
    const error = await gate.connect(aCommand, 'b.test', port, {}).catch((error) => error)
    expect(error).toBeInstanceOf(EgressDenied)
    expect(error.message).toMatch(/b\.test:\d+ \(no rule of policy default grants it.*--allow-host b\.test:/)
    expect([lookups, records.at(-1).type]).toEqual([[], 'denial'])
  })

  it.each(['a.test', '127.0.0.1', '::ffff:127.0.0.1', 'localhost'])(
    'keeps %s from loopback until that is named',
    async (name) => {
      const { port, sockets } = await serve()
      await expect((await gateWith(['*'])).gate.connect(aCommand, name, port, {})).rejects.toThrow(EgressDenied)
      expect(sockets.size).toBe(0)
      const { gate } = await gateWith(['*', `${name === 'localhost' ? name : '127.0.0.1'}:${port}`])
      expect((await gate.connect(aCommand, name, port, {})).remotePort).toBe(port)
    },
  )

  it('connects once the user approves', async () => {
    const { port } = await serve()
    const { gate, approvals } = await gateWith([])
    const asked = []
    approvals.answerer = async ({ capability }) => (asked.push(capability.host), 'session')
    for (let n = 0; n < 2; n++) (await gate.connect(aCommand, 'a.test', port, {})).destroy()
    expect(asked).toEqual(['a.test', '127.0.0.1'])
  })

  it('tells a failure from a denial', async () => {
    const { gate } = await gateWith(open, { resolve: async () => [] })
    await expect(gate.connect(aCommand, 'a.test', 80, {})).rejects.toThrow(EgressFailed)
  })
})

describe('an upstream proxy', () => {
  it('carries allowed connections, with its login, and its refusal is reported', async () => {
    const { port, server } = await serve()
    const asked = []
    server.on('connect', ({ url, headers }, socket) => {
      asked.push([url, headers['proxy-authorization']])
      if (url.startsWith('blocked')) socket.end('HTTP/1.1 407 No\r\n\r\n')
      else socket.write('HTTP/1.1 200 OK\r\n\r\nearly ', () => socket.pipe(socket))
    })
    const env = { HTTPS_PROXY: `http://me:p%40ss@127.0.0.1:${port}` }
    const { gate } = await gateWith(['*.test'], { env, resolve: () => Promise.reject(new Error('no such name')) })
    const waiting = new AbortController()
    const socket = await gate.connect(aCommand, 'a.test', 443, { signal: waiting.signal })
    waiting.abort()
    expect(await text(socket.end('echo'))).toBe('early echo')
    await expect(gate.connect(aCommand, 'a.invalid', 443, {})).rejects.toThrow(EgressDenied)
    expect(asked).toEqual([['a.test:443', `Basic ${btoa('me:p@ss')}`]])
    await expect(gate.connect(aCommand, 'blocked.test', 443, {})).rejects.toThrow('answered 407')
  })

  it.each([
    ['x.test, .a.test', 'b.a.test', true],
    ['a.test', 'ba.test', false],
    ['a.test:80', 'a.test', false],
    ['10.0.0.0/8', '10.1.1.1', true],
    ['*', 'a.test', true],
    ['', 'a.test', false],
  ])('NO_PROXY=%s exempts %s: %s', (NO_PROXY, host, exempt) => {
    expect(upstreamProxy({ https_proxy: 'proxy.test:3128', NO_PROXY }, host, 443) === undefined).toBe(exempt)
  })
})

describe('fetch', () => {
  const redirecting = (request, response) => {
    const query = new URL(request.url, 'http://x').searchParams
    if (query.has('to')) response.writeHead(Number(query.get('status') ?? 302), { location: query.get('to') })
    response.end('hello')
  }

  it('checks each redirect, and drops credentials across origins', async () => {
    const { port, seen } = await serve(redirecting)
    const { gate } = await gateWith(['a.test', 'b.test', '127.0.0.1'])
    const headers = { Authorization: 'x', 'X-Api-Key': 'y', Accept: 'a/b', Host: 'front.test' }
    const via = (to, rest) =>
      gate.fetch(plugin, { url: `http://a.test:${port}/?to=${to}`, method: 'POST', body: 'data', headers, ...rest }, {})
    await via('/same&status=307')
    expect(seen.at(-1)).toMatchObject({
      method: 'POST',
      body: 'data',
      headers: { authorization: 'x', host: `a.test:${port}` },
    })
    const response = await via(`http://b.test:${port}/`)
    expect([response.url, response.redirected, await text(response.body)]).toEqual([
      `http://b.test:${port}/`,
      true,
      'hello',
    ])
    expect(seen.at(-1)).toMatchObject({ method: 'GET', body: '', headers: { accept: 'a/b' } })
    expect(Object.keys(seen.at(-1).headers).join()).not.toMatch(/authorization|x-api-key/)
    await expect(via(`http://c.test:${port}/`)).rejects.toMatchObject({ code: 'EGRESS_DENIED', host: 'c.test' })
    await expect(via('file:///x')).rejects.toThrow('http or https')
    await expect(via('')).rejects.toThrow('more than 20 times')
    expect((await via('/x', { redirect: 'manual' })).status).toBe(302)
  })

  it('sends a secret only to the host that it is bound to', async () => {
    const { port, seen } = await serve(redirecting)
    const rules = [{ for: 'plugin', digest: plugin.digest, allow: { secrets: [{ name: 'KEY', hosts: ['a.test'] }] } }]
    const { gate, records } = await gateWith(open, { rules })
    const carriers = [
      { headers: { a: `Basic ${btoa(`u:${secret}`)}` } },
      { method: 'PUT', body: Buffer.from(secret) },
      { query: encodeURIComponent(secret) },
    ]
    for (const { query = '', ...carrier } of carriers) {
      const to = (name, who = plugin) => gate.fetch(who, { url: `http://${name}:${port}/?${query}`, ...carrier }, {})
      expect((await to('a.test')).status).toBe(200)
      await expect(to('b.test')).rejects.toThrow('carries the secret KEY')
      await expect(to('a.test', { ...plugin, digest: 'other' })).rejects.toThrow('carries the secret KEY')
    }
    const bounced = { url: `http://a.test:${port}/?status=307&to=http://b.test:${port}/`, method: 'POST', body: secret }
    await expect(gate.fetch(plugin, bounced, {})).rejects.toThrow('carries the secret KEY')
    expect(seen.map(({ headers }) => headers.host)).toEqual(Array(4).fill(`a.test:${port}`))
    expect(records.filter(({ type }) => type === 'secret')).toHaveLength(4)
  })

  it('bounds both bodies, the response after decompression', async () => {
    const { port } = await serve(({ url }, response) =>
      response.setHeader('content-encoding', 'gzip').end(gzipSync('x'.repeat(url.slice(1)))),
    )
    const { gate } = await gateWith(open, { limits: { fetchResponseBytes: 1000, fetchRequestBytes: 3 } })
    const get = async (size, rest) =>
      text((await gate.fetch(plugin, { url: `http://a.test:${port}/${size}`, ...rest }, {})).body)
    expect(await get(1000)).toHaveLength(1000)
    expect(await get(1, { method: 'HEAD' })).toBe('')
    await expect(get(1001)).rejects.toThrow('fetchResponseBytes')
    await expect(get(1, { method: 'POST', body: 'four' })).rejects.toThrow('fetchRequestBytes')
  })

  it.each(['abort', 'destroy'])('streams a response, and closes the connection on %s', async (how) => {
    const { port, sockets } = await serve((_request, response) => response.write('first'))
    const { gate } = await gateWith(open)
    const controller = new AbortController()
    const { body } = await gate.fetch(plugin, { url: `http://a.test:${port}/` }, { signal: controller.signal })
    expect(String(await once(body, 'data'))).toBe('first')
    if (how === 'abort') controller.abort()
    else body.destroy()
    await new Promise((resolve) => [...sockets][0].on('close', resolve))
    await expect(text(body)).rejects.toThrow()
  })
})
