// The parent of a Landlock sandbox, and outside it. It starts the program, makes its sockets, reaps its orphans, and
// ends them all when the program ends or when descriptor 4, a pipe from the supervisor, closes.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync, rmSync, writeSync } from 'node:fs'
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads'
import { killProcess } from '../exit.ts'
import { descendantsOf } from '../usage.ts'
import { calls, errno, libc, must, struct } from './libc.ts'
import { restrictThisThread } from './restrict.ts'
import { SocketBroker } from './sockets.ts'

/** It comes as JSON on descriptor 3. */
export interface Order {
  command: [string, ...string[]]
  cwd: string
  env: Record<string, string>
  /** A folder to remove at the end. */
  scratch?: string
}

const lifeline = 4
const reapEveryMs = 50
const killed = 128 + 9

/** In a thread that ends at once, so that the program inherits restrictions which the warden does not have. */
function launch({ command: [program, ...args], cwd, env }: Order): void {
  const listener = restrictThisThread()
  const { pid } = spawn(program, args, { cwd, env, stdio: [0, 1, 2], detached: true })
  if (pid === undefined) throw new Error(`cannot start ${program} in ${cwd}`)
  parentPort!.postMessage({ pid, listener })
  process.exit()
}

/** Gives the program's status as a shell would, if it was among those that have ended, and whether any child is left. */
function reap(program: number): { status?: number; isAlone: boolean } {
  const [word, withoutWaiting] = [struct(0), 1]
  let status: number | undefined
  for (;;) {
    const pid = libc.waitpid(-1, word, withoutWaiting)
    if (pid <= 0) return { status, isAlone: pid === -errno.ECHILD }
    if (pid === program) status = word[0]! & 0x7f ? 128 + (word[0]! & 0x7f) : word[1]!
  }
}

function watch(program: number, listener: number): number {
  const broker = new SocketBroker(listener)
  const readable = 1
  for (;;) {
    const watched = struct(listener, readable, lifeline, readable)
    libc.poll(watched, 2, reapEveryMs)
    if (watched.readUInt16LE(6) & readable) broker.serve()
    const { status } = reap(program)
    if (status !== undefined) return status
    if (watched.readUInt16LE(14) !== 0) return killed
  }
}

function endDescendants(): void {
  while (!reap(0).isAlone) {
    for (const pid of descendantsOf(process.pid)) killProcess(pid)
    libc.poll(0, 0, 2)
  }
}

async function main(): Promise<number> {
  const order = JSON.parse(readFileSync(3, 'utf8')) as Order
  const [adoptOrphans, onExec] = [36, 4]
  // A file that Cordon inherited would otherwise be open in the sandbox.
  must(libc.syscall(calls.closeRange, 3, 0xffffffff, onExec), 'close inherited files')
  must(libc.prctl(adoptOrphans, 1), 'adopt orphans')
  try {
    const thread = new Worker(import.meta.filename, { workerData: order, stdout: true, stderr: true })
    const [[{ pid, listener }]] = await Promise.all([once(thread, 'message'), once(thread, 'exit')])
    return watch(pid, listener)
  } finally {
    endDescendants()
    if (order.scratch) rmSync(order.scratch, { recursive: true, force: true })
  }
}

if (isMainThread) process.exitCode = await main().catch((error: Error) => (writeSync(2, error.message), 125))
else launch(workerData as Order)
