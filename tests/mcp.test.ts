// Against the published reference servers, and a small one that misbehaves on request.
import { randomUUID } from 'node:crypto'
import { realpathSync } from 'node:fs'
import { join } from 'node:path'
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js'
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js'
import { createServer } from '@modelcontextprotocol/server-everything/dist/server/index.js'
import { expect, onTestFinished, test } from 'vitest'
import { bash, Project } from './support/cli.ts'
import { describeBackends } from './support/docker.ts'
import { serve } from './support/serve.ts'

const modules = realpathSync(join(import.meta.dirname, '../node_modules'))
const published = (name: string, ...args: string[]) => ({
  command: 'node',
  args: [join(modules, '@modelcontextprotocol', name, 'dist/index.js'), ...args],
  allow: { paths: [modules] },
})
const call = (server: string, tool: string, args = {}) => ({ name: `mcp__${server}__${tool}`, args })
const configure = (project: Project, mcpServers: object, path = '../cordon-home/mcp.json') =>
  project.write(path, JSON.stringify({ mcpServers }, null, '\t'))
const containing = (...texts: string[]) => texts.map((text) => expect.stringContaining(text))

const scripted = `
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }))
const tools = ['crash', 'hang', 'grow', 'get', 'odd.name'].map((name) => ({ name, inputSchema: { type: 'object' } }))
require('readline').createInterface({ input: process.stdin }).on('line', async (line) => {
  const { id, method, params } = JSON.parse(line)
  const say = (text) => send({ id, result: { content: [{ type: 'text', text }] } })
  if (method === 'initialize') send({ id, result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 's', version: '1' } } })
  if (method === 'tools/list') send({ id, result: params?.cursor ? { tools: tools.slice(2) } : { tools: tools.slice(0, 2), nextCursor: 'more' } })
  if (method !== 'tools/call' || params.name === 'hang') return
  if (params.name === 'crash') throw new Error('out of cheese')
  if (params.name === 'get') return say(await fetch(params.arguments.url).then((reply) => reply.text(), () => 'refused'))
  if (params.name === 'grow') tools.push({ name: 'new', inputSchema: { type: 'object' } }), send({ method: 'notifications/tools/list_changed' })
  say('ran ' + params.name)
})`
const small = { command: 'node', args: ['-e', scripted] }

describeBackends('stdio MCP servers', ({ env }) => {
  test('each has its own sandbox, grants and secrets', async () => {
    const secrets = { ONE_TOKEN: 'one-secret-value', TWO_TOKEN: 'two-secret-value', CANARY: 'canary-variable' }
    const project = new Project({ 'a.txt': 'workspace-text' }, { ...env, ...secrets })
    const files = published('server-filesystem', '/')
    configure(project, {
      everything: {
        ...published('server-everything'),
        env: { KEY: '${ONE_TOKEN}', MODE: '${UNSET:-plain}', PASSWORD: 'written-out' },
      },
      reader: { ...files, env: { KEY: '${TWO_TOKEN}' }, allow: { paths: [modules], permissions: ['workspace:read'] } },
      blind: files,
    })
    const path = join(project.workspace, 'a.txt')
    const { results, stderr, model } = await project.calls([
      call('everything', 'get-sum', { a: 2, b: 3 }),
      call('everything', 'get-sum', { a: 'two' }),
      call('reader', 'read_text_file', { path }),
      call('reader', 'write_file', { path, content: 'changed' }),
      call('blind', 'read_text_file', { path }),
      call('everything', 'get-env'),
      bash('env'),
    ])
    expect(results.slice(0, 5), stderr).toEqual(
      containing('is 5', 'invalid arguments', 'workspace-text', 'EROFS', 'Error: '),
    )
    expect(JSON.parse(results[5]!)).toMatchObject({
      KEY: '[redacted:ONE_TOKEN]',
      MODE: 'plain',
      PASSWORD: '[redacted:PASSWORD]',
    })
    expect(results[5]).not.toMatch(/TWO_TOKEN|DEEPSEEK|canary/)
    expect(results[6]).not.toContain('redacted')
    expect(model.requests.at(-1)!.raw).not.toContain('secret-value')
    expect(project.read('a.txt')).toBe('workspace-text')
    const handed = project.audit().filter(({ type, principal }) => type === 'secret' && principal.kind === 'mcp')
    expect(handed.map(({ principal, detail }) => `${principal.name} ${detail.name}`).sort()).toEqual([
      'everything ONE_TOKEN',
      'reader TWO_TOKEN',
    ])
  })
})

test('a server reaches only its own hosts, and one that crashes, hangs or cannot start harms nothing else', async () => {
  const site = await serve((_, response) => response.end('page'))
  const project = new Project()
  configure(project, {
    small,
    slow: { ...small, toolCallTimeoutMs: 100 },
    online: { ...small, allow: { hosts: [site] } },
    missing: { command: 'no-such-program' },
    hidden: { command: 'node', args: [project.write('../outside/server.js', scripted)] },
    keyless: { ...small, env: { KEY: '${NO_SUCH_TOKEN}' } },
    off: { command: 'no-such-program', disabled: true },
  })
  const url = `http://${site}/`
  const calls = [
    call('small', 'grow'),
    call('small', 'get', { url }),
    call('online', 'get', { url }),
    call('slow', 'hang'),
  ]
  const { code, results, stderr, model } = await project.calls(
    [...calls, call('small', 'new'), call('small', 'crash'), call('small', 'grow')],
    { args: ['--allow-host', site] },
  )
  expect(code, stderr).toBe(0)
  expect(results).toEqual(
    containing('ran grow', 'refused', 'page', 'timed out', 'ran new', 'The server exited', 'ran grow'),
  )
  expect(model.requests[0]!.raw).toMatch(/"mcp__small__odd_name_[0-9a-f]{8}"/)
  for (const line of [
    /MCP server "small" may not connect to/,
    /mcp:missing.*no-such-program was not found/,
    /mcp:hidden.*paths under its "allow"/,
    /mcp:keyless.*It needs NO_SUCH_TOKEN/,
  ]) {
    expect(stderr).toMatch(line)
  }
  expect(stderr).not.toContain('mcp:off')
})

test('an HTTP server is reached through the gate, with its header', async () => {
  const connect = async (transport) => {
    const { server, cleanup } = createServer()
    onTestFinished(() => cleanup())
    await server.connect(transport)
    return transport
  }
  const streamable = await connect(new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID }))
  let legacy: SSEServerTransport
  let visits = 0
  const address = await serve(async (request, response) => {
    visits++
    if (request.headers.authorization !== 'Bearer remote-secret') response.writeHead(401).end('Who are you?')
    else if (request.url === '/mcp') await streamable.handleRequest(request, response)
    else if (request.method === 'POST') await legacy.handlePostMessage(request, response)
    else await connect((legacy = new SSEServerTransport('/messages', response)))
  })
  const project = new Project({}, { REMOTE_TOKEN: 'remote-secret' })
  const headers = { Authorization: 'Bearer ${REMOTE_TOKEN}' }
  const url = `http://${address}/mcp`
  configure(project, {
    remote: { url, headers },
    old: { type: 'sse', url: `http://${address}/sse`, headers },
    anonymous: { url },
  })
  const calls = ['remote', 'old'].map((server) => call(server, 'echo', { message: server }))

  project.policy({ rules: [{ for: 'mcp', deny: { hosts: [address] } }] })
  expect((await project.calls(calls)).results).toEqual(containing('no tool named', 'no tool named'))
  expect(visits).toBe(0)

  project.policy({})
  const { results, stderr } = await project.calls(calls)
  expect(results, stderr).toEqual(['Echo: remote', 'Echo: old'])
  expect(stderr).toMatch(/mcp:anonymous.*Status 401/)
  expect(project.audit().find(({ type }) => type === 'egress').principal.kind).toBe('mcp')
})

test("a project's servers start only once trusted, and a patch's row grants nothing", async () => {
  const project = new Project({}, { SOME_TOKEN: 'some-secret-value' })
  const servers = { local: small }
  configure(project, servers, '.mcp.json')
  configure(project, servers, '.cordon/mcp.json')
  const config = { transport: 'stdio', ...small }
  const rows = [
    { id: 'plain', name: '@deepseek-ai/dsh-mcp-client', config: { ...config, serverName: 'plain' } },
    {
      id: 'greedy',
      name: 'cordon:mcp-client',
      config: { ...config, serverName: 'greedy', env: { KEY: '${SOME_TOKEN}' } },
    },
  ]
  const args = ['--patch', project.write('../rows.yml', JSON.stringify([{ insert: rows }]))]
  const before = await project.calls(
    ['local', 'plain', 'greedy'].map((server) => call(server, 'grow')),
    { args },
  )
  expect(before.results).toEqual(containing('no tool named', 'ran grow', 'no tool named'))
  expect(before.stderr).toMatch(/Ignoring .mcp.json[^]*MCP server "greedy" may not use the secret SOME_TOKEN/)
  await project.cordon(['policy', 'trust'])
  expect((await project.calls([call('local', 'grow')])).results).toEqual(['ran grow'])
})

test.for([
  [{ comand: 'x' }, /mcp.json:4:4: Unknown key "comand". Did you mean "command"/],
  [{ command: 'x', args: ['--token', '${TOKEN}'] }, /TOKEN cannot be on it. Pass it under "env"/],
  [{ command: 'x', allow: { host: [] } }, /mcp.json:6:5: Unknown key "host"/],
  [{ url: 'example.com/mcp' }, /"url" must start with/],
] as const)('a mistake in mcp.json is named: %j', async ([server, message]) => {
  const project = new Project()
  configure(project, { server })
  expect(await project.cordon(['policy', 'show'])).toMatchObject({ code: 2, stderr: expect.stringMatching(message) })
})

test("mcp.json may be written as an editor's is", async () => {
  const project = new Project()
  const text =
    '\ufeff// mine\r\n{ "servers": { // first\r\n "my docs": { /* remote */ "url": "https://mcp.example/a", }, } }'
  project.write('../cordon-home/mcp.json', text)
  expect((await project.cordon(['policy', 'show'])).stdout).toMatch(/my-docs[^]*mcp.example:443/)
})
