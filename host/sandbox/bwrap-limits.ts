// bubblewrap makes no cgroup, and an ordinary user seldom may, so its limits come from rlimits and a watchdog.
import { existsSync } from 'node:fs'
import { release } from 'node:os'
import { killProcess } from './exit.ts'
import { textOf } from './files.ts'
import type { Limits } from './types.ts'
import { largestProcess, machineUsage, namespaceUsage } from './usage.ts'

const pollMs = 100

function allowedCpus(): number[] {
  const list = /^Cpus_allowed_list:\s*(\S+)/m.exec(textOf('/proc/self/status') ?? '')?.[1] ?? '0'
  return list.split(',').flatMap((range) => {
    const [first = 0, last = first] = range.split('-').map(Number)
    return Array.from({ length: last - first + 1 }, (_, offset) => first + offset)
  })
}

/** Commands that go in front of the program, inside the sandbox. */
export function limitCommands(limits: Limits): string[] {
  const commands: string[] = []
  // Older kernels count all of the user's processes against the limit, not only the sandbox's.
  const countsPerNamespace = release().localeCompare('5.14', 'en', { numeric: true }) >= 0
  if (countsPerNamespace && existsSync('/usr/bin/prlimit')) {
    commands.push('/usr/bin/prlimit', `--nproc=${limits.processes}`, '--core=0', '--')
  }
  const cpus = allowedCpus()
  const count = Math.ceil(limits.cpus)
  if (count < cpus.length && existsSync('/usr/bin/taskset')) {
    // A random start spreads sandboxes over the machine.
    const first = Math.floor(Math.random() * cpus.length)
    commands.push('/usr/bin/taskset', '--cpu-list', [...cpus, ...cpus].slice(first, first + count).join(','))
  }
  return commands
}

export interface Watchdog {
  stop(): void
  /** Why it last ended a process, if it has. */
  reason(): string | undefined
}

/** Past the memory limit it ends the largest process, as the kernel would; past the process limit, the sandbox. */
export function watchLimits(initPid: number, limits: Limits): Watchdog {
  let reason: string | undefined
  const timer = setInterval(() => {
    // No sandbox can be past a limit that the whole machine is within.
    const machine = machineUsage(pollMs / 4)
    if (machine.threads <= limits.processes && machine.memoryBytes <= limits.memoryMb * 2 ** 20) return
    const usage = namespaceUsage(initPid)
    if (!usage) return
    if (usage.threads > limits.processes) {
      reason = `The sandbox passed its limit of ${limits.processes} processes.`
      killProcess(initPid)
    } else if (usage.memoryBytes > limits.memoryMb * 2 ** 20) {
      reason = `The sandbox passed its limit of ${limits.memoryMb} MB of memory.`
      killProcess(largestProcess(initPid) ?? initPid)
    }
  }, pollMs).unref()
  return { stop: () => clearInterval(timer), reason: () => reason }
}
