// Limits that hold from outside: isolated-vm's own do not, and a worker has none.
import { randomUUID } from 'node:crypto'
import type { CellUsage } from '../../isolates/wire/control.ts'
import type { Confined } from '../sandbox/index.ts'
import type { Cell } from './cell.ts'
import type { Runner } from './runner.ts'

const pollMs = 400
/** A cell that used less than this since the last poll is not spinning. */
const idleBusyMs = 20
const megabyte = 1024 * 1024

/** Gives the function that stops watching. */
export function watch(runner: Runner, process: Confined): () => void {
  const { limits, memoryPollMs } = runner.options
  /** For each busy cell, its busy time when it was asked something that it has not answered yet. */
  const busySince = new WeakMap<Cell, number>()

  function judge(cell: Cell, { cpuMs, busyMs, heapBytes }: CellUsage): void {
    const { cellBusyMs, cellMemoryMb } = cell.owner.authority.limits
    const before = cell.usage.busyMs
    cell.usage = { cpuMs, busyMs, heapBytes }
    if (heapBytes > cellMemoryMb * megabyte) return cell.kill(`it passed the limit cellMemoryMb (${cellMemoryMb})`)
    const since = busySince.get(cell)
    if (since !== undefined) {
      if (busyMs - since > cellBusyMs) cell.kill(`it was busy for longer than the limit cellBusyMs (${cellBusyMs})`)
    } else if (busyMs - before > idleBusyMs) {
      // Only a cell that has returned to its event loop can know this text.
      const challenge = randomUUID()
      busySince.set(cell, busyMs)
      cell.control.ping(challenge).then(
        (echo) => echo === challenge && busySince.delete(cell),
        () => {},
      )
    }
  }

  async function pollCells(): Promise<void> {
    for (const usage of await runner.control.usage()) {
      const cell = runner.cells.get(usage.cell)
      if (cell) judge(cell, usage)
    }
  }

  async function pollMemory(): Promise<void> {
    if (((await process.memoryBytes()) ?? 0) <= limits.runnerMemoryMb * megabyte) return
    runner.end(`its runner passed the limit runnerMemoryMb (${limits.runnerMemoryMb})`)
  }

  function repeat(poll: () => Promise<void>, everyMs: number): NodeJS.Timeout {
    const again = (): void => void (runner.hasEnded || timer.refresh())
    const fail = (error: Error): void => runner.end(`its runner could not be watched: ${error.message}`)
    const timer = setTimeout(() => poll().then(again, fail), everyMs).unref()
    return timer
  }

  const timers = [repeat(pollCells, pollMs), ...(memoryPollMs ? [repeat(pollMemory, memoryPollMs)] : [])]
  return () => timers.forEach(clearTimeout)
}
