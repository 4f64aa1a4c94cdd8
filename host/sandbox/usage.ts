// Measures a sandbox from outside, through /proc: one small read for each process, and nothing that the sandbox says.
import { readlinkSync } from 'node:fs'
import { entriesOf, textOf } from './files.ts'

export interface Usage {
  /** Memory that no file backs. Counting mapped files would charge Node's own code once for each process. */
  memoryBytes: number
  threads: number
}

export function processUsage(pid: number | string, proc: string = '/proc'): Usage | undefined {
  const status = textOf(`${proc}/${pid}/status`)
  if (status === undefined) return undefined
  const field = (name: string): number => Number(new RegExp(`^${name}:\\s*(\\d+)`, 'm').exec(status)?.[1] ?? 0)
  return { memoryBytes: (field('RssAnon') + field('RssShmem') + field('VmSwap')) * 1024, threads: field('Threads') }
}

let machine: { at: number; usage: Usage } | undefined

/** All that is really in use, which no sandbox can exceed. It is read at most once in `maxAgeMs`, however many of them ask. */
export function machineUsage(maxAgeMs: number): Usage {
  const at = performance.now()
  if (machine && at - machine.at < maxAgeMs) return machine.usage
  const memory = textOf('/proc/meminfo') ?? ''
  const field = (name: string): number => Number(new RegExp(`^${name}:\\s*(\\d+)`, 'm').exec(memory)?.[1])
  const kibibytes = field('AnonPages') + field('Shmem') + field('SwapTotal') - field('SwapFree')
  const threads = Number(/\/(\d+)/.exec(textOf('/proc/loadavg') ?? '')?.[1])
  // What a kernel does not say may be anything.
  machine = { at, usage: { memoryBytes: kibibytes * 1024 || Infinity, threads: threads || Infinity } }
  return machine.usage
}

function pidsIn(proc: string): string[] {
  return entriesOf(proc)
    .map((entry) => entry.name)
    .filter((name) => /^\d+$/.test(name))
}

export function descendantsOf(ancestor: number): number[] {
  // The parent comes after the name, which may hold anything.
  const parentOf = (pid: number): number => Number(textOf(`/proc/${pid}/stat`)?.split(') ').at(-1)!.split(' ')[1])
  const children = Map.groupBy(pidsIn('/proc').map(Number), parentOf)
  const found = new Set([ancestor])
  for (const pid of found) for (const child of children.get(pid) ?? []) found.add(child)
  return [...found].slice(1)
}

function pidNamespace(pid: number | string, proc: string = '/proc'): string | undefined {
  try {
    return readlinkSync(`${proc}/${pid}/ns/pid`)
  } catch {
    return undefined
  }
}

/** The total for the PID namespace whose first process is `initPid`. */
export function namespaceUsage(initPid: number): Usage | undefined {
  const proc = `/proc/${initPid}/root/proc`
  // Until the sandbox has its own root, this path leads to the host's processes.
  const namespace = pidNamespace(initPid)
  if (!namespace || pidNamespace(1, proc) !== namespace) return undefined
  const total = { memoryBytes: 0, threads: 0 }
  for (const pid of pidsIn(proc)) {
    const usage = processUsage(pid, proc)
    total.memoryBytes += usage?.memoryBytes ?? 0
    total.threads += usage?.threads ?? 0
  }
  return total
}

/** The host's id of the process that uses the most memory in that namespace. */
export function largestProcess(initPid: number): number | undefined {
  const namespace = pidNamespace(initPid)
  if (!namespace) return undefined
  return pidsIn('/proc')
    .filter((pid) => pidNamespace(pid) === namespace)
    .map((pid) => ({ pid: Number(pid), bytes: processUsage(pid)?.memoryBytes ?? 0 }))
    .sort((a, b) => b.bytes - a.bytes)[0]?.pid
}
