// Many sessions, long sessions, slow tabs and lost connections.
import { once } from 'node:events'
import { mkdirSync, writeFileSync } from 'node:fs'
import { connect as dial, createServer, type AddressInfo, type Socket } from 'node:net'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { bash, Project } from './support/cli.ts'
import { toolResults } from './support/model-server.ts'
import { button, connect, conversation, eventually, link, say, serve, shows, turns, visit } from './support/web.ts'

const words = (text: string) => [{ type: 'text', text }]

test('fifty sessions work at once past a tab that reads nothing, and give their sandboxes back', async () => {
  const sessions = 50
  const project = new Project()
  const everyoneHasAsked = Promise.withResolvers<void>()
  // By task, since on a slow machine the adapter may give up on a request that is held here, and send it again.
  const asked = new Set<string>()
  const model = await project.model(async (request) => {
    const task = String(request.body.messages.at(-1)!.content)
    if (task === 'flood') return { text: Array(64).fill('x'.repeat(128 * 1024)) }
    if (task === 'again') return { calls: [bash('cat /tmp/mine')] }
    if (toolResults(request).length > 0) return { text: 'done' }
    if (asked.add(task).size === sessions) everyoneHasAsked.resolve()
    await everyoneHasAsked.promise
    return { calls: [bash(`echo ${task} | tee /tmp/mine`)] }
  })
  const server = await serve(project, { args: ['--idle', '0.5'] })
  const [{ call }, slow] = await Promise.all([connect(server), connect(server)])
  const send = (session: string, text: string) => call('send', { session, content: words(text), steer: false })
  const start = async (text: string, before?: (session: string) => Promise<void>) => {
    const session = await call('create', { workspace: project.workspace, preset: 'standard' })
    await before?.(session)
    return (await send(session, text), session)
  }
  let overview = { sessions: [] }
  void call('overview', {}, (latest) => (overview = latest))
  const seqs: number[] = []
  const flooded = await start('flood', async (session) => {
    // A session may close before its first message.
    await eventually(() => overview.sessions.map(({ status }) => status)).toEqual(['stored'])
    void slow.call('follow', { session, from: 0 }, ({ events }) => seqs.push(...events.map(({ seq }) => seq)))
    slow.socket.pause()
  })
  const ids = await Promise.all(Array.from({ length: sessions }, (_, index) => start(`task-${index}`)))

  const outputs = () => [...new Set(model.requests.flatMap(toolResults))]
  await expect.poll(() => outputs().length, { timeout: 500_000 }).toBe(sessions)
  expect(outputs().sort()).toEqual(ids.map((_, index) => `task-${index}`).sort())
  await eventually(() =>
    overview.sessions.filter(({ status, hasSandbox }) => status === 'running' || hasSandbox),
  ).toEqual([])
  expect(overview.sessions).toHaveLength(sessions + 1)
  await send(ids[7]!, 'again')
  await eventually(() => toolResults(model.requests.at(-1)!)).toEqual(['task-7', 'task-7'])

  slow.socket.resume()
  await eventually(() => project.events(flooded).at(-1).seq - seqs.at(-1)!).toBe(0)
  expect(seqs).toEqual([...new Set(seqs)].sort((a, b) => a - b))
})

test('a tab that loses its connection shows each event once, and says when its token is stale', async () => {
  const project = new Project()
  const gate = Promise.withResolvers<void>()
  const replies = [{ text: 'Before.', calls: [bash('echo middle')] }, { text: 'While away.' }]
  await project.model(async (_, index) => (index === 1 && (await gate.promise), replies[index]!))
  let server = await serve(project)
  let isCut = false
  const open = new Set<Socket>()
  const cable = createServer((near) => {
    if (isCut) return near.destroy()
    const far = dial(server.port, '127.0.0.1')
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const)
      open.add(from.on('error', () => to.destroy()).pipe(to))
  })
  const cut = () => open.forEach((socket) => socket.destroy())
  await once(cable.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => (cable.close(), cut()))
  const page = await visit(server.url.replace(`:${server.port}`, `:${(cable.address() as AddressInfo).port}`))

  await say(page, 'go')
  await conversation(page).getByText('middle', { exact: true }).waitFor()
  isCut = true
  cut()
  await shows(page, 'Reconnecting')
  gate.resolve()
  await eventually(() => project.events().at(-1).type).toBe('turn/end')
  isCut = false
  await turns(page, 1)
  const rejoined = await conversation(page).innerText()
  expect(rejoined.match(/Before\.|While away\./g)).toEqual(['Before.', 'While away.'])
  await page.reload()
  await turns(page, 1)
  expect(await conversation(page).innerText()).toBe(rejoined)

  await server.stop()
  server = await serve(project)
  await page.getByText("This tab needs the server's token").waitFor()
})

test('a session of 10,000 events draws only what is near the screen, and all of it can be reached', async () => {
  const project = new Project()
  const message = (role: string, kind: string, content: object[]) => ({
    id: crypto.randomUUID(),
    role,
    content,
    source: { kind },
  })
  const events = Array.from({ length: 1250 }, (_, index) => {
    const [at, callId] = [{ turn: index + 1, step: 1 }, `call-${index}`]
    const call = { name: 'bash', arguments: JSON.stringify({ command: `make part-${index}` }) }
    const reply = [...words(`Answer **${index}**:\n\n- one\n- two`), { type: 'tool-call', id: callId, ...call }]
    const result = { type: 'tool-result', toolCallId: callId, content: words('a line of output\n'.repeat(20)) }
    return Object.entries({
      'turn/start': { turn: at.turn },
      'step/start': at,
      'user/message': message('user', 'user', words(`Question ${index}.`)),
      'assistant/message': { ...at, message: message('assistant', 'model', reply) },
      'tool/call': { ...at, callId, ...call },
      'tool/result': { ...at, message: message('user', 'tool', [result]) },
      'step/end': at,
      'turn/end': { turn: at.turn, reason: { kind: 'completed' } },
    })
  }).flat()
  const header = {
    version: 1,
    id: 'long',
    createdAt: 1,
    cwd: project.workspace,
    agentPreset: 'standard',
    sandbox: 'bwrap',
  }
  const records = [header, ...events.map(([type, data], seq) => ({ seq, time: seq * 20, type, data }))]
  mkdirSync(join(project.home, 'sessions/long'), { recursive: true })
  writeFileSync(
    join(project.home, 'sessions/long/events.jsonl'),
    records.map((each) => `${JSON.stringify(each)}\n`).join(''),
  )

  const page = await visit((await serve(project)).url)
  await link(page, /^Question 0/).click()
  await shows(page, 'Question 1249.')
  expect(await button(page, 'Fork from here').count()).toBeLessThan(25)
  // The text that is being read moves by as much as was scrolled, whatever is drawn above it meanwhile.
  const moves = await page.locator('.chat').evaluate(async (chat) => {
    const moves = new Set<number>()
    for (let step = 0; step < 20; step++) {
      const read = [...chat.querySelectorAll('.said')].findLast(
        (each) => each.getBoundingClientRect().top < innerHeight,
      )!
      const { top } = read.getBoundingClientRect()
      chat.scrollTop -= 300
      for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame)
      moves.add(Math.round((read.getBoundingClientRect().top - top) / 10) * 10)
    }
    return [...moves]
  })
  expect(moves).toEqual([300])
  await page.locator('.chat').evaluate((chat) => chat.scrollTo(0, 0))
  await conversation(page).getByText('Question 0.').waitFor()
  await eventually(() => button(page, 'Fork from here').count()).toBeLessThan(25)
  await button(page, 'Go to the end').click()
  await eventually(() =>
    page.getByText('Question 1249.').evaluate((said) => said.getBoundingClientRect().top < innerHeight),
  ).toBe(true)

  await link(page, 'Trajectory').click()
  await page.getByLabel('Events', { exact: true }).press('End')
  await page.getByRole('option', { selected: true, name: /^9999/ }).waitFor()
  expect(await page.getByRole('option').count()).toBeLessThan(100)
  await page.getByLabel('Search events').fill('part-613')
  await page.getByRole('option', { name: /bash.*make part-613.*a line of output/ }).waitFor()
})
