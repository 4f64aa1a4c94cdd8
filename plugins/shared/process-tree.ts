// A command's processes are found in three ways, because each can be shed: the session that its first process leads
// (left by setsid), a mark in the environment (cleared by env -i), and descent from a process already found (lost when
// the parent exits). One that sheds all three ends with the sandbox.
import { readdirSync, readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'

export const markVariable = 'CORDON_COMMAND'

export interface ProcessTree {
  /** The start of the mark's value. */
  mark: string
  leader?: number
}

export interface ProcessEntry {
  pid: number
  /** R for running, S for asleep, and so on. */
  state: string
  parent: number
  group: number
  session: number
  /** The process group that its terminal gives input to. */
  foregroundGroup: number
  /** With the start time, so that a reused pid is not mistaken for it. */
  identity: string
}

const pollMs = 10
/** A process in uninterruptible sleep ignores even SIGKILL, and must not hang the caller. */
const killPatienceMs = 3_000

/** Asks every process of the tree to stop, kills those left after `graceMs`, and resolves when they are gone. */
export async function endTree(tree: ProcessTree, graceMs: number): Promise<void> {
  const known = new Set<string>()
  let members = findMembers(tree, known)
  send(members, 'SIGTERM')
  const killAt = performance.now() + graceMs
  while (members.length > 0 && performance.now() < killAt + killPatienceMs) {
    await sleep(pollMs)
    members = findMembers(tree, known)
    if (performance.now() >= killAt) send(members, 'SIGKILL')
  }
}

function findMembers({ mark, leader }: ProcessTree, known: Set<string>): number[] {
  // Without /proc, only the leader's process group can be named.
  if (process.platform !== 'linux') return leader !== undefined && send([-leader], 0) ? [-leader] : []
  const living = livingProcesses()
  const children = Map.groupBy(living, (entry) => entry.parent)
  const isMarked = (entry: ProcessEntry): boolean => readProc(entry.pid, 'environ').includes(`${markVariable}=${mark}`)
  const members = new Set(living.filter((it) => it.session === leader || known.has(it.identity) || isMarked(it)))
  for (const member of members) {
    known.add(member.identity)
    for (const child of children.get(member.pid) ?? []) members.add(child)
  }
  return [...members].map((member) => member.pid)
}

export function livingProcesses(): ProcessEntry[] {
  if (process.platform !== 'linux') return []
  return readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) ? readEntry(Number(name)) : []))
}

function readEntry(pid: number): ProcessEntry[] {
  const stat = readProc(pid, 'stat')
  // The fields follow the program's name, which may itself hold spaces and brackets.
  const [state = '', ...fields] = stat.slice(stat.lastIndexOf(')') + 2).split(' ')
  if (stat === '' || state === 'Z') return []
  const [parent = 0, group = 0, session = 0, , foregroundGroup = 0] = fields.map(Number)
  return [{ pid, state, parent, group, session, foregroundGroup, identity: `${pid}@${fields[18]}` }]
}

function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'latin1')
  } catch {
    return '' // It has just exited, or is not ours.
  }
}

/** Whether any of them was there to receive it. */
function send(ids: number[], signal: NodeJS.Signals | 0): boolean {
  let received = false
  for (const id of ids) {
    try {
      received = process.kill(id, signal)
    } catch {
      // It has just exited.
    }
  }
  return received
}
