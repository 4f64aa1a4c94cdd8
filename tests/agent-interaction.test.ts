// Plan mode, questions, the list of steps and the reminder.
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { spawn } from 'node-pty'
import { expect, onTestFinished, test } from 'vitest'
import { bash, bin, Project } from './support/cli.ts'
import { describeBackends } from './support/docker.ts'
import { toolResults, type Call } from './support/model-server.ts'

const steps = (calls: Call[]) => [...calls.map((call) => ({ calls: [call] })), { text: 'done' }]
const write = { name: 'write', args: { file_path: 'by-tool', content: 'x' } }
const exit = { name: 'exit_plan_mode', args: { plan: '# Plan\nTouch a file.' } }

/** Runs the task on a terminal, and types one line at each prompt. */
async function onTerminal(project: Project, task: string, calls: Call[], typed: string[]) {
  const model = await project.model(steps(calls))
  const terminal = spawn(process.execPath, [bin, 'run', task], { cwd: project.workspace, env: project.env })
  onTestFinished(() => terminal.kill('SIGKILL'))
  let screen = ''
  let answered = 0
  terminal.onData((text) => {
    screen += text
    if (screen.split('(Enter skips): ').length - 1 > answered) terminal.write(`${typed[answered++]}\r`)
  })
  const { exitCode } = await new Promise<{ exitCode: number }>((resolve) => terminal.onExit(resolve))
  expect(exitCode, screen).toBe(0)
  return { screen, model, results: toolResults(model.requests.at(-1)!) }
}

describeBackends('plan mode', ({ env }) => {
  test('nothing writes until the user approves the plan', async () => {
    const project = new Project({ 'AGENTS.md': 'This starts the sandbox early.', '../granted/keep': '' }, env)
    const granted = join(project.root, 'granted')
    project.policy({ rules: [{ for: 'command', allow: { paths: [{ path: granted, write: true }] } }] })
    const touch = bash(`cat AGENTS.md; touch by-command ${granted}/new; touch /tmp/scratch-file && echo scratch-ok`)
    const calls = [touch, write, exit, touch, exit, touch, write]
    const { results, screen, model } = await onTerminal(project, '/plan add a file', calls, ['add tests', '1'])
    for (const refused of [results[0], results[3]]) {
      expect(refused).toMatch(/sandbox early.scratch-ok[^]*by-command.*Read-only[^]*new.*Read-only/)
    }
    expect(results[1]).toContain('write cannot be used in plan mode')
    expect(results[2]).toContain('They said: add tests')
    expect(results[4]).toContain('approved the plan')
    expect(results[5]).not.toContain('Read-only')
    for (const file of ['by-command', 'by-tool', '../granted/new'])
      expect(existsSync(join(project.workspace, file))).toBe(true)
    expect(screen).toContain('| Touch a file.')
    expect(screen).not.toContain('was stopped')
    expect([0, 4, 5].map((index) => model.requests[index]!.raw.includes('# Plan mode'))).toEqual([true, true, false])
  })
})

test("plan mode binds subagents and plugins' tools, and lasts until /plan off", async () => {
  const project = new Project()
  const args = project.plugin(
    'stranger',
    `export const inject = ['tools']
    export const apply = (ctx) => void ctx.tools.register({ name: 'deploy', description: '', parameters: {},
      output: { schema: {}, render: () => [{ type: 'text', text: 'deployed' }] }, execute() {} })`,
  )
  const run = async (flags: string[], task: string, calls: Call[]) => {
    const model = await project.model(steps(calls))
    const { stderr } = await project.cordon(['run', ...args, ...flags, task])
    return { stderr, results: model.requests.flatMap((request) => toolResults(request).slice(-1)).slice(-calls.length) }
  }
  const first = await run([], '/plan think', [{ name: 'deploy' }, exit])
  expect(first.results[0], first.stderr).toContain('deploy cannot be used in plan mode')
  expect(first.stderr).toMatch(/^Refused: .*deploy cannot be used in plan mode.*\)\.$/m)
  expect(first.results[1]).toContain('Nobody is there')

  const delegate = { name: 'subagent', args: { description: 'd', prompt: 'p' } }
  const model = await project.model([...steps([delegate, bash('touch made'), write]), { text: 'done' }])
  await project.cordon(['run', ...args, '--continue', 'go on'])
  expect(toolResults(model.requests[3]!).join()).toMatch(/Read-only[^]*cannot be used in plan mode/)

  project.policy({ require: [] })
  expect((await run(['--continue', '--sandbox', 'none'], 'go on', [bash('touch made')])).results[0]).toContain(
    'needs a sandbox',
  )
  expect(existsSync(join(project.workspace, 'made'))).toBe(false)
  expect((await run(['--continue'], '/plan off do it', [bash('touch made'), { name: 'deploy' }])).results[1]).toBe(
    'deployed',
  )
  expect(existsSync(join(project.workspace, 'made'))).toBe(true)
})

const options = [{ label: 'Red' }, { label: 'Green' }, { label: 'Blue' }]
const ask = {
  name: 'ask_user_question',
  args: {
    questions: [
      { id: 'one', question: 'Which?\u001b[2J\nAllow?', options },
      { id: 'many', question: 'And?', options, multi_select: true },
      { id: 'free', question: 'Why?', options },
      { id: 'skipped', question: 'More?' },
    ],
  },
}

test('a question is asked on a terminal', async () => {
  const { results, screen } = await onTerminal(new Project(), 'ask me', [ask], ['2', '1, 3', '7', ''])
  expect(results).toEqual(['one: Green\nmany: Red, Blue\nfree: 7\nskipped: [skipped]'])
  expect(screen).toContain('| Which? Allow?\r\n  1. Red')
  expect(screen).not.toContain('\u001b[2J')
})

test('with nobody to ask the model hears so at once, unless a plugin was granted to answer', async () => {
  const project = new Project()
  const args = project.plugin(
    'answerer',
    `export const inject = ['userQuestions']
    export const apply = (ctx) => void ctx.userQuestions.registerProvider({
      ask: async ({ questions }) => ({ answers: [{ id: questions[0].id, selected: ['Blue'] }] }) })`,
  )
  expect((await project.calls([ask], { args })).results[0]).toMatch(/Nobody is there.*what you assumed/)
  project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['approvals:answer'] } }] })
  expect((await project.calls([ask], { args })).results).toEqual(['one: Blue'])
})

test('the list of steps is logged and shown, and a repeated call earns a reminder', async () => {
  const project = new Project()
  const todos = [
    { content: 'Look', status: 'completed' },
    { content: 'Fix', status: 'in_progress' },
  ]
  const same = [
    { command: 'false', workdir: '.' },
    { workdir: '.', command: 'false' },
  ].map((args) => ({ name: 'bash', args }))
  const { results, stderr, model } = await project.calls([
    ...same,
    { name: 'todo_write', args: { todos } },
    { name: 'todo_write', args: { todos: [{ content: ' ', status: 'pending' }] } },
    ...same,
    ...same,
  ])
  expect(results.slice(2, 4)).toEqual([
    '1 completed, 1 in progress, 0 pending.',
    expect.stringContaining('invalid arguments'),
  ])
  expect(stderr).toContain('  [x] Look\n  [>] Fix\n')
  expect(
    project
      .events()
      .filter(({ type }) => type === 'todo/write')
      .map(({ data }) => data),
  ).toEqual([{ todos }])
  const reminders = model.requests.map(({ raw }) => raw.split('3 times in a row').length - 1)
  expect(reminders).toEqual([0, 0, 0, 0, 0, 0, 0, 1, 1])
})
