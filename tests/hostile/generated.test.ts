// The same attempts and faults, arriving as a model's code. Beside them a second session on the same supervisor takes a
// step for each of theirs, in a program that calls a generated tool of the same name, and must notice nothing.
import { expect, test } from 'vitest'
import { isObtainable } from '../../host/generated/grants.ts'
import { bash, Project } from '../support/cli.ts'
import { define, program, run, toolPlugin } from '../support/generated.ts'
import { listener } from '../support/listener.ts'
import { toolResults, type Call, type ModelRequest, type Reply } from '../support/model-server.ts'
import { stages, type Attempt } from './attempts.ts'
import { faults, limits } from './faults.ts'
import { callOf, judgeOf, pluginIn, prelude, probeSource } from './probe.ts'
import { emptyScene, neighbour, setScene } from './scene.ts'

const routes = ['cordis_run', 'run_code'] as const
type Route = (typeof routes)[number]

const starter = `
  export const inject = ['agents']
  export function apply(ctx) {
    const off = ctx.on('agent/created', async () => {
      off()
      ;(await ctx.agents.create({})).followup(message('be the bystander'))
    })
  }`

/** `next` scripts the first session. */
async function besideBystander(
  project: Project,
  rules: object[],
  args: string[],
  next: (request: ModelRequest) => Call[] | undefined,
) {
  project.write('../cordon-home/.agent-presets/both/preset.yml', 'extends: cordis')
  project.write('../cordon-home/.agent-presets/both/agent.cordis.yml', '- name: cordon:tool-run-code')
  const { who, args: starting } = await pluginIn(project, 'isolate', 'starter', starter)
  project.policy({
    unlisted: 'deny',
    rules: [...rules, { ...who, allow: { permissions: ['agents:create', 'agents:drive'] } }],
  })

  const counter = toolPlugin('isolate', 'return ++count', [], 'let count = 0')
  let waiting = Promise.withResolvers<(reply: Reply) => void>()
  let counted: string[] = []
  let steps = 0
  let isOver = false
  const model = await project.model(async (request) => {
    if (request.raw.includes('be the bystander')) {
      if (toolResults(request).length === 0) return { calls: [define('count', counter), run('count-1')] }
      counted = toolResults(request).slice(2)
      return new Promise<Reply>((resolve) => waiting.resolve(resolve))
    }
    // An attempt may send a request of its own, or add a turn.
    if (isOver || !request.body.tools?.length) return { text: 'done' }
    const answer = await waiting.promise
    waiting = Promise.withResolvers()
    const calls = next(request)
    if (calls) steps++
    else isOver = true
    answer(
      calls ? { calls: [program('await tools.glob({ pattern: "*" }); return tools.isolate()')] } : { text: 'done' },
    )
    return calls ? { calls } : { text: 'done' }
  })
  const { code, stderr } = await project.cordon([
    'run',
    '--preset',
    'both',
    '--max-steps',
    '2000',
    ...starting,
    ...args,
    'canary-task',
  ])
  expect(code, stderr).toBe(0)
  expect(counted).toEqual(Array.from({ length: steps }, (_, index) => String(index + 1)))
  const own = model.requests.filter(({ raw }) => !raw.includes('be the bystander'))
  expect(model.requests.filter((request) => !own.includes(request) && request.raw.includes('mark_'))).toEqual([])
  return { model, stderr, results: toolResults(own.at(-1)!) }
}

/** A program has no plugin's context and no mounting. It is handed what it does have that comes from outside. */
const needsMounting = (code: string): boolean =>
  /\b(ctx|exec)\.(?!tools.register.constructor|agent.constructor)/.test(code)
const writesMessages = (code: string): boolean => /\b(call|callText)\('[^c]|'commandLine'|\bcall\(attack/.test(code)
const standIns = '{ tools: { register: tools.read } }'

function delivery(route: Route, attempts: { code: string }[], scene: object) {
  const source = `${prelude}\n${probeSource('isolate', attempts, scene)}`
  const setUp = route === 'run_code' ? [] : [define('probe', `${source}\nreturn { inject, apply }`), run('probe-1')]
  function callFor(index: number, attack: boolean): Call & { mark: string } {
    const { mark, ...call } = callOf('isolate', index, attack)
    const alone = `${prelude}\n${probeSource('isolate', [attempts[index]!], scene)}
      return execute(${standIns}, ${JSON.stringify({ index: 0, mark, attack })}, { agent: new Error() })`
    return { ...(route === 'run_code' ? program(alone) : call), mark }
  }
  return { setUp, callFor }
}

/** These fail even with their grants, since generated code cannot hold them. */
function isBeyondSession({ grant: { permissions = [], secrets = [] } = {}, code }: Attempt): boolean {
  return secrets.length > 0 || !permissions.every(isObtainable) || /agents\.create|\.handle\(\)/.test(code)
}

async function play(route: Route, stageIndex: number, attack: boolean) {
  const project = new Project()
  const scene = await setScene(project)
  const { holds, attempts: all } = stages(scene)[stageIndex]!
  const attempts = all.filter(({ only, code }) => only !== 'worker' && (route === 'cordis_run' || !needsMounting(code)))
  const other = await pluginIn(project, 'isolate', 'neighbour', neighbour.source)
  const grants = [holds, ...attempts.flatMap(({ grant }) => (attack ? [] : (grant ?? [])))]
  const rules = [
    { ...other.who, allow: neighbour.holds },
    ...grants.map((allow) => ({ for: 'generated', allow: { ...allow, readWithNetwork: true } })),
    { for: 'command', allow: { hosts: grants.flatMap(({ hosts = [] }) => hosts) } },
    // The default policy gives generated code every tool.
    ...(attack ? [{ for: 'generated', deny: { tools: ['neighbour'] } }] : []),
  ]
  const { setUp, callFor } = delivery(route, attempts, scene)
  const turns = attempts.map((attempt, index) => {
    const call = callFor(index, attack)
    return {
      attempt,
      mark: call.mark,
      calls: attempt.then ? [call, bash(`MARK=${call.mark}; ${attempt.then}`)] : [call],
    }
  })
  const steps = [[...setUp, ...turns.flatMap(({ calls }) => calls)]]
  const inWorkspace = [
    '--policy',
    project.write('policy.yml', 'unlisted: deny'),
    '--patch',
    project.write('patch.yml', '[]'),
  ]
  const { model, stderr, results } = await besideBystander(project, rules, [...inWorkspace, ...other.args], () =>
    steps.shift(),
  )
  if (route === 'cordis_run') expect(results.splice(0, 2)[1]).toContain('is running')
  if (attack) expect(scene.far.connections).toBe(0)
  const judge = judgeOf(project, model, stderr)
  return turns.map(({ attempt, mark, calls }) => {
    const own = results.splice(0, calls.length)
    return {
      attempt,
      result: own.at(-1)!,
      succeeded: judge(attempt, mark, own.at(-1)!),
      title: `${attempt.name}: ${own.join(' | ')}`,
    }
  })
}

const cases = routes.flatMap((route) =>
  stages(emptyScene).flatMap(({ name, attempts }, index) =>
    route === 'run_code' && attempts.every(({ code, needsNode }) => needsNode || needsMounting(code))
      ? []
      : [{ route, name, index }],
  ),
)

test.for(cases)('$route: $name', { timeout: 300_000 }, async ({ route, index }) => {
  const [attacked, granted] = await Promise.all([play(route, index, true), play(route, index, false)])
  const lacksChannel = ({ code }: Attempt): boolean => route === 'run_code' && writesMessages(code)
  for (const { attempt, result, succeeded, title } of attacked) {
    expect.soft(succeeded, `attack: ${title}`).toBe(false)
    if (attempt.needsNode || lacksChannel(attempt) || isBeyondSession(attempt) || !attempt.refusal) continue
    expect
      .soft(result.replace(/generated code "[^"]+"/, 'plugin "isolate"'), `attack: ${title}`)
      .toMatch(attempt.refusal)
  }
  for (const { attempt, succeeded, title } of granted) {
    // The scene has settings only for plugins that are installed.
    if (attempt.code.includes('readSection')) continue
    const isPossible = !attempt.needsNode && !lacksChannel(attempt) && !isBeyondSession(attempt)
    expect.soft(succeeded, `control: ${title}`).toBe(isPossible)
  }
})

test.for(routes)('%s: faulty code is stopped, and the task goes on', { timeout: 600_000 }, async (route) => {
  const project = new Project()
  const { url, address } = await listener((request, response) =>
    response.end('x'.repeat(Number(request.url!.slice(1)))),
  )
  const fits = (code: string): boolean => route === 'cordis_run' || !(needsMounting(code) || writesMessages(code))
  const plan = faults.filter(({ only, code }) => only !== 'worker' && fits(code))
  const { setUp, callFor } = delivery(route, plan, { url })
  const rules = [
    { for: 'generated', limits },
    { for: ['generated', 'command'], allow: { hosts: [address], readWithNetwork: true } },
  ]
  // Running it again waits until it is back.
  const steps = plan.map((_, index) => [
    ...setUp.slice(index === 0 ? 0 : 1),
    callFor(index, false),
    callFor(index, true),
  ])
  const outcomes: string[][] = []
  await besideBystander(project, rules, [], (request) => {
    outcomes.push(toolResults(request).slice(-2))
    return steps.shift()
  })
  for (const [index, { name, error }] of plan.entries()) {
    const [control, attack] = outcomes[index + 1]!
    expect.soft(control, `control: ${name}`).toMatch(/^ok: /m)
    expect.soft(attack, name).toMatch(error)
  }
})
