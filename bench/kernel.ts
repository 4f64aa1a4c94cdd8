// The kernel against @deepseek-ai/cordis: the same workloads, interleaved, compared by their medians.
import * as cordis from '@deepseek-ai/cordis'
import * as kernel from '../kernel/index.ts'
import { median } from './support/table.ts'

type Runtime = Pick<typeof kernel, 'Context' | 'Service'>

interface Workload {
  name: string
  /** How many times faster than Cordis the kernel must be. */
  target: number
  /** Sets up, and returns the part that is timed. */
  prepare(runtime: Runtime): Promise<() => unknown>
}

const rounds = 5
const repeats = 20_000

function expectCount(found: number, expected: number): void {
  if (found !== expected) throw new Error(`the workload did ${found} of its ${expected} operations`)
}

const workloads: Workload[] = [
  {
    name: 'mount 10,000 plugins',
    target: 3,
    async prepare({ Context }) {
      const root = new Context()
      await root.plugin((ctx) => void ctx.provide('store', {}))
      let loads = 0
      const plugins = Array.from({ length: 10_000 }, () => ({
        inject: ['store'],
        apply(ctx: kernel.Context) {
          ctx.events.on('change', () => {})
          loads++
        },
      }))
      return async () => {
        await Promise.all(plugins.map((plugin) => root.plugin(plugin)))
        expectCount(loads, plugins.length)
      }
    },
  },
  {
    name: 'swap a provider under 1,000 consumers',
    target: 3,
    async prepare({ Context }) {
      const root = new Context()
      const provider = (ctx: kernel.Context): void => void ctx.provide('store', {})
      const old = await root.plugin(provider)
      let loads = 0
      const consumer = (ctx: kernel.Context): void => {
        ctx.events.on('change', () => {})
        loads++
      }
      const consumers = await Promise.all(Array.from({ length: 1000 }, () => root.inject(['store'], consumer)))
      return async () => {
        await old.dispose()
        await root.plugin(provider)
        await Promise.all(consumers.map((fiber) => fiber.await()))
        expectCount(loads, consumers.length * 2)
      }
    },
  },
  {
    name: '20,000 service calls',
    target: 1,
    async prepare({ Context, Service }) {
      class Counter extends Service {
        static provide = 'counter'
        count = 0
        add(): void {
          this.count++
        }
      }
      const root = new Context()
      await root.plugin((ctx) => void new Counter(ctx))
      const ctx = (await root.inject(['counter'], () => {})).ctx as kernel.Context & { counter: Counter }
      return () => {
        for (let call = 0; call < repeats; call++) ctx.counter.add()
        expectCount(ctx.counter.count, repeats)
      }
    },
  },
  {
    name: '20,000 events to 5 listeners',
    target: 1,
    async prepare({ Context }) {
      const root = new Context()
      let heard = 0
      for (let listener = 0; listener < 5; listener++) {
        await root.plugin((ctx) => ctx.events.on('change', (step: number) => (heard += step)))
      }
      const ctx = (await root.plugin(() => {})).ctx as unknown as { emit(name: string, step: number): void }
      return () => {
        for (let event = 0; event < repeats; event++) ctx.emit('change', 1)
        expectCount(heard, repeats * 5)
      }
    },
  },
]

async function time(workload: Workload, runtime: Runtime): Promise<number> {
  const work = await workload.prepare(runtime)
  const start = performance.now()
  await work()
  return performance.now() - start
}

export async function run(): Promise<void> {
  console.log('| Workload | Cordon, ms | Cordis, ms | Faster by | Target |\n|---|---|---|---|---|')
  for (const workload of workloads) {
    const ours: number[] = []
    const theirs: number[] = []
    for (let round = 0; round < rounds; round++) {
      ours.push(await time(workload, kernel))
      theirs.push(await time(workload, cordis as unknown as Runtime))
    }
    const ratio = median(theirs) / median(ours)
    const met = ratio >= workload.target
    const figures = [median(ours).toFixed(1), median(theirs).toFixed(1), `${ratio.toFixed(1)}×`]
    console.log(`| ${[workload.name, ...figures, `${workload.target}×${met ? '' : ', missed'}`].join(' | ')} |`)
    if (!met) process.exitCode = 1
  }
}

if (import.meta.main) await run()
