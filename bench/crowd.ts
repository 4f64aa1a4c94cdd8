// Fifty sessions at once on one server, each taking `bash` steps while a client listens to its events.
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { WebSocket } from 'ws'
import { dsh, peers } from './agents/contenders.ts'
import { pssMib } from './support/processes.ts'
import { Scene } from './support/scene.ts'
import { answer, serve, stepByStep, taskOf, urlOf, type Server } from './support/server.ts'
import { repeat } from './support/stand-ins.ts'
import { check, table, times } from './support/table.ts'
import { toolResults } from '../tests/support/model-server.ts'

const sessionCount = 50
const stepCount = 30

type Client = Pick<Server, 'child' | 'create'> & { run(session: string, text: string): Promise<unknown> }

async function serveDsh(scene: Scene): Promise<Client> {
  const { argv, env } = dsh(peers).command(scene.env.DEEPSEEK_BASE_URL!, scene.env.HOME!)
  Object.assign(scene.env, env, { HTTPS_PROXY: 'http://127.0.0.1:1', NO_PROXY: '127.0.0.1' })
  const child = scene.start([argv[1]!, 'web', '--no-open', '--port', '0'])
  const { origin } = await urlOf(child)
  const events = new WebSocket(`${origin}/api/events.mux`)
  scene.endings.defer(() => events.terminate())
  await once(events, 'open')
  async function call(method: string, payload: object): Promise<{ sessionId: string }> {
    const body = JSON.stringify({ type: 'client-request', rpcId: randomUUID(), method, payload })
    const headers = { 'content-type': 'application/json' }
    const response = await fetch(`${origin}/api/${method}`, { method: 'POST', headers, body })
    const { result } = (await response.json()) as { result: { ok: boolean; value: { sessionId: string } } }
    check(result.ok, `${method}: ${JSON.stringify(result)}`)
    return result.value
  }
  return {
    child,
    create: async () => (await call('session.create', { cwd: scene.workspace })).sessionId,
    run: (sessionId, text) => call('session.prompt', { sessionId, mode: 'queue', content: [{ type: 'text', text }] }),
  }
}

async function measure(start: (scene: Scene) => Promise<Client>): Promise<Record<string, number>> {
  await using scene = new Scene()
  // No session takes its second step until all have taken their first, which starts its sandbox.
  const [allStarted, allDone] = [Promise.withResolvers<number>(), Promise.withResolvers<number>()]
  let [started, done] = [0, 0]
  const model = await scene.model(async (request) => {
    model.requests.length = 0
    const reply = await Promise.try(stepByStep, request).catch((error: unknown) => (allDone.reject(error), {}))
    if (toolResults(request).length === 1) {
      if (++started === sessionCount) allStarted.resolve(performance.now())
      await allStarted.promise
    }
    if ('text' in reply && reply.text === answer && ++done === sessionCount) allDone.resolve(performance.now())
    return reply
  })
  const { child, create, run } = await start(scene)
  const beganAt = performance.now()
  const tasks = Promise.all(
    repeat(sessionCount, async () => {
      const ending = await run(await create(), taskOf(stepCount))
      check(typeof ending !== 'string' || ending === 'completed', `A task ended with ${ending}`)
    }),
  )
  const [startedAt, doneAt] = await Promise.all([allStarted.promise, allDone.promise, tasks])
  return {
    'Opening all, with a first step each, s': (startedAt - beganAt) / 1000,
    'Steps per second after that': (sessionCount * (stepCount - 1) * 1000) / (doneAt - startedAt),
    'Steps per second, opening included': (sessionCount * stepCount * 1000) / (doneAt - beganAt),
    'PSS at the end, MiB': pssMib(child.pid!),
  }
}

export async function run(): Promise<void> {
  const [ours, theirs] = [await measure(serve), await measure(serveDsh)]
  const row = table(`${sessionCount} sessions of ${stepCount} steps`, 'Cordon', 'DSH', 'Ratio')
  for (const [label, figure] of Object.entries(ours)) row(label, figure, theirs[label], times(figure / theirs[label]!))
}
