// `cordon acp`, driven by the protocol's own client library.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { Readable, Writable } from 'node:stream'
import { pathToFileURL } from 'node:url'
import { client, ndJsonStream, PROTOCOL_VERSION } from '@agentclientprotocol/sdk'
import { expect, onTestFinished, test } from 'vitest'
import { bash, bin, Project } from './support/cli.ts'
import { toolResults } from './support/model-server.ts'

/** `choose` gets each permission request and gives an option's id. */
async function editor(project: Project, choose = (_request) => 'rejected') {
  const child = spawn(process.execPath, [bin, 'acp'], {
    cwd: '/',
    env: project.env,
    stdio: ['pipe', 'pipe', 'inherit'],
  })
  onTestFinished(() => void child.kill('SIGKILL'))
  const exited = once(child, 'exit')
  const updates = []
  const { agent } = client({ name: 'test' })
    .onNotification('session/update', ({ params }) => void updates.push(params.update))
    .onRequest('session/request_permission', ({ params }) => ({
      outcome: { outcome: 'selected', optionId: choose(params) },
    }))
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)))
  const greeting = await agent.request('initialize', { protocolVersion: PROTOCOL_VERSION })
  const place = { cwd: project.workspace, mcpServers: [] }
  return {
    ...{ agent, greeting, place, updates },
    of: (kind: string) => updates.filter(({ sessionUpdate }) => sessionUpdate === kind),
    prompt: (sessionId: string, text: string, ...more) =>
      agent.request('session/prompt', { sessionId, prompt: [{ type: 'text', text }, ...more] }),
    quit: async () => (child.stdin.end(), (await exited)[0]),
  }
}

const texts = (chunks) => chunks.map(({ content }) => content.text)

test('streams a turn with its calls, is cancelled, and is loaded by a later editor', async () => {
  const project = new Project()
  const write = { id: 'one', name: 'write', args: { file_path: 'a.txt', content: 'hello' } }
  const model = await project.model([
    { reasoning: 'Hm.', calls: [write, { id: 'two', name: 'read', args: { file_path: 'missing' } }] },
    { text: 'All done.' },
    { calls: [bash('touch started; sleep 600')] },
    { text: 'So far', hang: true },
  ])
  const first = await editor(project)
  expect(first.greeting.agentCapabilities.loadSession).toBe(true)
  const { sessionId } = await first.agent.request('session/new', first.place)
  const link = { type: 'resource_link', name: 'b', uri: pathToFileURL(`${project.workspace}/b c.txt`).href }
  expect(await first.prompt(sessionId, 'write it', link)).toEqual({ stopReason: 'end_turn' })
  expect(model.requests[0]!.raw).toContain(`${project.workspace}/b c.txt`)
  expect(project.read('a.txt')).toBe('hello')
  expect(texts(first.of('agent_thought_chunk'))).toEqual(['Hm.'])
  expect(texts(first.of('agent_message_chunk'))).toEqual(['All done.'])
  expect(first.of('tool_call')).toMatchObject([
    {
      toolCallId: 'one',
      kind: 'edit',
      content: [{ type: 'diff', path: `${project.workspace}/a.txt`, newText: 'hello' }],
    },
    { toolCallId: 'two', kind: 'read', title: 'read missing' },
  ])
  const states = first.of('tool_call_update').map(({ toolCallId, status }) => `${toolCallId} ${status}`)
  expect(states.sort()).toEqual(['one completed', 'one in_progress', 'two failed', 'two in_progress'])
  expect(first.of('available_commands_update')[0].availableCommands).toContainEqual(
    expect.objectContaining({ name: 'compact' }),
  )

  const waiting = first.prompt(sessionId, 'wait')
  await expect.poll(() => existsSync(`${project.workspace}/started`), { timeout: 60_000 }).toBe(true)
  await expect(first.prompt(sessionId, 'too soon')).rejects.toThrow('is busy')
  await first.agent.notify('session/cancel', { sessionId })
  expect(await waiting).toEqual({ stopReason: 'cancelled' })
  expect(await first.quit()).toBe(0)

  const second = await editor(project)
  await second.agent.request('session/load', { ...second.place, sessionId })
  expect(texts(second.of('user_message_chunk'))).toEqual(['write it', expect.stringContaining('b c.txt'), 'wait'])
  expect(texts(second.of('agent_message_chunk'))).toEqual(['All done.'])
  expect(second.of('tool_call')).toHaveLength(3)
  const unfinished = second.prompt(sessionId, 'go on')
  await expect.poll(() => texts(second.of('agent_message_chunk')).at(-1), { timeout: 60_000 }).toMatch(/^So/)
  expect(model.requests.at(-1)!.raw).toContain('All done.')
  await second.agent.request('session/close', { sessionId })
  expect(await unfinished).toEqual({ stopReason: 'cancelled' })
  await expect(second.prompt(sessionId, 'hello?')).rejects.toThrow(/not found/i)
})

test("asks the editor for permission and for the model's choices, and obeys the answers", async () => {
  const project = new Project()
  const outside = project.write('../outside/note', 'canary')
  const access = { name: 'request_access', args: { path: outside, reason: 'to read it' } }
  const question = { id: 'q', question: 'Which?', options: [{ label: 'Red' }, { label: 'Blue' }] }
  const calls = [access, bash(`cat ${outside}`), access, bash(`cat ${outside}`)]
  calls.push({ name: 'ask_user_question', args: { questions: [question] } })
  const model = await project.model([...calls.map((call) => ({ calls: [call] })), { text: 'done' }])
  const requests = []
  const { agent, place, prompt } = await editor(
    project,
    (request) => ['rejected', 'once', '1'][requests.push(request) - 1],
  )
  const { sessionId } = await agent.request('session/new', place)
  await prompt(sessionId, 'read it')

  expect(requests[0]).toMatchObject({ sessionId, toolCall: { title: expect.stringContaining(outside) } })
  expect(requests[0].options.map(({ optionId }) => optionId)).toEqual(['once', 'session', 'always', 'rejected'])
  const [, refused, , granted, answer] = toolResults(model.requests.at(-1)!)
  expect([refused, granted, answer]).toEqual([
    expect.stringContaining('No such file'),
    'canary',
    expect.stringContaining('Blue'),
  ])
})

test("says what is wrong and goes on, and mounts the editor's MCP servers", async () => {
  const project = new Project()
  const model = await project.model([{ status: 401, body: { error: { message: 'bad key' } } }])
  const { agent, place, prompt } = await editor(project)
  await expect(agent.request('session/new', { ...place, cwd: 'relative' })).rejects.toThrow('absolute')
  await expect(agent.request('session/new', { ...place, cwd: `${project.root}/none` })).rejects.toThrow('not a folder')
  await expect(agent.request('session/load', { ...place, sessionId: '../x' })).rejects.toThrow('not a session id')

  const server = `readline.createInterface({ input: process.stdin }).on('line', (line) => {
    const { id, method, params } = JSON.parse(line)
    const greeting = { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 's', version: '1' } }
    const result = method === 'initialize' ? greeting : { tools: [{ name: 'ping', inputSchema: { type: 'object' } }] }
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result }))
  })`
  const mcpServers = [{ name: 'mine', command: process.execPath, args: ['-e', server], env: [] }]
  const { sessionId } = await agent.request('session/new', { ...place, mcpServers })
  await expect(prompt(sessionId, 'hi')).rejects.toThrow('DEEPSEEK_API_KEY')
  expect(model.requests[0]!.raw).toContain('mcp__mine__ping')
})
