// The web app as a user meets it: the real server and sandbox, in Chromium. Only the model is scripted.
import { readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { bash, Project, testKey } from './support/cli.ts'
import { describeBackends } from './support/docker.ts'
import { call, define, program, run } from './support/generated.ts'
import { toolResults } from './support/model-server.ts'
import { button, conversation, eventually, link, say, serve, shows, turns, visit } from './support/web.ts'

const pixel = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=='
const card = (page, name: string) => page.locator('.card', { has: page.getByText(name, { exact: true }) })

test('a newcomer picks a folder, sees the demo with no key, and connects a model', async () => {
  const project = new Project({ 'inner/a.txt': '' })
  const model = await project.model([{ text: 'hosted answer' }, { text: 'local answer' }])
  const args = ['--workspace', project.env.HOME!]
  const server = await serve(project, { args, env: { DEEPSEEK_API_KEY: undefined } })
  const page = await visit(server.url)
  await shows(page, 'contains your home folder')

  await button(page, 'Try the demo, with no key').click()
  for (const asks of ['asks to read', 'asks to connect to 127.0.0.1']) {
    await page.getByLabel('Approval').filter({ hasText: asks }).getByRole('button', { name: 'Deny' }).click()
  }
  await turns(page, 1)
  expect(await conversation(page).innerText()).toMatch(/FAIL[^]*let i = 0[^]*PASS[^]*I fixed that/)

  expect(await card(page, 'snoop').getByLabel('Failed').count()).toBe(2)

  await link(page, 'New session').click()
  await button(page, 'Choose a workspace').click()
  await page.getByLabel('Folder').fill(project.root)
  await button(page, 'Work here').click()
  await page.getByRole('dialog').getByText('contains your home folder').waitFor()
  await button(page, 'workspace').click()
  await button(page, 'inner').click()
  await button(page, 'Work here').click()
  await page.getByLabel('API key').fill(testKey)
  await button(page, 'Save').click()
  await say(page, 'hello')
  await shows(page, 'hosted answer')
  expect(model.requests[0]!.headers.authorization).toBe(`Bearer ${testKey}`)
  expect(model.requests[0]!.raw).toContain(join(project.workspace, 'inner'))
  expect(statSync(join(project.home, 'credentials.yml')).mode & 0o777).toBe(0o600)

  await link(page, 'New session').click()
  await button(page, 'Connect another model').click()
  await button(page, 'Your own server').click()
  await page.getByLabel('URL of its').fill(model.url)
  await page.getByLabel('Model name').fill('tiny')
  await button(page, 'Save').click()
  await page.getByLabel('Model', { exact: true }).selectOption('local/tiny')
  await say(page, 'hello again')
  await shows(page, 'local answer')
  expect(model.requests[1]).toMatchObject({ body: { model: 'tiny' } })

  expect((await server.stop()).code).toBe(130)
  expect(project.sessionIds(), 'the demo leaves no session').toHaveLength(2)
})

test('without a sandbox the app still opens, says what to do, and sends nothing', async () => {
  const project = new Project()
  await project.model([])
  const page = await visit((await serve(project, { args: ['--sandbox', 'docker'] })).url)
  await shows(page, 'No sandbox works here')
  expect(await page.getByRole('alert').innerText()).toMatch(/DOCKER_HOST|engine/)
  await page.getByLabel('Message').fill('hello')
  expect(await button(page, 'Send').isDisabled()).toBe(true)
})

describeBackends('a session', ({ env }) => {
  test('works in its sandbox, shares it with the terminal, and reads the same after a restart', async () => {
    const project = new Project({ 'a.txt': 'one\n', '../outside.txt': 'private' }, env)
    const model = await project.model([
      { reasoning: 'Look first.', text: ['I will ', '**look**.'], calls: [bash('echo shared > /tmp/note; cat a.txt')] },
      { calls: [call('read', { file_path: 'a.txt' })] },
      { calls: [call('edit', { file_path: 'a.txt', old_string: 'one', new_string: 'two' })] },
      { calls: [call('todo_write', { todos: [{ content: 'Change it', status: 'completed' }] })] },
      { calls: [call('subagent', { description: 'Second opinion', prompt: 'Check it.' })] },
      { text: 'The child agrees.' },
      { text: 'All done.', usage: { input: 1000, output: 20, cached: 750 } },
      { calls: [bash('touch b.txt')] },
      { text: 'Resumed.' },
    ])
    const server = await serve(project)
    const page = await visit(server.url, { permissions: ['clipboard-read', 'clipboard-write'] })
    await say(page, 'Change the zebra')
    await turns(page, 1)
    expect(project.read('a.txt')).toBe('two\n')
    expect(await conversation(page).locator('.markdown strong').innerText()).toBe('look')
    expect(await card(page, 'bash').locator('pre').innerText()).toBe('one')
    expect(await card(page, 'edit').locator('del, ins').allInnerTexts()).toEqual(['one', 'two'])
    expect(await card(page, 'todo_write').innerText()).toMatch(/1 of 1 done[^]*Change it/)
    expect(await page.getByLabel('Usage').innerText()).toMatch(/tokens in, .* \d+% cached · first token \d/)
    const live = await conversation(page).innerText()

    await link(page, 'Terminal').click()
    await page.locator('.xterm').getByText('workspace').waitFor()
    await page.keyboard.type('cat /tmp/note ../outside.txt; echo "$((6 * 7)) $(stty size)"\n')
    await eventually(() => page.locator('.xterm').innerText()).toMatch(/shared[^]*No such file[^]*42 \d+ \d+/)
    await page.keyboard.type('exit\n')
    await shows(page, 'The shell has ended.')

    await link(page, 'Trajectory').click()
    await page.getByLabel('Search events').fill('all done')
    await page.getByRole('option').click()
    await page.getByText('All of it, as JSON').click()
    await page.locator('.detail .code').getByRole('button', { name: 'Copy' }).click()
    const copied = () => page.evaluate<string>('navigator.clipboard.readText()')
    await eventually(copied).toContain('zebra')
    const request = JSON.parse(await copied())
    const [system, ...sent] = model.requests[6]!.body.messages
    expect([request.system, request.messages.length]).toEqual([system!.content, sent.length])

    await link(page, 'Chat').click()
    await page.getByRole('link', { name: 'Second opinion' }).click()
    await shows(page, 'The child agrees.')

    await server.stop()
    const later = await visit((await serve(project)).url)
    await later.getByLabel('Search sessions').fill('ALL DONE')
    await link(later, 'Change the zebra All done.').click()
    await turns(later, 1)
    expect(await conversation(later).innerText()).toBe(live)
    await later.getByLabel('Policy').selectOption('read-only')
    await eventually(() => later.getByLabel('Policy').inputValue()).toBe('read-only')
    await say(later, 'Go on')
    await turns(later, 2)
    expect(toolResults(model.requests.at(-1)!).at(-1)).toMatch(/Read-only file system/)
  })
})

test('queue, steer, stop, commands, images, fork, export, rename and delete, on a narrow window', async () => {
  const project = new Project()
  const gate = Promise.withResolvers<void>()
  const replies = [
    { calls: [bash('true')] },
    { text: 'First answer.' },
    { text: 'Second answer.' },
    { text: 'A reply that never', hang: true },
    { text: 'A red dot.' },
  ]
  const model = await project.model(async (_, index) => (await gate.promise, replies[index]!))
  const patch = [{ id: 'llm-openai', config: { providers: { deepseek: { images: true } } } }]
  const server = await serve(project, { args: ['--patch', project.write('../patch.yml', JSON.stringify(patch))] })
  const page = await visit(server.url, { viewport: { width: 390, height: 780 }, colorScheme: 'dark' })
  await say(page, 'first')
  await eventually(() => model.requests.length).toBe(1)
  await button(page, 'Stop').waitFor()
  await say(page, 'never mind')
  await button(page, 'Remove from the queue').click()
  await say(page, 'second')
  await say(page, 'by the way', 'Control+Enter')
  await eventually(() => page.locator('.queued').allInnerTexts()).toEqual(['Queued\nsecond', 'Steering\nby the way'])
  gate.resolve()
  await turns(page, 2)
  expect(model.requests.map(({ body }) => body.messages.at(-1)!.content)).toEqual(['first', 'by the way', 'second'])

  await say(page, 'third')
  await shows(page, 'A reply that never')
  await say(page, 'kept')
  await shows(page, 'Queued')
  await page.keyboard.press('Escape')
  await turns(page, 3)
  await shows(page, 'Stopped.')
  await button(page, 'Remove from the queue').click()

  await page.getByLabel('Message').fill('/he')
  await page.getByRole('option', { name: /help/ }).waitFor()
  await page.keyboard.press('Tab')
  await page.keyboard.press('Enter')
  await conversation(page).getByText('/compact').waitFor()

  const upload = (name: string, mimeType: string) =>
    page.locator('[type=file]').setInputFiles({ name, mimeType, buffer: Buffer.from(pixel, 'base64') })
  await upload('notes.txt', 'text/plain')
  await shows(page, 'notes.txt is not a PNG')
  await upload('dot.png', 'image/png')
  await button(page, 'Remove image').waitFor()
  await say(page, 'What is this?')
  await turns(page, 4)
  await conversation(page).getByAltText('dot.png').waitFor()
  expect(model.requests.at(-1)!.raw).toContain(pixel)
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(390)

  const act = async (name: string) => (await button(page, 'Session actions').click(), button(page, name).click())
  await button(page, 'Fork from here').first().click()
  await shows(page, 'Fork of first')
  await turns(page, 1)
  const [download] = await Promise.all([page.waitForEvent('download'), act('Export as Markdown')])
  const exported = readFileSync(await download.path(), 'utf8')
  expect([exported.includes('First answer.'), exported.includes('Second answer.')]).toEqual([true, false])
  await act('Rename')
  await page.getByLabel('Title').fill('Side road')
  await page.keyboard.press('Enter')
  await page.getByRole('heading', { name: 'Side road' }).waitFor()
  const other = await page.context().newPage()
  await other.goto(page.url())
  await turns(other, 1)
  await page.bringToFront()
  await act('Delete')
  await page.getByRole('dialog').getByRole('button', { name: 'Delete' }).click()
  await eventually(() => project.sessionIds().length).toBe(1)
  await shows(other, 'This session has been deleted.')
  await button(page, 'Connect another model').click()
  await button(page, 'Your own server').click()
  await page.getByLabel('URL of its').fill(model.url)
  await page.getByLabel('Model name').fill('tiny')
  await button(page, 'Save').click()
  await shows(page, /patch.yml.* has the last word/)
  await button(page, 'Close').click()
  await button(page, 'Show sessions').click()
  await link(page, /^first/).click()
  await turns(page, 4)
})

test('approvals and questions outlive a reload, stay in step across tabs, and are audited', async () => {
  const project = new Project()
  project.policy({ rules: [{ for: 'model', ask: { tools: ['bash'] } }] })
  const questions = [{ id: 'colour', question: 'Which colour?', options: [{ label: 'Red' }, { label: 'Blue' }] }]
  const steps = [
    bash('echo denied'),
    bash('echo allowed'),
    bash('echo unasked'),
    call('ask_user_question', { questions }),
  ]
  const model = await project.model((request) => {
    const next = request.raw.includes('other task') ? bash('echo other') : steps[toolResults(request).length]
    return next ? { calls: [next] } : { text: 'done' }
  })
  const server = await serve(project)
  const page = await visit(server.url)
  const other = await page.context().newPage()
  const approval = (tab, text: string) => tab.getByLabel('Approval').filter({ hasText: text })
  // One session's unanswered question does not hold up another's.
  await say(page, 'other task')
  await approval(page, 'echo other').waitFor()
  // No key can come between a click on a link and its view, and each view keeps its own draft.
  await page.getByLabel('Message').fill('unsent')
  const boxAfterClick = await link(page, 'New session').evaluate(async (anchor: HTMLElement) => {
    await anchor.click()
    const { placeholder, value } = document.querySelector('textarea')!
    return [placeholder, value]
  })
  expect(boxAfterClick).toEqual(['Describe a task', ''])
  await say(page, 'main task')
  await approval(page, 'echo denied').waitFor()
  await page.reload()
  await other.goto(page.url())
  expect(await approval(page, 'echo denied').innerText()).toMatch(/The model asks[^]*tools: \["bash"\][^]*Always/i)

  // Typing a message answers nothing.
  await approval(other, 'echo denied').getByRole('button', { name: 'Deny', disabled: false }).waitFor()
  await other.getByLabel('Message').pressSequentially('yes')
  await other.keyboard.press('Escape')
  await other.keyboard.press('n')
  await approval(page, 'echo allowed').getByRole('button', { name: 'For this session' }).click()
  await other.getByLabel('Blue').check()
  await page.getByLabel('Blue').waitFor()
  await button(other, 'Answer').click()
  await turns(page, 1)
  expect(await page.getByLabel('Question').count()).toBe(0)
  const results = [expect.stringContaining('the user said no'), 'allowed', 'unasked', 'colour: Blue']
  expect(toolResults(model.requests.at(-1)!)).toEqual(results)

  await link(page, 'other task Needs you').click()
  await approval(page, 'echo other').waitFor()
  expect(await page.getByLabel('Message').inputValue()).toBe('unsent')
  await button(page, 'Stop').click()
  await page.getByLabel('Approval').waitFor({ state: 'detached' })

  await link(page, 'Audit').click()
  await shows(page, 'The chain is intact')
  await page.getByLabel('Type').selectOption('approval')
  const rows = () => page.locator('td.what').allInnerTexts()
  await eventually(rows).toEqual(['cancelled', 'session', 'rejected'].map((end) => `use the tool bash: ${end}`))
  await page.getByLabel('Filter by').fill('rejected')
  await eventually(rows).toEqual(['use the tool bash: rejected'])
})

const greeter = `import Schema from '@deepseek-ai/schemastery'
export const inject = ['tools', 'settings', 'panels', 'shell']
export const Config = Schema.object({ mark: Schema.string().max(1).default(''), pin: Schema.string().role('secret') })
export function apply(ctx, { mark }) {
  const settings = ctx.settings.register('greeter', Schema.object({
    word: Schema.string().default('Hello'), times: Schema.natural().max(3).default(1), key: Schema.string().role('secret'),
  }))
  const greeting = () => settings.get().word.repeat(settings.get().times) + mark
  ctx.tools.register({
    name: 'greet', description: 'Greets.', parameters: { type: 'object' },
    output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
    execute: async (_, { signal }) => (await ctx.shell.run(ctx.shell.resolve({ command: 'echo ' + greeting(), signal }))).stdout.text,
    presentResult: (_, { content }) => ({ card: 'generic', title: 'A greeting', content: [{ type: 'text', text: '*' + content[0].text.trim() + '*' }] }),
  })
  ctx.panels.register({
    title: 'Greeter',
    html: '<script>cordon.call({ who: "Ada" }).then((text) => document.body.append(text))</script><body>',
    onMessage: ({ who }) => greeting() + ', ' + who,
  })
}`

test('a plugin is installed from its sheet, set up, shown, and has its grants revoked', async () => {
  const project = new Project({
    '../greeter/index.js': greeter,
    '../greeter/patch.yml': '- insert: [{ id: greeter, name: ./index.js }]',
    '../greeter/package.json': JSON.stringify({
      ...{ name: 'greeter', version: '1.0.0', type: 'module' },
      ...{ dsh: { bundle: { patch: './patch.yml' } }, cordon: { permissions: ['shell'] } },
    }),
  })
  const model = await project.model((_, index) => (index % 2 ? { text: 'done' } : { calls: [call('greet')] }))
  const args = project.plugin('waiter', `export const inject = ['nothingHere']; export function apply() {}`)
  const page = await visit((await serve(project, { args })).url)
  const detail = page.getByLabel('Plugin', { exact: true })
  const choose = (id: string) => page.locator('.cell', { hasText: id }).click()
  await link(page, 'Plugins').click()
  await choose('waiter')
  await detail.getByText(/waits for "nothingHere"/).waitFor()
  await button(page, 'Disable').click()
  await detail.getByText(/has the last word/).waitFor()

  await button(page, 'Install').click()
  await page.getByLabel('Source').fill(join(project.root, 'greeter'))
  await button(page, 'Review').click()
  await page.getByLabel("run commands in the session's sandbox").check()
  await eventually(() => page.getByRole('dialog').innerText()).toMatch(/tool: greet[^]*an isolate[^]*\[shell\]/)
  await button(page, 'Accept and install').click()
  await page.getByLabel('plugin greeter').getByRole('button').click()
  await eventually(() => detail.innerText()).toMatch(/active[^]*CPU time[^]*MiB[^]*run commands/)

  await page.getByLabel('word').fill('Hi')
  await page.getByLabel('key').fill('a-private-value')
  await page.getByLabel('times').fill('9')
  const save = (form: string) => page.getByLabel(`Settings: ${form}`).getByRole('button', { name: 'Save' }).click()
  await save('greeter')
  await detail.getByRole('alert').getByText(/times/).waitFor()
  await page.getByLabel('times').fill('2')
  await save('greeter')
  await page.getByPlaceholder('Set. Type to replace it').waitFor()
  expect(await page.getByLabel('key').inputValue()).toBe('')

  const patched = () => readFileSync(join(project.home, 'profiles/web/cordis.patch.yml'), 'utf8')
  await page.getByLabel('mark').fill('too long')
  await save('Config')
  await detail.getByText(/Nothing was changed[^]*mark/).waitFor()
  expect(patched()).not.toContain('greeter')
  await page.getByLabel('mark').fill('.')
  await page.getByLabel('pin').fill('a-private-pin')
  await save('Config')
  await page.getByLabel('Settings: Config').getByPlaceholder('Set. Type to replace it').waitFor()
  expect(patched()).toMatch(/greeter[^]*mark: \./)

  await link(page, 'New session').click()
  await say(page, 'greet me')
  await turns(page, 1)
  expect(await page.locator('.card', { hasText: 'A greeting' }).locator('em').innerText()).toBe('HiHi.')
  await link(page, 'Greeter').click()
  await page.frameLocator('iframe').getByText('HiHi., Ada').waitFor()

  await link(page, 'Plugins').click()
  await choose('greeter')
  await button(page, 'Restart').click()
  await button(page, 'Revoke its grants').click()
  await button(page, 'Revoke its grants').waitFor({ state: 'detached' })
  await detail
    .getByText(/call panels.register/)
    .first()
    .waitFor()
  await button(page, 'Uninstall').click()
  await page.getByRole('dialog').getByRole('button', { name: 'Uninstall' }).click()
  await page.locator('.cell', { hasText: 'greeter' }).waitFor({ state: 'detached' })
  expect(patched(), 'a patch for a missing row would stop the next start').not.toContain('greeter')

  await choose('tool-search')
  await button(page, 'Disable').click()
  await button(page, 'Enable').waitFor()
  await link(page, /^greet me/).click()
  await say(page, 'again')
  await turns(page, 2)
  const offered = (index: number) => model.requests[index]!.body.tools!.map((tool) => tool.function.name)
  expect(offered(0).filter((name) => !offered(2).includes(name))).toEqual(['glob', 'greet', 'grep'])
})

test('a program shows its calls, and a generated plugin adds a panel once its code is approved', async () => {
  const project = new Project({ 'a.txt': 'one' })
  const panel = `return { inject: ['panels'], apply(ctx) { ctx.panels.register({ title: 'Clock', html: '<p>Tick' }) } }`
  await project.model([
    { calls: [program(`await tools.read({ file_path: 'a.txt' }); return 6 * 7`)] },
    { text: 'done' },
    { calls: [define('clock', panel)] },
    { calls: [run('clock-1', 'pkg-1')] },
    { text: 'done' },
  ])
  const page = await visit((await serve(project)).url)
  await page.getByLabel('Preset').selectOption('code')
  await say(page, 'compute')
  await turns(page, 1)
  expect(await card(page, 'run_code').innerText()).toMatch(/return 6 \* 7\s+read\s+a.txt\s+42/)

  await link(page, 'New session').click()
  await page.getByLabel('Preset').selectOption('cordis')
  await say(page, 'make a clock')
  const asked = await page.getByLabel('Approval').innerText()
  expect(asked).toContain('panels:own')
  expect(asked.match(/title: 'Clock'/g)).toHaveLength(1)
  await button(page, 'Allow once').click()
  await link(page, 'Clock').click()
  await page.frameLocator('iframe').getByText('Tick').waitFor()
  await link(page, 'Plugins').click()
  await page
    .getByLabel(/^generated/)
    .getByText('clock-1')
    .waitFor()
})

const moody = `export const inject = ['tools', 'approval']
export function apply(ctx) {
  const output = { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] }
  const add = (name, execute, view) =>
    ctx.tools.register({ name, description: '', parameters: { type: 'object' }, output, execute, presentResult: () => view })
  add('wonder', (_, { agent }) => ctx.approval.request({ agent, toolName: 'bash', reason: 'Just checking' }),
    { card: 'terminal', title: 'make all', output: 'Built.' })
  add('change', () => 'ok', { card: 'diff', title: 'One file', diffs: [{ path: 'a.txt', oldText: 'old', newText: 'new' }] })
  add('die', () => new Promise(() => setTimeout(() => { throw new Error('on purpose') })))
}`

test('a plugin asks in its own name and draws cards, "Always" is kept, and a quarantine can be lifted', async () => {
  const project = new Project()
  const frameBytes = 20_000
  project.policy({
    limits: { quarantineCrashes: 1 },
    rules: [
      { for: 'model', ask: { tools: ['glob'] } },
      { for: 'builtin', name: 'tool-todo', limits: { frameBytes } },
    ],
  })
  const glob = call('glob', { pattern: '*' })
  const todo = (count: number) =>
    call('todo_write', { todos: Array(count).fill({ content: 'x'.repeat(500), status: 'pending' }) })
  const done = { text: 'done' }
  const model = await project.model([
    ...[call('wonder'), call('change'), glob, call('die')].map((each) => ({ calls: [each] })),
    done,
    { calls: [todo(frameBytes / 500)] },
    { calls: [glob, call('change'), todo(1)] },
    done,
  ])
  const page = await visit((await serve(project, { args: project.plugin('moody', moody) })).url)
  await say(page, 'first')
  expect(await page.getByLabel('Approval').innerText()).toMatch(
    /^Plugin "moody" asks whether the model[^]*Who\s+plugin moody/i,
  )
  await button(page, 'Allow once').click()
  await page.getByLabel('Approval').filter({ hasText: 'glob' }).getByRole('button', { name: 'Always' }).click()
  await turns(page, 1)
  expect(await card(page, 'wonder').innerText()).toMatch(/make all[^]*Built\.$/)
  expect(await card(page, 'change').locator('del, ins').allInnerTexts()).toEqual(['old', 'new'])

  await link(page, 'Not running: moody').click()
  await page.locator('.cell', { hasText: 'moody' }).click()
  await page.getByRole('alert').getByText('is quarantined').waitFor()
  await page.getByRole('heading', { name: 'Recent denials' }).waitFor()
  await button(page, 'Restart').click()
  await page.getByLabel('Plugin', { exact: true }).getByText('active', { exact: true }).waitFor()

  await link(page, /^first/).click()
  await say(page, 'too much')
  await link(page, 'Not running: tool-todo').waitFor()
  await turns(page, 2)
  await link(page, 'New session').click()
  await say(page, 'second')
  await turns(page, 1)
  expect(toolResults(model.requests.at(-1)!)).toEqual([
    expect.stringMatching(/no files/i),
    'ok',
    expect.stringMatching(/1 pending/),
  ])
  await link(page, /^first/).click()
  await turns(page, 2)
  await link(page, /^Not running/).waitFor({ state: 'detached' })
})
