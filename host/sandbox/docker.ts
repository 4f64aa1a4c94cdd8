// The Docker backend: one container for each sandbox, whose attached stdin and stdout are the stream.
import { spawn } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { connect } from 'node:net'
import { PassThrough, pipeline, Transform } from 'node:stream'
import type { Duplex } from 'node:stream'
import type Docker from 'dockerode'
import { ensureImage } from './docker-image.ts'
import { exitFromStatus, keepTail, withReason } from './exit.ts'
import { textOf } from './files.ts'
import { identityMounts, planMounts } from './mounts.ts'
import { pathFolders, pathWithRuntime } from './runtime.ts'
import { allGuarantees } from './types.ts'
import type { BackendDriver, Confined, SandboxSpec } from './types.ts'
import { namespaceUsage } from './usage.ts'

interface Engine {
  socketPath: string
  imageId: string
  imagePath: string
  rootless: boolean
  limitsMemoryAndProcesses: boolean
  limitsCpu: boolean
  /** Docker's seccomp profile is what keeps a program from making namespaces in which to rename Git's folders. */
  seccomp: boolean
}

const answerMs = 5000

async function client(socketPath: string, timeout?: number): Promise<Docker> {
  const { default: Dockerode } = await import('dockerode')
  // The library would take what is left out here from this process's DOCKER_HOST.
  return new Dockerode({ socketPath, host: undefined, port: undefined, protocol: 'http', timeout })
}

function nodeCommand(): string[] {
  const umask = process.umask()
  if (umask === 0o022) return [process.execPath]
  return ['/bin/sh', '-c', `umask ${umask.toString(8)} && exec "$0" "$@"`, process.execPath]
}

function containerOptions(spec: SandboxSpec, engine: Engine, home: string): Docker.ContainerCreateOptions {
  // A rootless engine maps the container's root to the user who runs it.
  const [uid, gid] = engine.rootless ? [0, 0] : [process.getuid!(), process.getgid!()]
  const mounts = planMounts([...identityMounts(home, uid, gid), ...spec.mounts])
  const env = { ...spec.env, PATH: pathWithRuntime(pathFolders(engine.imagePath)) }
  const memory = spec.limits.memoryMb * 2 ** 20
  return {
    Image: engine.imageId,
    Entrypoint: nodeCommand(),
    Cmd: spec.nodeArgs,
    Env: Object.entries(env).map(([name, value]) => `${name}=${value}`),
    WorkingDir: spec.cwd,
    User: `${uid}:${gid}`,
    Hostname: 'cordon',
    Labels: { 'cordon.sandbox': spec.label },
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
      Mounts: mounts.map(({ source, target, write }) => ({
        Type: 'bind',
        Source: source,
        Target: target,
        ReadOnly: !write,
      })),
      Tmpfs: mounts.some((mount) => mount.target === '/tmp') ? {} : { '/tmp': `exec,mode=1777,size=${memory / 4}` },
      ...(engine.limitsMemoryAndProcesses && { Memory: memory, MemorySwap: memory, PidsLimit: spec.limits.processes }),
      ...(engine.limitsCpu && { CpuPeriod: 100_000, CpuQuota: Math.round(spec.limits.cpus * 100_000) }),
    },
  }
}

// It asks twice, in case the engine was still creating the container the first time.
const removeContainer = `
  const [socketPath, name] = process.argv.slice(1)
  const path = '/containers/' + name + '?force=1&v=1'
  const remove = () => http.request({ socketPath, path, method: 'DELETE' }, (reply) => reply.resume()).end()
  remove()
  setTimeout(remove, 3000)`

/**
 * A container is the engine's child, so it would outlive a killed supervisor if its program ignored the end of stdin.
 * A shell outside waits on a pipe and removes the container if that pipe closes. Returns a function that dismisses it.
 */
function removeIfOrphaned(socketPath: string, name: string): () => void {
  const command = [process.execPath, '-e', removeContainer, socketPath, name]
  const shell = spawn('/bin/sh', ['-c', 'read -r _; exec "$@"', 'cordon-reaper', ...command], {
    cwd: '/',
    env: {},
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  })
  shell.on('error', () => {}).unref()
  return () => shell.kill('SIGKILL')
}

/** Splits the engine's frames into stdout, which it passes on, and stderr. Unlike dockerode's, it keeps back-pressure. */
function demultiplex(stderr: PassThrough): Transform {
  let header: Buffer = Buffer.alloc(0)
  let remaining = 0
  let isStdout = false
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      while (chunk.length > 0) {
        const piece = chunk.subarray(0, remaining || 8 - header.length)
        chunk = chunk.subarray(piece.length)
        if (remaining > 0) {
          remaining -= piece.length
          if (isStdout) this.push(piece)
          else stderr.write(piece)
        } else if ((header = Buffer.concat([header, piece])).length === 8) {
          isStdout = header[0] === 1
          remaining = header.readUInt32BE(4)
          header = Buffer.alloc(0)
        }
      }
      done()
    },
  })
}

async function run(container: Docker.Container, docker: Docker): Promise<Confined> {
  const attach = { hijack: true, stream: true, stdin: true, stdout: true, stderr: true }
  // The library sends its options as the request's body, which the engine can take for the start of stdin.
  const socket = (await container.attach({ ...attach, _query: attach, _body: {} } as typeof attach)) as Duplex
  socket.on('error', () => {})
  const errors = new PassThrough()
  const stderr = keepTail(errors)
  const output = pipeline(socket, demultiplex(errors), () => {}).on('error', () => {})

  // Asking for a stream makes the call return once the engine has begun to wait, so no exit can come before it.
  const waiting = await new Promise<Duplex>((resolve, reject) => {
    const path = `/containers/${container.id}/wait?condition=removed`
    docker.modem.dial({ path, method: 'POST', isStream: true, statusCodes: { 200: true } }, (error, reply) =>
      error ? reject(error) : resolve(reply as Duplex),
    )
  })
  let running = true
  const exited = waiting
    .toArray()
    .then((chunks) => (JSON.parse(Buffer.concat(chunks).toString()) as { StatusCode: number }).StatusCode)
    .then(
      (status) => exitFromStatus(status, stderr()),
      () => withReason(exitFromStatus(null, stderr()), 'The connection to the Docker engine was lost.'),
    )
    .finally(() => (running = false))
  await container.start()

  let initPid: Promise<number | undefined> | undefined
  // The engine's process ids mean nothing here if it runs in another namespace or machine.
  const findInit = async (): Promise<number | undefined> => {
    const pid = (await container.inspect().catch(() => undefined))?.State.Pid
    return textOf(`/proc/${pid}/cgroup`)?.includes(container.id) ? pid : undefined
  }
  return {
    input: socket,
    output,
    exited,
    async kill() {
      // The engine removes a container only once its output has been taken.
      output.resume()
      if (running) await container.kill().catch(() => {})
      await exited
    },
    async memoryBytes() {
      const pid = await (initPid ??= findInit())
      return running && pid ? namespaceUsage(pid)?.memoryBytes : undefined
    },
  }
}

async function start(spec: SandboxSpec, engine: Engine, home: string): Promise<Confined> {
  const options = containerOptions(spec, engine, home)
  const name = `cordon-${randomBytes(8).toString('hex')}`
  const docker = await client(engine.socketPath)
  const dismissReaper = removeIfOrphaned(engine.socketPath, name)
  try {
    const confined = await run(await docker.createContainer({ name, ...options }), docker)
    void confined.exited.then(dismissReaper)
    return confined
  } catch (error) {
    await docker
      .getContainer(name)
      .remove({ force: true, v: true })
      .catch(() => {})
    dismissReaper()
    throw error
  }
}

export const dockerDriver: BackendDriver<Engine> = {
  async locate({ env }) {
    const host = env.DOCKER_HOST || 'unix:///var/run/docker.sock'
    if (!host.startsWith('unix://')) {
      throw new Error("the engine must share this machine's files; set DOCKER_HOST to a unix:// socket")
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
    }
  },
  create(engine, { home }) {
    const holds: Record<string, boolean> = { limits: engine.limitsMemoryAndProcesses, git: engine.seccomp }
    return {
      name: 'docker',
      guarantees: allGuarantees.filter((guarantee) => holds[guarantee] ?? true),
      start: (spec) => start(spec, engine, home),
    }
  },
  remedy(failure) {
    if (/image/.test(failure)) return 'name a local glibc image with --image, or one to build on with CORDON_BASE_IMAGE'
    if (/marker|source path/.test(failure)) return 'use an engine that sees the same paths as Cordon does'
    if (/uid/.test(failure)) return "check the engine's uid mapping (userns-remap, or keep-id under Podman)"
    return "check that `docker run` works, and that the image has a glibc recent enough for this machine's Node"
  },
}
