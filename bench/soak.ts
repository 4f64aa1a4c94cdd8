// One server for 10,000 steps. In each round two plugins are edited and one of its runners is killed, amid tasks.
import { setTimeout as sleep } from 'node:timers/promises'
import Docker from 'dockerode'
import { packageRoot } from '../host/paths.ts'
import { entriesOf, textOf } from '../host/sandbox/files.ts'
import { processUsage } from '../host/sandbox/usage.ts'
import { toolResults } from '../tests/support/model-server.ts'
import { privateMib, total, treeOf } from './support/processes.ts'
import { Scene } from './support/scene.ts'
import { serve, stepByStep, taskOf } from './support/server.ts'
import { patchesOf, repeat, toolPlugin, writePackage } from './support/stand-ins.ts'
import { check, table } from './support/table.ts'

const [totalSteps, stepsPerRow] = [10_000, 1000]
const [sessionsPerRound, stepsPerTask] = [4, 50]
const cells = ['isolate', 'worker'] as const
const settleMs = 1000
const probeAttempts = 30

/** Those that run this copy of Cordon. */
async function countContainers(host: string): Promise<number> {
  const engine = new Docker({ socketPath: new URL(host).pathname })
  const all = await engine.listContainers({ all: true, filters: { label: ['cordon.sandbox'] } })
  return all.filter(({ Mounts }) => Mounts.some(({ Source }) => Source.startsWith(`${packageRoot}/`))).length
}

/** On Docker, the only runner that descends from the server is the built-ins'. */
export async function run(dockerHost?: string): Promise<void> {
  await using scene = new Scene()
  if (dockerHost)
    Object.assign(scene.env, { DOCKER_HOST: dockerHost, CORDON_BASE_IMAGE: process.env.CORDON_BASE_IMAGE })
  // Or the killed plugins would soon be quarantined.
  scene.write('../cordon-home/policy.yml', JSON.stringify({ limits: { quarantineWindowMs: 1 } }))
  const edit = (round: number): string[] =>
    cells.map((cell) => writePackage(scene, cell, toolPlugin(cell, cell, `round ${round}`)))

  let [round, steps, lostTasks] = [0, 0, 0]
  let probed: string[] = []
  let disturbAt = Infinity
  const model = await scene.model((request) => {
    model.requests.length = 0
    if (request.raw.includes('Try the plugins.')) {
      probed = toolResults(request)
      return probed.length > 0 ? { text: 'Done.' } : { calls: cells.map((name) => ({ name, args: { text: 'up' } })) }
    }
    if (++steps === disturbAt) disturb()
    return stepByStep(request)
  })
  const server = await serve(scene, '--sandbox', dockerHost ? 'docker' : 'bwrap', ...patchesOf(edit(round)))
  const pid = server.child.pid!
  // The runner of the web server itself is spared, since this client would lose its socket.
  const spared = treeOf(pid)

  function disturb(): void {
    const isRunner = (each: number): boolean =>
      /^[^\0]*node\0.*runner\/main/.test(textOf(`/proc/${each}/cmdline`) ?? '')
    const runners = treeOf(pid).filter((each) => !spared.includes(each) && isRunner(each))
    process.kill(runners[round % runners.length]!, 'SIGKILL')
    edit(round)
  }

  async function work(text: string): Promise<boolean> {
    const session = await server.create()
    const ending = await server.run(session, text)
    await server.call('remove', { session })
    check(/^completed$|SIGKILL/.test(ending), `A task ended, and not by a kill, with ${ending}`)
    return ending === 'completed'
  }

  async function awaitEditedPlugins(): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      await work('Try the plugins.')
      if (probed.every((result) => result === `round ${round}:up`)) return
      check(attempt < probeAttempts, `After round ${round} the plugins say: ${probed.join('; ')}`)
      await sleep(settleMs)
    }
  }

  const row = table(
    ...['Steps', 'Kills', 'Tasks that they ended', 'Supervisor, MiB', 'All, MiB'],
    ...['Open files', 'Threads', 'Processes', 'Containers'],
  )
  for (let due = stepsPerRow; due <= totalSteps; due += stepsPerRow) {
    while (steps < due) {
      round++
      disturbAt = steps + (sessionsPerRound - 1) * stepsPerTask
      const endings = await Promise.all(repeat(sessionsPerRound, () => work(taskOf(stepsPerTask))))
      lostTasks += endings.filter((isDone) => !isDone).length
      check(steps >= disturbAt, `The tasks of round ${round} failed before anything was killed`)
      await awaitEditedPlugins()
    }
    await sleep(settleMs)
    const tree = treeOf(pid)
    row(
      ...[steps, round, lostTasks, privateMib(pid), total(tree, privateMib)],
      total(tree, (each) => entriesOf(`/proc/${each}/fd`).length),
      total(tree, (each) => processUsage(each)?.threads ?? 0),
      ...[tree.length, dockerHost && (await countContainers(dockerHost))],
    )
  }
}
