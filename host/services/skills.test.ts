import { expect, onTestFinished, test, vi } from 'vitest'
import { Context } from '../../kernel/index.ts'
import { fixedLimits } from '../../sdk/limits.ts'
import { Skills } from './skills.ts'

test('a late provider is waited for once, and counts again when it has answered', async () => {
  const ctx = new Context()
  await ctx.plugin(Skills, { workspace: '/' })
  vi.useFakeTimers()
  onTestFinished(() => void vi.useRealTimers())
  const skills = ctx.get('skills')
  const listing = Promise.withResolvers()
  skills.register({ name: 'quick', description: '', content: '' })
  skills.registerProvider({ name: 'slow', list: () => listing.promise, get() {} })
  const names = async () => (await skills.list()).map(({ name }) => name)

  const first = names()
  await vi.advanceTimersByTimeAsync(fixedLimits.skillListMs)
  expect([await first, await names()]).toEqual([['quick'], ['quick']])
  listing.resolve([{ name: 'slow', rank: 1 }])
  await vi.advanceTimersByTimeAsync(0)
  expect(await names()).toEqual(['quick', 'slow'])
})
