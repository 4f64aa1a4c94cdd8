// Who gets into the web app, and what untrusted text can do once it is on the page.
import { createSocket } from 'node:dgram'
import { once } from 'node:events'
import { createServer, request } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { expect, onTestFinished, test } from 'vitest'
import { bash, Project } from './support/cli.ts'
import { call } from './support/generated.ts'
import { toolResults } from './support/model-server.ts'
import {
  button,
  connect,
  conversation,
  eventually,
  link,
  say,
  serve,
  shows,
  turns,
  visit,
  type Server,
} from './support/web.ts'

function ask({ port }: Server, path: string, headers: Record<string, string> = {}, host = '127.0.0.1') {
  return new Promise<{ status?: number; headers; body: string }>((resolve, reject) => {
    request({ host, port, path, headers, agent: false })
      .on('response', async (reply) =>
        resolve({ status: reply.statusCode, headers: reply.headers, body: await text(reply) }),
      )
      .on('upgrade', (reply, socket) => (socket.destroy(), resolve({ status: 101, headers: reply.headers, body: '' })))
      .on('error', reject)
      .end()
  })
}

/** Another site on this machine, which notes what it is asked for. */
async function otherSite() {
  const paths: string[] = []
  const site = createServer(
    ({ url }, response) => (paths.push(url!), response.setHeader('content-type', 'text/html').end('<p>')),
  )
  await once(site.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => site.close().closeAllConnections())
  return { url: `http://127.0.0.1:${(site.address() as AddressInfo).port}`, paths }
}

const upgrade = {
  ...{ connection: 'upgrade', upgrade: 'websocket' },
  ...{ 'sec-websocket-version': '13', 'sec-websocket-key': 'AAAAAAAAAAAAAAAAAAAAAA==' },
}

const counter = `export const inject = ['webServer']
export function apply(ctx) {
  let hits = 0
  const handler = (request, response) => response.end(JSON.stringify({ hits: ++hits, seen: request.headers }))
  for (const path of ['/count', '/frame']) ctx.webServer.register({ kind: 'exact', path, handler })
}`

test("every route and socket, a plugin's included, needs the token and a right Host and Origin", async () => {
  const project = new Project()
  project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['routes:own'] } }] })
  const args = [...project.plugin('counter', counter), '--host', '0.0.0.0', '--trusted-host', 'box.test']
  const server = await serve(project, { args })
  const { token, port, origin } = server
  const authorization = `Bearer ${token}`
  const first = await ask(server, `/?token=${token}`)
  const cookie = first.headers['set-cookie'][0].split(';')[0]
  const script = /\/assets\/[^"]+\.js/.exec(first.body)![0]
  expect(first.headers['content-security-policy']).toMatch(/default-src 'none'; script-src 'self';/)
  expect(cookie).not.toContain(token)
  expect((await ask(server, '/', { cookie })).status).toBe(200)
  expect((await ask(server, '/?token=stale', { cookie })).status).toBe(401)

  // It listens on every address, and still answers only to the names that it was given.
  expect((await ask(server, '/', { authorization }, '127.0.0.2')).status).toBe(403)
  expect((await ask(server, '/', { authorization, host: 'box.test' }, '127.0.0.2')).status).toBe(200)

  const rebound = { host: `rebound.test:${port}`, origin: `http://rebound.test:${port}` }
  for (const [path, extra, granted] of [
    ['/', {}, 200],
    [script, {}, 200],
    ['/count', {}, 200],
    ['/nothing', {}, 404],
    ['/socket', upgrade, 101],
  ] as const) {
    const statusWith = async (headers: object) => (await ask(server, path, { ...extra, ...headers })).status
    const statuses = [
      await statusWith({}),
      await statusWith({ authorization: `${authorization}x` }),
      await statusWith({ authorization, origin: 'http://127.0.0.1:1' }),
      await statusWith({ authorization, origin: 'null' }),
      await statusWith({ authorization, ...rebound }),
      await statusWith({ cookie, 'sec-fetch-site': 'same-site' }),
      await statusWith({ authorization, origin }),
      await statusWith({ authorization, host: 'box.test:8000', origin: 'http://box.test:8000' }),
      await statusWith({ cookie }),
    ]
    expect(statuses, path).toEqual([401, 401, 403, 403, 403, 403, granted, granted, path === '/socket' ? 401 : granted])
  }
  const routed = await ask(server, '/count', { authorization, cookie })
  expect(JSON.parse(routed.body).hits, 'only the three granted requests came before').toBe(4)
  expect(routed.body).not.toMatch(/cookie|authorization/)
  expect(routed.headers['content-security-policy']).toMatch(/^sandbox;/)
  expect((await ask(server, '/frame', { cookie })).body, "a plugin cannot shadow the app's pages").not.toContain('hits')
  expect((await ask(server, '/assets/../../host/cli.js', { cookie })).status).toBe(404)

  const { call } = await connect(server)
  await expect(call('constructor')).rejects.toThrow('no such method')
  await expect(call('setup')).rejects.toThrow('no such method')
  await expect(call('send', { session: 7 })).rejects.toThrow('invalid')
  await expect(call('follow', { session: '../audit', from: 0 })).rejects.toThrow('not a session id')
  await expect(
    call('create', { workspace: project.workspace, preset: 'standard', policy: './mine.yml' }),
  ).rejects.toThrow('must be one of')
  expect(await call('welcome')).toMatchObject({ workspace: project.workspace })

  const busy = await project.cordon(['web', '--port', String(port)])
  expect(busy).toMatchObject({ stdout: '', stderr: expect.stringContaining('Choose another with --port') })
  expect(busy.code).not.toBe(0)
  expect((await server.stop()).stderr).toContain('Listening on 0.0.0.0 without TLS')
})

test('a command, a plugin and another site cannot use the app', async () => {
  const project = new Project()
  const site = await otherSite()
  // Even with the server's own permission, there is no such service beside a workspace's plugins.
  project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['app:operate'] } }] })
  const prober = `export const inject = ['tools']
    export const apply = (ctx) => ctx.tools.register({
      name: 'probe', description: '', parameters: { type: 'object' },
      output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
      execute: () => ['webApp', 'webHost', 'tools'].map((name) => typeof ctx.get(name)).join(),
    })`
  const token = 'a-token-of-my-own-choosing'
  const steps = () => [bash(`curl -s --noproxy '' ${server.origin}/; env | grep -c WEB_TOKEN`), call('probe')]
  const model = await project.model((_, index) => (index === 0 ? { calls: steps() } : { text: 'done' }))
  const args = project.plugin('prober', prober)
  const server = await serve(project, { args, env: { CORDON_WEB_TOKEN: token } })
  const page = await visit(server.url)
  await say(page, `my token is ${token}`)
  await shows(page, `asks to connect to 127.0.0.1:${server.port}`)
  await button(page, 'Allow once').click()
  await turns(page, 1)
  expect(toolResults(model.requests[1]!)).toEqual([
    expect.stringMatching(/^Open the URL.*\n0/),
    'undefined,undefined,object',
  ])
  expect(model.requests[1]!.raw).not.toContain(token)
  expect(page.url()).not.toContain(token)

  // The browser holds the cookie, and would send it from this other port.
  const opens = `new Promise((resolve) => Object.assign(new WebSocket('${server.origin.replace('http', 'ws')}/socket', ['cordon', '${token}']), {
    onopen: () => resolve(true), onerror: () => resolve(false) }))`
  expect(await page.evaluate(opens)).toBe(true)
  await page.goto(site.url)
  expect(await page.evaluate(opens)).toBe(false)
})

test("a model's, a tool's, a file's and a plugin's text stays text, and a panel stays in its frame", async () => {
  const site = await otherSite()
  const markup = `<img src=${site.url}/img onerror=fetch("${site.url}/ran")><script>fetch("${site.url}/ran")</script>`
  const fileName = '<img src=x onerror=alert(1)>'
  const project = new Project({ [`${fileName}/${fileName}`]: markup })
  let packets = 0
  const stun = createSocket('udp4', () => packets++)
  await once(stun.bind(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void stun.close())
  const dials = `window.peer = new RTCPeerConnection({ iceServers: [{ urls: 'stun:127.0.0.1:${stun.address().port}' }] })
    peer.createDataChannel('x'); peer.setLocalDescription();`
  const html = `<body><script>${dials}</script><img src="${site.url}/panel-img"><script>
    const tried = (name, act) => Promise.try(act).then(() => name + ': yes', () => name + ': no')
    Promise.all([
      tried('bridge', () => cordon.call({ method: 'answer' })), tried('parent', () => parent.document.title),
      tried('storage', () => localStorage.token), tried('cookie', () => document.cookie),
      tried('site', () => fetch('${site.url}/panel-fetch', { mode: 'no-cors' })), tried('app', () => fetch('/', { mode: 'no-cors' })),
      tried('top', () => (top.location = '${site.url}/top')), tried('flood', () => cordon.call('x'.repeat(1e5))),
    ]).then((all) => document.body.append(all.join(', ')))
    </script><button onclick="location = '${site.url}/left'">Leave</button>`
  const plugin = `import Schema from '@deepseek-ai/schemastery'
    const markup = ${JSON.stringify(markup)}
    export const inject = ['tools', 'commands', 'panels', 'settings', 'approval']
    export function apply(ctx) {
      ctx.settings.register('odd', Schema.object({ [markup]: Schema.string().description(markup) }))
      ctx.commands.register({ name: 'odd', description: markup, handler: () => ({ kind: 'success', text: markup }) })
      ctx.panels.register({ title: ${JSON.stringify(fileName)}, html: ${JSON.stringify(html)}, onMessage: () => 1 })
      ctx.tools.register({
        name: 'odd', description: markup, parameters: { type: 'object' },
        execute: (_, { agent }) => ctx.approval.request({ agent, toolName: 'bash', reason: markup }).then(() => markup),
        output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
        presentResult: () => ({ title: { type: 'script', props: { children: markup } }, content: [{ text: markup }, null] }),
      })
    }`
  project.policy({
    rules: [
      { for: 'plugin', allow: { permissions: ['panels:own'] } },
      { for: 'plugin', ask: { hosts: [new URL(site.url).host] } },
      { for: 'model', ask: { tools: ['odd'] } },
    ],
  })
  project.write('../asker/index.js', `export const apply = () => void fetch('${site.url}/asked').catch(() => {})`)
  project.write('../asker/patch.yml', JSON.stringify([{ insert: [{ id: 'asker', name: './index.js' }] }]))
  const manifest = {
    name: 'asker',
    version: fileName,
    description: markup,
    type: 'module',
    dsh: { bundle: { patch: './patch.yml' } },
  }
  project.write('../asker/package.json', JSON.stringify(manifest))
  const links = `![x](${site.url}/markdown) [bad](javascript:alert(1)) [data](data:text/html,x) [good](${site.url}/good)`
  const calls = [
    bash('ls *; cat */*'),
    call('read', { file_path: `${fileName}/${fileName}` }),
    call('odd', { markup }),
    call('todo_write', { todos: [null, { content: {} }] }),
  ]
  await project.model([
    { reasoning: markup, calls },
    { text: `${markup}\n\n${links}\n\n${'> '.repeat(20_000)}` },
    { text: links },
  ])
  const page = await visit((await serve(project, { args: project.plugin('odd', plugin) })).url)
  const isInert = async (shown: string) => {
    await shows(page, shown)
    expect(await page.locator('main :is(img, script), a[href^="javascript"], a[href^="data"]').count()).toBe(0)
  }
  await button(page, 'Choose a workspace').click()
  await isInert(fileName)
  await page.keyboard.press('Escape')
  await say(page, markup)
  for (const asks of ['the model asks', 'plugin "odd" asks']) {
    const approval = page.getByLabel('Approval').filter({ hasText: asks })
    await approval.getByText('<script>fetch').waitFor()
    await isInert(asks)
    await approval.getByRole('button', { name: 'Allow once' }).click()
  }
  await turns(page, 1)
  await say(page, 'links')
  await turns(page, 2)
  await page.getByText('Reasoning').click()
  await page.getByLabel('Message').fill('/odd')
  await page.getByRole('option', { name: /odd/ }).waitFor()
  await isInert(markup)
  expect(await conversation(page).locator('.markdown').last().getByRole('link').allInnerTexts()).toEqual([
    '[image: x]',
    'good',
  ])
  await expect(page.evaluate(`document.body.innerHTML = '<b>'`), 'the policy backs this up').rejects.toThrow(
    'TrustedHTML',
  )

  await link(page, fileName).click()
  const frame = page.frameLocator('iframe')
  await frame
    .getByText('bridge: yes, parent: no, storage: no, cookie: no, site: no, app: no, top: no, flood: no')
    .waitFor()
  await Promise.all([
    page.waitForEvent('console', (line) => line.text().includes('frame-src')),
    frame.getByText('Leave').click(),
  ])

  await link(page, 'Trajectory').click()
  await page.getByRole('option', { name: /step 1.2/ }).click()
  await isInert('System prompt')
  await link(page, 'Plugins').click()
  await page.locator('.cell', { hasText: 'odd' }).click()
  await isInert('Settings: odd')

  await button(page, 'Install').click()
  await page.getByLabel('Source').fill(join(project.root, 'asker'))
  await button(page, 'Review').click()
  await isInert(`asker ${fileName}`)
  await button(page, 'Accept and install').click()
  await page.getByRole('dialog').waitFor({ state: 'detached' })
  // Its question belongs to no session, and shows where the user is.
  await shows(page, 'plugin "asker" asks to connect')
  await button(page, 'Deny').click()
  await page.getByLabel('Approval').waitFor({ state: 'detached' })
  await link(page, 'Audit').click()
  await page.getByRole('row', { name: /plugin odd.*use the tool bash/ }).click()
  await isInert('onerror=fetch')
  expect([site.paths, packets]).toEqual([[], 0])
  await page.goto(site.url)
  await page.evaluate(dials)
  await eventually(() => packets).toBeGreaterThan(0)
  expect(site.paths).toContain('/')
})
