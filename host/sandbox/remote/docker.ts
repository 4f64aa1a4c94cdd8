// The backend for a Docker engine that does not see our files: two containers and a volume for each sandbox.
import { randomBytes } from 'node:crypto'
import { posix } from 'node:path'
import type Docker from 'dockerode'
import { volume } from '../../../isolates/courier/messages.ts'
import { runContainer } from '../docker-container.ts'
import { client, confinement, dockerDriver, findEngine, guaranteesOf } from '../docker.ts'
import type { Engine } from '../docker.ts'
import type { BackendDriver, Confined, Limits } from '../types.ts'
import { waitingShell } from './scripts.ts'
import { startRemote } from './start.ts'
import type { Order, Site } from './start.ts'

async function open({ label, uid, limits, mounts }: Order, engine: Engine): Promise<Site> {
  const docker = await client(engine.socketPath)
  const id = randomBytes(8).toString('hex')
  const containers: Confined[] = []
  async function run(role: string, limits: Limits, Mounts: Docker.MountConfig): Promise<Confined> {
    const common = confinement(engine, limits)
    const container = await runContainer(docker, engine.socketPath, {
      ...common,
      Entrypoint: waitingShell,
      Cmd: [],
      User: `${uid}:${uid}`,
      Labels: { 'cordon.sandbox': label, [`cordon.${role}`]: id },
      // The shell is process 1, which no command can kill.
      HostConfig: { ...common.HostConfig, Mounts, Init: false },
    })
    containers.push(container)
    return container
  }
  return {
    name: 'container',
    // A volume without a name is removed with its container.
    courier: () =>
      run('courier', { memoryMb: 1024, cpus: 2, processes: 64 }, [{ Type: 'volume', Source: '', Target: volume }]),
    async sandbox() {
      const [courier] = await docker.listContainers({ filters: { label: [`cordon.courier=${id}`] } })
      const details = courier && (await docker.getContainer(courier.Id).inspect())
      const folder = details?.Mounts.find(({ Destination }) => Destination === volume)?.Source
      if (!folder) throw new Error('the engine does not say where it keeps the volume')
      // Engines before version 26 can mount part of a volume only by its path.
      const parts = mounts.map(({ subPath, target, write }) => ({
        Type: 'bind' as const,
        Source: posix.join(folder, subPath),
        Target: target,
        ReadOnly: !write,
      }))
      return run('program', limits, parts)
    },
    async remove() {
      for (const container of containers.toReversed()) await container.kill()
    },
  }
}

export const remoteDockerDriver: BackendDriver<Engine> = {
  locate: ({ env }) => findEngine(env),
  prepare: (socketPath, options) => dockerDriver.prepare(socketPath, { ...options, image: options.image ?? 'remote' }),
  create: (engine, options) => ({
    name: 'docker-remote',
    copiesFiles: true,
    guarantees: guaranteesOf(engine),
    start: (spec) => startRemote(spec, options, (order) => open(order, engine)),
  }),
  remedy: () => 'check that `docker run` works, and that the image was built from sandbox-images/remote',
}
