// Real clients, through the loopback proxy and the gate, to a TLS server. The key in fixtures/ serves only these tests.
import { execFile, spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:https'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { getCACertificates, setDefaultCACertificates } from 'node:tls'
import { expect, it, onTestFinished } from 'vitest'
import { startLoopbackProxy } from '../../isolates/runner/loopback-proxy.ts'
import { aCommand } from '../../policies/index.ts'
import { scratch } from '../policy/fixtures/scratch.ts'
import { gateWith, serve } from './fixtures/loopback.ts'

const certificate = join(import.meta.dirname, 'fixtures/a.test.crt')
const tls = { cert: readFileSync(certificate, 'utf8'), key: readFileSync(certificate.replace(/crt$/, 'key')) }

function answer({ url }, response) {
  if (url.includes('info/refs')) return response.end(`${'a'.repeat(40)}\trefs/heads/hello\n`)
  if (url.endsWith('HEAD')) return response.end('ref: refs/heads/hello\n')
  if (url.includes('simple'))
    return response.setHeader('content-type', 'text/html').end('<a href="hello-1.0.tar.gz">x</a>')
  response.end(
    JSON.stringify({
      name: 'hello',
      'dist-tags': { latest: '1.0.0' },
      versions: { '1.0.0': { name: 'hello', version: '1.0.0' } },
    }),
  )
}

async function sandbox(hosts = ['a.test', '127.0.0.1'], options) {
  const { gate, records } = await gateWith(hosts)
  const proxy = await startLoopbackProxy((host, port) => gate.connect(aCommand, host, port, {}), options)
  onTestFinished(proxy.close)
  const { workspace } = scratch()
  const trust = {
    CURL_CA_BUNDLE: certificate,
    GIT_SSL_CAINFO: certificate,
    NODE_EXTRA_CA_CERTS: certificate,
    PIP_CERT: certificate,
  }
  const unconfigured = { PIP_CONFIG_FILE: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' }
  const env = { PATH: process.env.PATH, HOME: workspace, ...trust, ...unconfigured, ...proxy.env }
  const run = (command, ...args) =>
    new Promise((resolve) =>
      execFile(command, args, { env, cwd: workspace }, (error, out, err) => resolve({ ok: !error, out, err })),
    )
  return { run, records }
}

const clients = {
  curl: (url) => ['-sSf', url],
  git: (url) => ['ls-remote', `${url}/repository`],
  npm: (url) => ['view', 'hello', 'name', `--registry=${url}`, '--fetch-retries=0', '--no-update-notifier'],
  pip: (url) => [
    'index',
    'versions',
    'hello',
    `--index-url=${url}/simple`,
    '--retries=0',
    '--disable-pip-version-check',
  ],
  node: (url) => ['-e', `console.log(await (await fetch('${url}')).text())`],
}

it.for(Object.keys(clients))('%s reaches an allowed host and no other', async (client, { skip }) => {
  skip(spawnSync(client, ['--version']).status !== 0, `${client} is not installed`)
  const { port, seen } = await serve(answer, createServer(tls))
  const { run, records } = await sandbox()
  expect(await run(client, ...clients[client](`https://a.test:${port}`))).toMatchObject({
    ok: true,
    out: expect.stringContaining('hello'),
  })
  seen.length = 0
  expect((await run(client, ...clients[client](`https://b.test:${port}`))).ok).toBe(false)
  expect([seen, records.at(-1)]).toMatchObject([[], { type: 'denial', capability: { host: 'b.test' } }])
})

it('relays plain HTTP, and answers a denial with 403 and its message', async () => {
  const { port, seen } = await serve()
  const { run } = await sandbox()
  expect((await run('curl', '-sS', '-d', 'data', '-H', 'Host: front.test', `http://a.test:${port}/p?q`)).out).toBe(
    'hello',
  )
  expect(seen).toMatchObject([{ url: '/p?q', body: 'data', headers: { host: `a.test:${port}` } }])
  expect(seen[0].headers).not.toHaveProperty('proxy-connection')
  expect((await run('curl', '-sS', '-w%{http_code}', `http://b.test:${port}/`)).out).toMatch(
    /may not connect to b\.test.*no rule.*\n403$/,
  )
  expect((await run('curl', '-v', `https://b.test:${port}/`)).err).toContain('403 a command may not connect to b.test')
})

it.each([[], ['--proxytunnel']])('carries a large body to its end %s', async (...flags) => {
  const { port } = await serve((_request, response) =>
    response.setHeader('connection', 'close').end(Buffer.alloc(20e6)),
  )
  const { run } = await sandbox()
  expect(
    await run('curl', '-sS', ...flags, '-o', 'body', '-w%{size_download}', `http://a.test:${port}/`),
  ).toMatchObject({ ok: true, out: '20000000' })
})

it("reaches the sandbox's own server without the gate", async () => {
  const { port } = await serve()
  const own = await sandbox([])
  expect([(await own.run('curl', '-s', `http://localhost:${port}/`)).out, own.records]).toEqual(['hello', []])
  const gated = await sandbox([], { localFirst: false })
  expect((await gated.run('curl', '-s', `http://localhost:${port}/`)).out).toContain('may not connect')
})

it("checks the certificate's name in a brokered fetch", async () => {
  const { port } = await serve(undefined, createServer(tls))
  const { gate } = await gateWith(['*.test', '127.0.0.1'])
  const get = (name) => gate.fetch(aCommand, { url: `https://${name}:${port}/` }, {})
  await expect(get('a.test')).rejects.toThrow('self-signed')
  const trusted = getCACertificates()
  onTestFinished(() => setDefaultCACertificates(trusted))
  setDefaultCACertificates([tls.cert])
  expect(await text((await get('a.test')).body)).toBe('hello')
  await expect(get('b.test')).rejects.toThrow('altnames')
})
