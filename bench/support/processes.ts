// What a process and its descendants use, from /proc. Any of them may end while it is being read.
import { entriesOf, textOf } from '../../host/sandbox/files.ts'
import { processUsage } from '../../host/sandbox/usage.ts'

const sampleMs = 40

/** The process, and then its descendants. */
export function treeOf(pid: number): number[] {
  const tasks = `/proc/${pid}/task`
  const children = entriesOf(tasks).flatMap(({ name }) => textOf(`${tasks}/${name}/children`)?.match(/\d+/g) ?? [])
  return [pid, ...children.flatMap((child) => treeOf(Number(child)))]
}

export function total(pids: number[], figureOf: (pid: number) => number): number {
  return pids.reduce((sum, pid) => sum + figureOf(pid), 0)
}

/** Memory that no file backs. It is far cheaper to read than the proportional set size. */
export const privateMib = (pid: number): number => (processUsage(pid)?.memoryBytes ?? 0) / 2 ** 20

/** The proportional set size of a process and all its descendants. */
export function pssMib(root: number): number {
  const own = (pid: number): number =>
    Number(/^Pss:\s+(\d+)/m.exec(textOf(`/proc/${pid}/smaps_rollup`) ?? '')?.[1] ?? 0)
  return total(treeOf(root), own) / 1024
}

/** Samples the tree's private memory until the work is done. */
export async function withPeak<T>(root: number, work: Promise<T>): Promise<[T, number]> {
  let peakMib = 0
  const sample = (): number => (peakMib = Math.max(peakMib, total(treeOf(root), privateMib)))
  const timer = setInterval(sample, sampleMs)
  return [await work.finally(() => clearInterval(timer)), sample()]
}
