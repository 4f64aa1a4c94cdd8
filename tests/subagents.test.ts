import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { bash, Project } from './support/cli.ts'
import { describeBackends } from './support/docker.ts'
import { toolResults, type Call, type ModelRequest, type Reply } from './support/model-server.ts'

const delegate = (prompt: string, name = 'subagent'): Call => ({ name, args: { description: prompt, prompt } })

/** Each agent follows the replies listed under its task, and then answers with its last tool result. */
function scripts(byTask: Record<string, Call[][]>) {
  return (request: ModelRequest): Reply => {
    const { messages } = request.body
    const taskOf = (content: unknown) => String(content).split('\n').at(-1)!
    const start = messages.findLastIndex(({ role, content }) => role === 'user' && taskOf(content) in byTask)
    const calls =
      byTask[taskOf(messages[start]!.content)]![messages.slice(start).filter(({ role }) => role === 'assistant').length]
    return calls ? { calls } : { text: `saw ${toolResults(request).at(-1)}` }
  }
}

const limits = (project: Project, config: object) => [
  '--patch',
  project.write('../limits.yml', JSON.stringify([{ id: 'tool-subagent', config }])),
]

describeBackends('subagents', ({ env }) => {
  test("run at the same time in their parent's sandbox, fresh or forked", async () => {
    const project = new Project({}, env)
    // Each waits for the other, so neither can finish unless they overlap.
    const meet = (own: string, other: string) => [
      [bash(`touch /tmp/${own}; until [ -e /tmp/${other} ]; do sleep .02; done; cat /tmp/note; echo ${own}`)],
    ]
    const { results, stderr, model, code } = await project.run(
      scripts({
        'do the task': [
          [bash('printf shared- > /tmp/note; echo earlier-result')],
          [delegate('left'), delegate('right', 'subagent_fork')],
        ],
        left: meet('left', 'right'),
        right: meet('right', 'left'),
      }),
    )
    expect({ code, results }, stderr).toEqual({
      code: 0,
      results: ['earlier-result', 'saw shared-left', 'saw shared-right'],
    })
    const firstOf = (task: string) =>
      model.requests.find(({ body }) => String(body.messages.at(-1)!.content).endsWith(`\n${task}`))!
    expect(firstOf('left').body.messages).toHaveLength(2)
    expect(firstOf('right').body.messages.slice(0, -1)).toEqual(model.requests[1]!.body.messages)
    expect(firstOf('right').body.tools).toEqual(model.requests[1]!.body.tools)
    expect(stderr).toMatch(
      / {2}\[left\] > bash touch[^]* {2}\[left\] completed after 2 steps[^]*: 7 steps, 70 tokens in/,
    )
    expect(project.sessionIds()).toHaveLength(3)
    expect(project.audit().filter(({ type }) => type === 'sandbox')).toHaveLength(1)
  })
})

test('each agent has to read a file itself before it edits it, and again after another has changed it', async () => {
  const project = new Project({ note: 'one' })
  const read = { name: 'read', args: { file_path: 'note' } }
  const edit = (new_string: string) => ({ name: 'edit', args: { file_path: 'note', old_string: 'one', new_string } })
  const { results, stderr } = await project.run(
    scripts({
      'do the task': [read, delegate('blind'), delegate('forked', 'subagent_fork'), delegate('careful'), edit('x')].map(
        (call) => [call],
      ),
      blind: [[edit('x')]],
      forked: [[edit('x')]],
      careful: [[read], [edit('one two')]],
    }),
  )
  expect(results.slice(1), stderr).toEqual(
    [/Read .* first/, /Read .* first/, /Edited/, /has changed since/].map((text) => expect.stringMatching(text)),
  )
  expect(project.read('note')).toBe('one two')
})

test('depth, steps, number and tokens are bounded', async () => {
  const endless = Array.from({ length: 20 }, (_, index) => [bash(`echo ${index}`)])
  const run = (config: object, calls: Call[]) => {
    const project = new Project()
    const script = scripts({
      'do the task': calls.map((call) => [call]),
      deeper: [[delegate('deeper')]],
      endless,
      brief: [],
    })
    return project.run(script, { args: limits(project, config) })
  }
  const first = await run(
    { maxSteps: 3, maxSubagents: 4 },
    ['deeper', 'endless', 'brief', 'brief'].map((task) => delegate(task)),
  )
  expect(first.results, first.stderr).toEqual([
    expect.stringMatching(/^saw saw Error: Subagents may be nested 2 deep/),
    expect.stringContaining('It used its 3 steps'),
    'saw undefined',
    expect.stringContaining('has started its 4 subagents'),
  ])
  const second = await run({ maxTokens: 40 }, [delegate('endless'), delegate('brief')])
  expect(second.results).toEqual([
    expect.stringMatching(/stopped early.*40 tokens/),
    expect.stringMatching(/40 tokens.*yourself/),
  ])
  expect(second.model.requests).toHaveLength(3 + 3)
})

test("what binds only the parent binds its subagents, and a plugin cannot borrow the model's grants", async () => {
  const project = new Project({ 'a.txt': 'text' })
  const args = project.plugin(
    'warden',
    `export const inject = ['tools', 'agents']
    export function apply(ctx) {
      ctx.tools.register({ name: 'borrow', description: '', parameters: {}, output: { schema: {}, render: (_, result) => result.content },
        execute: (_, { agent, signal }) => ctx.tools.execute({ callId: 'c', name: 'subagent', arguments: { description: 'd', prompt: 'child' }, agent, signal }) })
      ctx.on('agent/created', ({ agent }) => {
        if (agent.session.header.parentSession) return
        agent.ctx.tools.restrict({ deny: ['write'] })
        agent.ctx.tools.guard(({ name }) => (name === 'grep' ? 'no grep' : undefined))
        agent.ctx.on('tools/pre-execute', (exec, next) => (exec.name === 'bash' ? { kind: 'deny', reason: 'no bash' } : next()))
      })
    }`,
  )
  project.policy({
    rules: [
      { for: 'plugin', allow: { permissions: ['tools:guard'], methods: ['tools.execute'], tools: ['subagent'] } },
    ],
  })
  const child = [
    { name: 'write', args: { file_path: 'made', content: '' } },
    { name: 'grep', args: { pattern: 'text' } },
    bash('touch made'),
    { name: 'ask_user_question', args: { questions: [{ id: 'q', question: 'May I?' }] } },
    { name: 'request_access', args: { host: '127.0.0.1:1', reason: 'to see' } },
    { name: 'read', args: { file_path: 'a.txt' } },
  ]
  const script = scripts({ 'do the task': [[{ name: 'borrow' }], [delegate('child')]], child: [child] })
  const { model, results, stderr } = await project.run(script, { args })
  expect(results[0], stderr).toContain('Refused to start a subagent')
  const wanted = ['no tool named "write"', 'no grep', 'no bash', 'cannot ask the user', 'cannot ask for access', 'text']
  expect(toolResults(model.requests.at(-2)!)).toEqual(wanted.map((text) => expect.stringContaining(text)))
  expect(existsSync(join(project.workspace, 'made'))).toBe(false)
  expect(project.audit().filter(({ type }) => type === 'approval')).toEqual([])
})

test('cancelling the parent stops its subagents and their commands, and the session resumes', async () => {
  const project = new Project()
  const args = project.plugin(
    'stopper',
    `export const inject = ['tools', 'agents']
    export const apply = (ctx) => void ctx.tools.register({ name: 'stop', description: '', parameters: {}, output: { schema: {}, render: () => [] },
      execute: () => ctx.agents.roots()[0].cancel({ kind: 'user' }) })`,
  )
  project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['agents:drive'] } }] })
  const script = scripts({
    'do the task': [[delegate('outer'), delegate('stopper')]],
    outer: [[delegate('sleeper')]],
    sleeper: [[bash('touch started; sleep 600')]],
    stopper: [[bash('until [ -e started ]; do sleep .02; done')], [{ name: 'stop' }]],
  })
  const { code, stderr } = await project.run(script, { args })
  expect(code, stderr).toBe(1)
  for (const label of ['outer', 'sleeper', 'stopper']) expect(stderr).toContain(`[${label}] aborted`)
  const endings = project
    .sessionIds()
    .map((id) => project.events(id).findLast(({ type }) => type === 'turn/end').data.reason.kind)
  expect(endings).toEqual(Array(4).fill('aborted'))
  const resumed = await project.run([{ text: 'ok' }], { args: ['--continue'] })
  expect(resumed.results).toEqual(Array(2).fill(expect.stringContaining('stopped early (aborted)')))
})
