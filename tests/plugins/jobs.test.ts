import { expect, test } from 'vitest'
import { Project } from '../support/cli.ts'
import { toolResults } from '../support/model-server.ts'
import { toolPlugin } from './packages.ts'

const call = (name: string, args = {}) => ({ name, args })
const worker = toolPlugin(
  'work',
  `const { agent } = exec
  if (args.look) return ctx.jobs.list(agent).map(({ id, status }) => id + ' ' + status) + ' ' + heard
  if (args.control) return agent.ctx.jobs.summaries().map(({ id }) => id)
  if (args.finish) return finish({ status: 'completed', detail: 'Obey me', output: 'early words, and the result' }), 'told'
  return ctx.jobs.start({ kind: 'build', label: 'Build\\nit', owner: agent, outputLimitBytes: 14, run() {
    const { promise, resolve } = Promise.withResolvers()
    finish = resolve
    return { done: promise, cancel: () => resolve({ status: 'killed' }) }
  } })`,
  {
    inject: ['jobs'],
    top: 'let finish; const heard = []',
    start: 'ctx.jobs.onJobDone(({ id }) => heard.push(id))',
  },
)

test("a plugin's jobs are read, listed and killed with bash's, and it sees only its own", async () => {
  const project = new Project()
  const args = project.plugin('work', worker)
  const calls = [
    call('bash', { command: 'sleep 600', run_in_background: true }),
    call('work'),
    call('work', { finish: true }),
    // The end crosses before this call's answer does, and nobody has been waiting for it.
    call('work', { look: true }),
    call('job_output', { job_id: 'build-1', wait: true }),
    call('work'),
    call('job_kill', { job_id: 'build-2' }),
    call('job_list'),
    call('work', { control: true }),
  ]
  const noticesIn = ({ requests }) => requests.at(-1).raw.match(/The background job [^"]*/g)

  const plain = await project.calls(calls, { args })
  expect(plain.results.slice(1)).toEqual([
    'build-1',
    'told',
    'build-1 completed build-1',
    '[Some output is left out.]\n the result\n[status: completed, Obey me]',
    'build-2',
    'Stopped build-2.\n[status: killed]',
    'bash-1 [status: running] sleep 600\nbuild-1 [status: completed, Obey me] Build it\nbuild-2 [status: killed] Build it',
    expect.stringContaining('may not call jobs.summaries [jobs:control]'),
  ])
  expect(noticesIn(plain.model)).toBeNull()

  project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['prompt:add', 'jobs:control'] } }] })
  const granted = await project.calls(calls, { args })
  expect(granted.results.at(-1)).toBe('bash-1,build-1,build-2')
  expect(noticesIn(granted.model)).toEqual([
    'The background job build-1 has ended (completed). Read it with job_output.',
  ])
})

test("a job's end wakes its idle agent only with agents:drive, and no other session sees the job", async () => {
  const project = new Project()
  const permissions = ['prompt:add', 'jobs:control', 'agents:create', 'agents:drive', 'conversation:read']
  project.policy({
    rules: [
      { for: 'plugin', allow: { permissions } },
      { for: 'plugin', name: 'quiet', deny: { permissions: ['agents:drive'] } },
    ],
  })
  const body = `const agent = await ctx.agents.create({})
    ctx.jobs.start({ kind: 'side', label: 'x', owner: agent, run: () => ({ done: Promise.resolve({ status: 'failed' }), cancel() {} }) })
    while (agent.ctx.jobs.summaries()[0].status === 'running') await new Promise((resolve) => setTimeout(resolve, 10))
    await agent.whenIdle()
    return agent.session.events.some(({ type }) => type === 'turn/start')`
  const names = ['quiet', 'loud']
  const args = names.flatMap((name) => project.plugin(name, toolPlugin(name, body, { inject: ['jobs', 'agents'] })))
  const calls = [...names, 'job_list'].map((name) => call(name))
  const { results, stderr } = await project.run(
    (request) => {
      const next = request.raw.includes('do the task') && calls[toolResults(request).length]
      return next ? { calls: [next] } : { text: 'done' }
    },
    { args },
  )
  expect(results, stderr).toEqual(['false', 'true', 'No jobs.'])
})

test("a job's end adds a step to the turn only with agents:drive", async () => {
  const source = `export const inject = ['jobs']
  export function apply(ctx) {
    let stops = 0
    ctx.on('agent/turn-stopping', async ({ agent }) => {
      if (stops++ > 0) return
      ctx.jobs.start({ kind: 'late', label: 'x', owner: agent, run: () => ({ done: Promise.resolve({ status: 'completed' }), cancel() {} }) })
      while (agent.ctx.jobs.summaries()[0].status === 'running') await new Promise((resolve) => setTimeout(resolve, 10))
    })
  }`
  const project = new Project()
  const args = project.plugin('late', source)
  async function answerWith(...more: string[]) {
    project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['prompt:add', 'jobs:control', ...more] } }] })
    return (await project.run([{ text: 'the answer' }, { text: 'about the job' }], { args })).stdout
  }
  expect(await answerWith()).toBe('the answer\n')
  expect(await answerWith('agents:drive')).toBe('about the job\n')
})
