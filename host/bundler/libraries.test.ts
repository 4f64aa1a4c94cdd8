// The globals of a real isolate, over the built libraries. Where Node has the same feature, it is the reference.
import { createRequire } from 'node:module'
import { afterAll, describe, expect, test } from 'vitest'
import { pureModules } from './cell-kind.ts'
import { createWorkbench } from './fixtures/workbench.ts'

const { inIsolates, remove } = await createWorkbench()
afterAll(remove)

const asScript = (body) => `(async (require) => {
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms))
  const failure = async (use) => { try { await use() } catch (error) { return error.name } }
  ${body}
})`
const inIsolate = (body) => `${asScript(body)}((name) => __cordonGlobals.load(name).default)`
const run = (body) => inIsolates([inIsolate(body)])[0]

describe('behaves as Node does', () => {
  const cases = Object.entries({
    timers: `const seen = []
      clearTimeout(+setTimeout(() => seen.push('cleared'), 0))
      queueMicrotask(() => seen.push('microtask'))
      await new Promise((done) => { const timer = setInterval((n) => {
        if (seen.push(n) === 3) done(clearInterval(timer)) }, 1, 7).unref() })
      await sleep(10); return seen`,
    signals: `const a = new AbortController(), any = AbortSignal.any([AbortSignal.any([a.signal])]), seen = []
      const removed = () => seen.push('removed')
      a.signal.addEventListener('abort', () => seen.push(any.aborted), { once: true })
      a.signal.addEventListener('abort', removed); a.signal.removeEventListener('abort', removed)
      any.onabort = (event) => seen.push(event.type)
      a.abort(); a.abort('again')
      const timeout = AbortSignal.timeout(1); await new Promise((done) => timeout.addEventListener('abort', done))
      return [seen, any.reason === a.signal.reason, await failure(() => any.throwIfAborted()), timeout.reason.name,
        timeout.reason instanceof DOMException, AbortSignal.any([AbortSignal.abort(5)]).reason]`,
    events: `const target = new EventTarget(), seen = []
      target.addEventListener('x', { handleEvent: (event) => seen.push(event.detail) }, { once: true })
      target.addEventListener('x', (event) => { event.preventDefault(); event.stopImmediatePropagation() })
      target.addEventListener('x', () => seen.push('late'))
      const emitter = new (require('events'))(); emitter.on('y', (n) => seen.push(n)).emit('y', 3)
      return [[1, 2].map((detail) => target.dispatchEvent(new CustomEvent('x', { detail, cancelable: true }))), seen]`,
    URL: `const url = new URL('../b c?x=1&x=2#h', 'https://bücher.example:443/a/a/'), params = url.searchParams
      params.set('x', "a b&'~é"); params.append('a', 1); params.sort(); const first = url.href
      url.search = '??y=2'; url.port = 8080
      return [first, JSON.stringify(url), url.origin, [...params], params.has('?y', '3'), URL.canParse('nope'),
        await failure(() => new URL('nope')), String(new URLSearchParams({ a: '\\ud800' })),
        require('url').fileURLToPath('file:///a%20b'), require('url').pathToFileURL('/a#b').href]`,
    text: `const bytes = new TextEncoder().encode('\\ufeffé😀\\ufeff'), decoder = new TextDecoder()
      return [[...bytes].map((byte) => decoder.decode(Uint8Array.of(byte), { stream: true })), decoder.decode(),
        decoder.decode(bytes.subarray(3, 7)), new TextDecoder('utf-16le').decode(Uint8Array.of(65, 0).buffer),
        await failure(() => new TextDecoder('utf8', { fatal: true }).decode(Uint8Array.of(255))),
        await failure(() => new TextDecoder('nope')), new TextEncoder().encodeInto('é😀', new Uint8Array(5)),
        atob(btoa('é')), await failure(() => btoa('😀'))]`,
    structuredClone: `const value = { map: new Map([[1, new Date(5)]]), bytes: Uint8Array.of(1) }; value.self = value
      const copy = structuredClone(value)
      return [copy !== value, copy.self === copy, +copy.map.get(1), copy.bytes[0]]`,
    Buffer: `return [Buffer.from('ÿþ?>').toString('base64url'), Buffer.from('w7_Dvj8-', 'base64url').toString(),
        Buffer.from('base64url').toString('hex'), require('buffer').Buffer === Buffer]`,
    crypto: `const { createHash, createHmac, randomBytes } = require('crypto')
      return [createHash('sha256').update('é').update(Uint8Array.of(1, 2).subarray(1)).digest('hex'),
        createHmac('sha1', 'key').update('ff', 'hex').digest('base64url'), randomBytes(70000).subarray(-64).some(Boolean),
        crypto.getRandomValues(new Uint32Array(8)).some(Boolean), crypto.randomUUID().length]`,
    'path and util': `const { format, inspect, promisify } = require('util')
      return [require('path').resolve('/a', '../b'), format('%s=%d', 'a', 1), inspect(new Map([[1, { a: [2n] }]])),
        await promisify((n, done) => done(null, n))(4)]`,
    'Request and Response': `const response = Response.json({ a: 1 }, { status: 404 }), copy = response.clone()
      const request = new Request(new Request('http://a.test', { method: 'post', body: new URLSearchParams('a=1') }))
      return [response.ok, await response.json(), await failure(() => response.text()), await copy.text(),
        [...copy.headers], request.method, [...request.headers], await request.text(), new Response().body]`,
  })
  const reports = inIsolates(cases.map(([, body]) => inIsolate(body)))

  test.each(cases.map(([name, body], index) => [name, body, reports[index]]))('%s', async (_name, body, report) => {
    const expected = await (0, eval)(asScript(body))(createRequire(import.meta.url))
    expect(report).toMatchObject({ value: expected, uncaught: [] })
  })
})

test('a library loads on first use, and once', () => {
  expect(run(`console.log('a', 'b'); new AbortController().abort(); await sleep(0); performance.now()`).loaded).toEqual(
    [],
  )
  expect(run(`new URL('a:b'); new URLSearchParams(); require('url')`).loaded).toEqual(['url'])
})

test('the pure modules have every export that choosing a cell counts on', () => {
  const body = `return Object.entries(${JSON.stringify(pureModules)})
    .flatMap(([name, members]) => members.filter((member) => require(name)[member] === undefined))`
  expect(run(body).value).toEqual([])
})

test('console output and errors in callbacks reach the host', () => {
  const { logs, uncaught } = run(`console.warn('%d%%', 5, { a: 1 }); console.log('100%')
    queueMicrotask(() => { throw 'microtask' }); setTimeout(async () => { throw 'timer' }); await sleep(20)`)
  expect(logs).toEqual([
    ['warn', '5% { a: 1 }'],
    ['info', '100%'],
  ])
  expect(uncaught).toEqual(['microtask', 'timer'])
})

test('fetch hands the request to the guest runtime, and reads its reply whole or as a stream', () => {
  const { value } =
    run(`const reply = await fetch('http://a.test/x#y', { method: 'put', body: 'é', headers: { A: 'b' } })
    const { value: chunk } = await (await fetch('http://a.test')).body.getReader().read()
    return [reply.status, reply.headers.get('x-reply'), await reply.json(), chunk.length,
      await failure(() => fetch('http://a.test', { signal: AbortSignal.abort() }))]`)
  const headers = [
    ['a', 'b'],
    ['content-type', 'text/plain;charset=UTF-8'],
  ]
  expect(value).toEqual([201, 'yes', { url: 'http://a.test/x', method: 'PUT', headers, body: 'w6k=' }, 5, 'AbortError'])
})

test('the ajv library checks values', () => {
  const body = `const check = new (__cordon.library('ajv').Ajv)().compile({ type: 'string' }); return [check('a'), check(1)]`
  expect(run(body).value).toEqual([true, false])
})
