// The bubblewrap backend: new namespaces around an empty root, with no daemon.
import { spawn } from 'node:child_process'
import type { ChildProcessWithoutNullStreams } from 'node:child_process'
import { openSync, readlinkSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname } from 'node:path'
import type { Readable, Writable } from 'node:stream'
import { text } from 'node:stream/consumers'
import { limitCommands, watchLimits } from './bwrap-limits.ts'
import { childExit, exitFromStatus, killProcess, withReason } from './exit.ts'
import { entriesOf, entryAt, isWithin, realPath, textOf } from './files.ts'
import { identityMounts, planMounts } from './mounts.ts'
import { atHostPath, findHostProgram, pathWithRuntime } from './runtime.ts'
import { findToolchains, systemPaths } from './toolchains.ts'
import { allGuarantees } from './types.ts'
import type { BackendDriver, BackendOptions, Confined, SandboxSpec } from './types.ts'
import { namespaceUsage } from './usage.ts'

const isolation = [
  ...['--unshare-all', '--unshare-user', '--cap-drop', 'ALL', '--new-session', '--die-with-parent'],
  // With namespaces of its own, a program could drop the mounts that keep Git's folders from being renamed.
  '--disable-userns',
  ...['--hostname', 'cordon'],
]

function systemArguments(privateFolders: string[]): string[] {
  const paths = systemPaths()
  const hidden = privateFolders.filter((folder) => entryAt(folder) && paths.some((path) => isWithin(folder, path)))
  return [
    ...paths.flatMap((path) =>
      dirname(path) === '/' && entryAt(path)?.isSymbolicLink()
        ? ['--symlink', readlinkSync(path), path]
        : ['--ro-bind', path, path],
    ),
    ...hidden.flatMap((folder) => ['--tmpfs', folder]),
  ]
}

function sandboxArguments(spec: SandboxSpec, options: BackendOptions): string[] {
  const userHome = realPath(options.env.HOME || homedir())
  const cordonHome = realPath(options.home)
  const toolchains = findToolchains({
    path: spec.toolchains ? spec.env.PATH : undefined,
    mounted: spec.mounts.filter((mount) => mount.source === mount.target).map((mount) => mount.target),
    userHome,
    cordonHome,
    rustupHome: options.env.RUSTUP_HOME,
  })
  const mounts = planMounts([
    ...identityMounts(cordonHome, process.getuid!(), process.getgid!()),
    ...toolchains.folders.map((folder) => atHostPath(folder)),
    ...spec.mounts,
  ])
  const env = { ...toolchains.env, ...spec.env, PATH: pathWithRuntime(toolchains.path) }
  // Files in memory belong to no process, so each such folder has a size of its own, and the rest are read-only.
  const inMemory = (folder: string): string[] => ['--size', String(spec.limits.memoryMb * 2 ** 18), '--tmpfs', folder]
  return [
    ...isolation,
    ...systemArguments([userHome, cordonHome]),
    // Root needs no capability to change the kernel's settings, and bubblewrap leaves them writable.
    ...['--proc', '/proc', '--ro-bind', '/proc/sys', '/proc/sys'],
    ...['--dev', '/dev', ...inMemory('/dev/shm'), ...inMemory('/tmp')],
    ...mounts.flatMap((mount) => [mount.write ? '--bind' : '--ro-bind', mount.source, mount.target]),
    ...['--remount-ro', '/dev', '--remount-ro', '/', '--chdir', spec.cwd],
    ...Object.entries(env).flatMap(([name, value]) => ['--setenv', name, value]),
  ]
}

const closeOnExec = 0o2000000
let covers: (number | 'ignore')[] | undefined

/**
 * A file that was open when Cordon started stays open in its children, and bubblewrap would carry it inside. Node
 * cannot close one for a child, but can put /dev/null in its place. Gives the `stdio` entries from `first` on.
 */
function coverInheritedFiles(first: number): (number | 'ignore')[] {
  if (covers) return covers
  const inherited = entriesOf('/proc/self/fdinfo').flatMap(({ name }) => {
    const flags = /^flags:\s*(\d+)/m.exec(textOf(`/proc/self/fdinfo/${name}`) ?? '')?.[1]
    return flags && !(parseInt(flags, 8) & closeOnExec) ? Number(name) : []
  })
  const nothing = openSync('/dev/null', 'r')
  const length = Math.max(0, ...inherited.map((file) => file + 1 - first))
  return (covers = Array.from({ length }, (_, index) => (inherited.includes(first + index) ? nothing : 'ignore')))
}

async function start(program: string, spec: SandboxSpec, options: BackendOptions): Promise<Confined> {
  const settings = sandboxArguments(spec, options)
  if (settings.some((setting) => setting.includes('\0'))) throw new TypeError('A sandbox setting contains a NUL byte.')
  const command = [...limitCommands(spec.limits), process.execPath, ...spec.nodeArgs]
  // The settings travel on a pipe: the environment is neither in the arguments nor applied to bubblewrap itself.
  const child = spawn(program, ['--args', '3', '--info-fd', '4', '--', ...command], {
    cwd: '/',
    env: {},
    stdio: ['pipe', 'pipe', 'pipe', 'pipe', 'pipe', ...coverInheritedFiles(5)],
    detached: true,
  }) as ChildProcessWithoutNullStreams
  const ended = childExit(child)
  ;(child.stdio[3] as Writable).on('error', () => {}).end(settings.map((setting) => `${setting}\0`).join(''))

  const info = await text(child.stdio[4] as Readable).catch(() => '')
  if (!info) throw new Error((await ended).stderr)
  const initPid = (JSON.parse(info) as { 'child-pid': number })['child-pid']
  const running = (): boolean => child.exitCode === null && child.signalCode === null

  const watchdog = watchLimits(initPid, spec.limits)
  child.on('exit', watchdog.stop)
  if (!running()) watchdog.stop()
  const exited = ended.then((exit) =>
    withReason(exit.signal ? exit : exitFromStatus(exit.code, exit.stderr), watchdog.reason()),
  )
  return {
    input: child.stdin,
    output: child.stdout,
    exited,
    async kill() {
      // The kernel ends a PID namespace with its first process, and bubblewrap exits after that.
      if (running()) killProcess(initPid)
      await exited
    },
    memoryBytes: async () => (running() ? namespaceUsage(initPid)?.memoryBytes : undefined),
  }
}

export const bwrapDriver: BackendDriver<string> = {
  async locate({ env, workspace }) {
    if (process.platform !== 'linux') throw new Error('bubblewrap runs only on Linux')
    const program = findHostProgram('bwrap', env, workspace)
    if (!program) throw new Error('bwrap is not on PATH; install bubblewrap (apt install bubblewrap)')
    return program
  },
  prepare: async (program) => program,
  create: (program, options) => ({
    name: 'bwrap',
    guarantees: allGuarantees,
    start: (spec) => start(program, spec, options),
  }),
  remedy: (failure) =>
    /Unknown option/.test(failure)
      ? 'install bubblewrap 0.8 or later'
      : 'allow unprivileged user namespaces (Ubuntu needs an AppArmor profile for bwrap; a stock container forbids them)',
}
