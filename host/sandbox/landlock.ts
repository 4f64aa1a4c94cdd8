// The Landlock backend, for a container that allows no namespaces. A launcher limits the files, and the warden the rest.
// Landlock only ever adds access below a folder, so nothing inside a writable one can be read-only: hence no `git`.
import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync } from 'node:fs'
import { createRequire } from 'node:module'
import { homedir } from 'node:os'
import { dirname, join } from 'node:path'
import type { Writable } from 'node:stream'
import { exitCodes, UserError } from '../errors.ts'
import { distPath } from '../paths.ts'
import { childExit, exitFromStatus } from './exit.ts'
import { entriesOf, isWithin, realPath } from './files.ts'
import { atHostPath, pathWithRuntime, runtimeMounts } from './runtime.ts'
import { findToolchains, systemPaths } from './toolchains.ts'
import type { BackendDriver, BackendOptions, Confined, Mount, SandboxSpec } from './types.ts'
import { descendantsOf, processUsage } from './usage.ts'
import type { Order } from './warden/main.ts'

/** In /proc, Landlock closes the environment, memory and descriptors of every process outside the sandbox. */
const alsoReadable = [
  ...['/proc', '/sys/devices/system/cpu', '/sys/fs/cgroup'],
  ...['passwd', 'group', 'hosts', 'nsswitch.conf', 'bash.bashrc', 'inputrc'].map((name) => `/etc/${name}`),
]
const devices = ['null', 'zero', 'full', 'random', 'urandom', 'tty'].map((name) => `/dev/${name}`)

/** New terminals cannot be granted apart from those that exist, and one of those may be the user's. */
function terminals(): string[] {
  return entriesOf('/dev/pts').some(({ name }) => name !== 'ptmx') ? [] : ['/dev/ptmx', '/dev/pts']
}

function refuseWhatItCannotProtect(mounts: Mount[], readable: string[], home: string): void {
  const refuse = (problem: string): never => {
    throw new UserError(`The landlock sandbox ${problem}`, exitCodes.noSandbox)
  }
  const shown = readable.find((path) => isWithin(home, path))
  if (shown) refuse(`cannot hide CORDON_HOME inside ${shown}. Set it to a folder elsewhere.`)
  for (const { source } of [...mounts.filter((mount) => mount.isEssential), ...runtimeMounts()]) {
    const around = mounts.find((mount) => mount.write && isWithin(source, mount.source))
    if (around)
      refuse(
        `cannot keep commands from changing ${source}, which Cordon runs or obeys. Keep it outside ${around.source}.`,
      )
  }
}

function orderFor(launcher: string, spec: SandboxSpec, options: BackendOptions): Order {
  const toolchains = findToolchains({
    path: spec.toolchains ? spec.env.PATH : undefined,
    mounted: spec.mounts.filter((mount) => mount.source === mount.target).map((mount) => mount.target),
    userHome: realPath(options.env.HOME || homedir()),
    cordonHome: options.home,
    rustupHome: options.env.RUSTUP_HOME,
  })
  const readable = [...systemPaths(), ...alsoReadable, ...toolchains.folders]
  refuseWhatItCannotProtect(spec.mounts, readable, options.home)
  // What lies in a writable folder is covered by it, and may have been swapped for a link to somewhere else.
  const isCovered = (mount: Mount): boolean =>
    spec.mounts.some(({ write, source }) => write && source !== mount.source && isWithin(mount.source, source))
  const mounts = [...spec.mounts.filter((mount) => !isCovered(mount)), ...runtimeMounts()]

  let scratch: string | undefined
  if (!mounts.some(({ target }) => target === '/tmp')) {
    mkdirSync(join(options.home, 'sandbox'), { recursive: true, mode: 0o700 })
    scratch = mkdtempSync(join(options.home, 'sandbox', 'tmp-'))
    mounts.push({ source: scratch, target: '/tmp', write: true })
  }
  const grants = [
    ...[
      ...readable.map((path) => atHostPath(path)),
      ...[...devices, ...terminals()].map((path) => atHostPath(path, true)),
    ].filter(({ source }) => existsSync(source)),
    ...mounts,
  ].flatMap(({ source, write }) => [write ? '--rw' : '--ro', source])

  // Nothing is mounted, so a variable that names a mount, as HOME does, has to name its source.
  const onHost = (value: string): string => mounts.find(({ target }) => target === value)?.source ?? value
  // Git stops at a config file that it can see but not read.
  const own = { TMPDIR: '/tmp', GIT_CONFIG_NOSYSTEM: '1' }
  const env = Object.entries({ ...toolchains.env, ...spec.env, ...own, PATH: pathWithRuntime(toolchains.path) })
  return {
    command: [launcher, ...grants, '--', process.execPath, ...spec.nodeArgs],
    cwd: onHost(spec.cwd),
    env: Object.fromEntries(env.map(([name, value]) => [name, onHost(value)])),
    scratch,
  }
}

async function start(launcher: string, spec: SandboxSpec, options: BackendOptions): Promise<Confined> {
  const order = orderFor(launcher, spec, options)
  const warden = spawn(process.execPath, [distPath('warden', 'main.js')], {
    cwd: '/',
    env: {},
    stdio: ['pipe', 'pipe', 'pipe', 'pipe', 'pipe'],
    detached: true,
  }) as ChildProcessWithoutNullStreams
  const exited = childExit(warden).then((exit) => (exit.signal ? exit : exitFromStatus(exit.code, exit.stderr)))
  const [orders, lifeline] = [3, 4].map((index) => (warden.stdio[index] as Writable).on('error', () => {}))
  orders!.end(JSON.stringify(order))
  return {
    input: warden.stdin,
    output: warden.stdout,
    exited,
    async kill() {
      lifeline!.destroy()
      await exited
    },
    async memoryBytes() {
      if (warden.exitCode !== null || warden.signalCode !== null) return undefined
      return descendantsOf(warden.pid!).reduce((sum, pid) => sum + (processUsage(pid)?.memoryBytes ?? 0), 0)
    },
  }
}

export const landlockDriver: BackendDriver<string> = {
  async locate() {
    if (process.platform !== 'linux') throw new Error('Landlock is a part of Linux')
    const launcher = '@deepseek-ai/node-addon-landlock-run'
    try {
      const here = createRequire(import.meta.url)
      here.resolve('koffi')
      const binaries = createRequire(here.resolve(launcher)).resolve(`${launcher}-linux-${process.arch}/package.json`)
      return join(dirname(binaries), 'bin', 'landlock-run')
    } catch (cause) {
      throw new Error('its launcher is missing; install Cordon with its optional dependencies, on x64 or arm64', {
        cause,
      })
    }
  },
  prepare: async (launcher) => launcher,
  create: (launcher, options) => ({
    name: 'landlock',
    guarantees: ['files', 'network', 'processes', 'environment'],
    hasNoNamespaces: true,
    start: (spec) => start(launcher, spec, options),
  }),
  remedy: (failure) =>
    /uid/.test(failure)
      ? 'run the container as the owner of the workspace (docker run --user)'
      : "use Linux 6.12 or later with Landlock on, under a seccomp profile that allows it, as Docker's does",
}
