import { afterEach, expect, test, vi } from 'vitest'
import { BusyClock } from './busy-clock.ts'

afterEach(() => void vi.useRealTimers())

function clockAfter(calls: number, { pauseMs, workMs }: { pauseMs: number; workMs: number }) {
  vi.useFakeTimers()
  const clock = new BusyClock()
  for (let call = 0; call < calls; call++) {
    vi.advanceTimersByTime(pauseMs)
    clock.serve(() => vi.advanceTimersByTime(workMs))
  }
  return clock
}

test('a loop of blocking calls is busy for all of its time, however little CPU the cell used', () => {
  expect(clockAfter(100, { pauseMs: 2, workMs: 3 }).read(5)).toBe(500)
})

test('the time between rare calls is not counted', () => {
  expect(clockAfter(10, { pauseMs: 1000, workMs: 0 }).read(0)).toBe(20)
})

test('work between calls is counted once', () => {
  const clock = clockAfter(100, { pauseMs: 2, workMs: 0 })
  expect([clock.read(200), clock.read(300)]).toEqual([200, 300])
})
