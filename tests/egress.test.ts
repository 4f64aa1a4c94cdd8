// Real clients reach a TLS server on loopback from inside a sandbox, through the gate, with no set-up but a certificate.
import { readFileSync } from 'node:fs'
import type { RequestListener } from 'node:http'
import { createServer } from 'node:https'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { bash, Project } from './support/cli.ts'
import { describeBackends } from './support/docker.ts'
import { listener } from './support/listener.ts'

const fixture = (name: string) => readFileSync(join(import.meta.dirname, '../host/egress/fixtures', name), 'utf8')
const tls = { cert: fixture('a.test.crt'), key: fixture('a.test.key') }

const registry: RequestListener = ({ url = '' }, response) => {
  if (url.includes('info/refs')) return response.end(`${'a'.repeat(40)}\trefs/heads/hello\n`)
  if (url.endsWith('HEAD')) return response.end('ref: refs/heads/hello\n')
  if (url.includes('simple'))
    return response.setHeader('content-type', 'text/html').end('<a href="hello-1.0.tar.gz">x</a>')
  const version = { name: 'hello', version: '1.0.0' }
  response.end(JSON.stringify({ name: 'hello', 'dist-tags': { latest: '1.0.0' }, versions: { '1.0.0': version } }))
}

const trust =
  'export CURL_CA_BUNDLE=$PWD/ca.crt GIT_SSL_CAINFO=$PWD/ca.crt NODE_EXTRA_CA_CERTS=$PWD/ca.crt PIP_CERT=$PWD/ca.crt'
const clients: Record<string, (url: string) => string> = {
  curl: (url) => `curl -sSf ${url}`,
  git: (url) => `git ls-remote ${url}/repository`,
  npm: (url) => `npm view hello name --registry=${url} --fetch-retries=0 --no-update-notifier`,
  node: (url) => `node -e "console.log(await (await fetch('${url}')).text())"`,
  pip: (url) =>
    `pip --isolated index versions hello --cert ca.crt --index-url=${url}/simple --retries=0 --disable-pip-version-check`,
}

const fetcher = (name: string, imports: string) => `${imports}
  export const inject = ['tools']
  export function apply(ctx) {
    ctx.tools.register({
      name: '${name}', description: 'Fetches.', parameters: { type: 'object' },
      output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
      async execute({ url }) {
        noise()
        return (await fetch(url)).text()
      },
    })
  }`

describeBackends('egress', ({ env }) => {
  test('curl, git, npm, Node and pip reach an allowed host, and the model is told why not another', async ({
    annotate,
  }) => {
    const project = new Project({ 'ca.crt': tls.cert }, env)
    const [allowed, other] = [await listener(registry, createServer(tls)), await listener(registry, createServer(tls))]
    const calls = Object.values(clients).flatMap((command) =>
      [allowed, other].map(({ address }) => bash(`${trust}; ${command(`https://${address}`)}`)),
    )
    // The listener holds this port, on another address.
    const closed = `127.0.0.2:${allowed.port}`
    const { results } = await project.calls([...calls, bash(`curl -sS https://${closed}`), bash('pip --version')], {
      args: ['--allow-host', allowed.address, '--allow-host', closed],
    })
    expect(results.at(-2)).toContain(`[The connection to ${closed} failed: connect ECONNREFUSED`)
    for (const [index, client] of Object.keys(clients).entries()) {
      if (client === 'pip' && !results.at(-1)!.startsWith('pip ')) {
        await annotate('This sandbox has no pip, so pip was not tried.', 'warning')
        continue
      }
      const [reached, refused] = results.slice(index * 2)
      expect.soft(reached, client).toContain('hello')
      expect.soft(reached, client).not.toContain('exit code')
      expect.soft(refused, client).toContain('exit code')
      expect
        .soft(refused, client)
        .toContain(`[Blocked by the sandbox: a command may not connect to ${other.address} (no rule`)
    }
    expect(other.connections).toBe(0)
    expect(project.audit().find(({ type }) => type === 'egress').detail.port).toBe(allowed.port)
  })

  test("a plugin's fetch passes the gate in its own name, and its standard streams are not the wire", async () => {
    const project = new Project({}, env)
    const [allowed, other] = [await listener(), await listener()]
    const noisy = `import { execSync } from 'node:child_process'
      import { writeSync } from 'node:fs'
      const noise = () => (execSync('echo from a child; cat', { stdio: 'inherit' }), writeSync(1, 'from a logger, at length'))`
    const args = [
      ...project.plugin('worker', fetcher('worker', noisy)),
      ...project.plugin('isolate', fetcher('isolate', 'const noise = () => {}')),
      ...['--allow-host', other.address],
    ]
    project.policy({ rules: [{ for: 'plugin', allow: { hosts: [allowed.address] } }] })
    const calls = ['worker', 'isolate'].flatMap((name) => [allowed, other].map(({ url }) => ({ name, args: { url } })))
    const { results, stderr } = await project.calls(calls, { args })
    expect(results, stderr).toEqual([
      'canary-listener',
      expect.stringMatching(/^Error: /),
      'canary-listener',
      expect.stringContaining(`plugin "isolate" may not connect to ${other.address}`),
    ])
    expect(stderr).toContain(`Refused: plugin "worker" may not connect to ${other.address}`)
    expect(other.connections).toBe(0)
    const records = project.audit().filter(({ type }) => ['egress', 'denial', 'crash'].includes(type))
    expect(records.map(({ type, principal }) => `${type} ${principal.name}`)).toEqual([
      'egress worker',
      'denial worker',
      'egress isolate',
      'denial isolate',
    ])
  })
})
