import * as fc from 'fast-check'
import { afterEach, expect, test, vi } from 'vitest'
import { Context, FiberState, Service } from './index.ts'
import { checkScenario } from './testing/checker.ts'
import { leftovers, localDriver } from './testing/local-driver.ts'
import { scenarios } from './testing/model.ts'

afterEach(() => vi.useRealTimers())

test.each([1, 2, 3])('exact recovery, ordering, progress and confluence hold (seed %i)', async (seed) => {
  // With the clock stopped no deadline can fire, so a deadlock cannot pass for progress.
  vi.useFakeTimers()
  let bound = 0
  const property = fc.asyncProperty(scenarios(), async (steps) => {
    const driver = localDriver()
    await checkScenario(driver, steps)
    bound += driver.trace().filter((event) => event.type === 'bound' && Object.keys(event.saw).length).length
  })
  await fc.assert(property, { seed, numRuns: 300 })
  expect(bound).toBeGreaterThan(1000)
  expect(vi.getTimerCount()).toBe(0)
})

const faults = {
  progress: () => ({ settle: async () => {} }),
  confluence: () => ({ fail() {} }),
  'exact recovery': (driver) => ({ trace: () => driver.trace().filter((event) => event.type !== 'released') }),
  ordering: (driver) => ({
    trace: () => driver.trace().toSorted((a, b) => Number(b.type === 'releasing') - Number(a.type === 'releasing')),
  }),
}

test.each(Object.entries(faults))('the checker notices a system without %s', async (name, fault) => {
  const property = fc.asyncProperty(scenarios(), (steps) => {
    const driver = localDriver()
    return checkScenario({ ...driver, ...fault(driver) }, steps)
  })
  const failure = await fc.assert(property, { seed: 1, endOnFailure: true }).catch((error) => error.cause)
  expect(String(failure)).toContain(`${name} is violated`)
})

test('1,000 cycles of mounting and unmounting leave nothing', async () => {
  vi.useFakeTimers()
  const root = new Context()
  let loads = 0
  class Store extends Service {
    static provide = 'store'
    watch() {
      this.ctx.on('change', () => {})
    }
  }
  const consumer = root.inject(['store'], (ctx) => {
    loads++
    ctx.store.watch()
    ctx.setInterval(() => {}, 10)
    return async () => {}
  })
  for (let cycle = 0; cycle < 1000; cycle++) {
    const fiber = root.plugin((ctx) => {
      ctx.plugin(Store)
      ctx.isolate('private').provide('private', {})
      ctx.inject([`missing${cycle}`], () => {})
      ctx.mixin('store', ['watch'])
      ctx.logger.exporter({ export() {} })
      ctx.setTimeout(() => {}, 10)
    })
    await root.registry.settled()
    await fiber.dispose()
  }
  expect([loads, consumer.state, consumer.getEffects()]).toEqual([1000, FiberState.PENDING, []])
  await consumer.dispose()
  expect(leftovers(root)).toEqual([])
  expect(vi.getTimerCount()).toBe(0)
})

test('a chain of 10,000 services loads and unloads', async () => {
  const root = new Context()
  const chain = Array.from({ length: 10_000 }, (_, i) => root.inject([`s${i}`], (ctx) => ctx.provide(`s${i + 1}`)))
  const withdraw = root.provide('s0')
  await root.registry.settled()
  expect(chain.at(-1).state).toBe(FiberState.ACTIVE)
  await withdraw()
  expect(chain.every((fiber) => fiber.state === FiberState.PENDING)).toBe(true)
})
