// The Docker backend: one container for each sandbox, whose attached stdin and stdout are the stream.
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { connect } from 'node:net'
import { join } from 'node:path'
import type Docker from 'dockerode'
import { runContainer } from './docker-container.ts'
import { ensureImage } from './docker-image.ts'
import { pathOnEngine, sharedFolders, type SharedFolder } from './docker-siblings.ts'
import { identityMounts, planMounts } from './mounts.ts'
import { pathFolders, pathWithRuntime } from './runtime.ts'
import { allGuarantees } from './types.ts'
import type { BackendDriver, Confined, Guarantee, Limits, SandboxSpec } from './types.ts'

export interface Engine {
  socketPath: string
  imageId: string
  imagePath: string
  rootless: boolean
  limitsMemoryAndProcesses: boolean
  limitsCpu: boolean
  /** Docker's seccomp profile is what keeps a program from making namespaces in which to rename Git's folders. */
  seccomp: boolean
  shared?: SharedFolder[]
}

const answerMs = 5000

export async function client(socketPath: string, timeout?: number): Promise<Docker> {
  const { default: Dockerode } = await import('dockerode')
  // The library would take what is left out here from this process's DOCKER_HOST.
  return new Dockerode({ socketPath, host: undefined, port: undefined, protocol: 'http', timeout })
}

function nodeCommand(): string[] {
  const umask = process.umask()
  if (umask === 0o022) return [process.execPath]
  return ['/bin/sh', '-c', `umask ${umask.toString(8)} && exec "$0" "$@"`, process.execPath]
}

/** What every container of Cordon's has. */
export function confinement(engine: Engine, limits: Limits): Docker.ContainerCreateOptions {
  const memory = limits.memoryMb * 2 ** 20
  return {
    Image: engine.imageId,
    Hostname: 'cordon',
    Healthcheck: { Test: ['NONE'] },
    OpenStdin: true,
    StdinOnce: true,
    // Skips the engine's network set-up, which is slow. The runtime still brings up loopback.
    NetworkDisabled: true,
    HostConfig: {
      AutoRemove: true,
      Init: true,
      NetworkMode: 'none',
      CapDrop: ['ALL'],
      SecurityOpt: ['no-new-privileges'],
      ReadonlyRootfs: true,
      LogConfig: { Type: 'none', Config: {} },
      ...(engine.limitsMemoryAndProcesses && { Memory: memory, MemorySwap: memory, PidsLimit: limits.processes }),
      ...(engine.limitsCpu && { CpuPeriod: 100_000, CpuQuota: Math.round(limits.cpus * 100_000) }),
    },
  }
}

export function guaranteesOf(engine: Engine): Guarantee[] {
  const holds: Record<string, boolean> = { limits: engine.limitsMemoryAndProcesses, git: engine.seccomp }
  return allGuarantees.filter((guarantee) => holds[guarantee] ?? true)
}

function containerOptions(spec: SandboxSpec, engine: Engine, home: string): Docker.ContainerCreateOptions {
  // A rootless engine maps the container's root to the user who runs it.
  const [uid, gid] = engine.rootless ? [0, 0] : [process.getuid!(), process.getgid!()]
  const mounts = planMounts([...identityMounts(home, uid, gid), ...spec.mounts])
  const env = { ...spec.env, PATH: pathWithRuntime(pathFolders(engine.imagePath)) }
  const memory = spec.limits.memoryMb * 2 ** 20
  const common = confinement(engine, spec.limits)
  return {
    ...common,
    Entrypoint: nodeCommand(),
    Cmd: spec.nodeArgs,
    Env: Object.entries(env).map(([name, value]) => `${name}=${value}`),
    WorkingDir: spec.cwd,
    User: `${uid}:${gid}`,
    Labels: { 'cordon.sandbox': spec.label },
    HostConfig: {
      ...common.HostConfig,
      Mounts: mounts.map(({ source, target, write }) => ({
        Type: 'bind',
        Source: pathOnEngine(source, engine.shared),
        Target: target,
        ReadOnly: !write,
      })),
      Tmpfs: mounts.some((mount) => mount.target === '/tmp') ? {} : { '/tmp': `exec,mode=1777,size=${memory / 4}` },
    },
  }
}

async function start(spec: SandboxSpec, engine: Engine, home: string): Promise<Confined> {
  const options = containerOptions(spec, engine, home)
  return runContainer(await client(engine.socketPath), engine.socketPath, options)
}

/** Docker Desktop makes the system's socket only if it is allowed to. */
function defaultSocket({ HOME }: NodeJS.ProcessEnv): string {
  const desktop = process.platform === 'darwin' && HOME && join(HOME, '.docker/run/docker.sock')
  return desktop && existsSync(desktop) ? desktop : '/var/run/docker.sock'
}

/** The socket of an engine that answers. */
export async function findEngine(env: NodeJS.ProcessEnv): Promise<string> {
  const host = env.DOCKER_HOST || `unix://${defaultSocket(env)}`
  if (!host.startsWith('unix://')) {
    throw new Error(
      'set DOCKER_HOST to a unix:// socket; for another machine, forward its socket and use --sandbox docker-remote',
    )
  }
  const socketPath = host.slice('unix://'.length)
  const socket = connect({ path: socketPath })
  try {
    await once(socket, 'connect')
  } catch (error) {
    const denied = (error as NodeJS.ErrnoException).code === 'EACCES'
    const message = denied
      ? `you may not use ${host}; join the docker group`
      : `no engine answers at ${host}; start Docker or set DOCKER_HOST`
    throw new Error(message, { cause: error })
  } finally {
    socket.destroy()
  }
  return socketPath
}

export const dockerDriver: BackendDriver<Engine> = {
  async locate({ env }) {
    if (process.platform !== 'linux')
      throw new Error("it mounts this machine's Node, so it needs Linux; use docker-remote")
    return findEngine(env)
  },
  async prepare(socketPath, options) {
    const info = (await (await client(socketPath, answerMs)).info()) as Record<string, unknown>
    const security = String(info.SecurityOptions)
    const image = await ensureImage(await client(socketPath), options)
    return {
      socketPath,
      imageId: image.Id,
      imagePath: image.Config.Env?.find((entry) => entry.startsWith('PATH='))?.slice('PATH='.length) ?? '',
      rootless: security.includes('name=rootless'),
      limitsMemoryAndProcesses: Boolean(info.MemoryLimit && info.PidsLimit),
      limitsCpu: Boolean(info.CpuCfsQuota),
      seccomp: /name=seccomp(?!,profile=unconfined)/.test(security),
      shared: await sharedFolders(await client(socketPath, answerMs)),
    }
  },
  create(engine, { home }) {
    return {
      name: 'docker',
      guarantees: guaranteesOf(engine),
      start: (spec) => start(spec, engine, home),
    }
  },
  remedy(failure) {
    if (/image/.test(failure)) return 'name a local glibc image with --image, or one to build on with CORDON_BASE_IMAGE'
    if (/marker|source path/.test(failure))
      return 'use an engine that sees the same paths as Cordon does; in a container, put the workspace on a volume'
    if (/uid/.test(failure)) return "check the engine's uid mapping (userns-remap, or keep-id under Podman)"
    return "check that `docker run` works, and that the image has a glibc recent enough for this machine's Node"
  },
}
