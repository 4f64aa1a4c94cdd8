import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { textTokens } from '../../sdk/index.ts'
import { clip, isResult, plan } from './plan.ts'

const text = (length) => ({ type: 'text', text: 'x'.repeat(length) })
const length = fc.nat(20_000)

const request = length.map((size) => [{ role: 'user', source: { kind: 'user' }, content: [text(size)] }])
const step = fc.tuple(length, fc.array(length, { maxLength: 3 })).map(([thought, outputs]) => [
  {
    role: 'assistant',
    source: { kind: 'model' },
    content: [
      { ...text(thought), type: 'reasoning' },
      ...outputs.map((_, id) => ({ type: 'tool-call', id, name: 'bash', arguments: '{}' })),
    ],
  },
  ...outputs.map((size, toolCallId) => ({
    role: 'user',
    source: { kind: 'tool' },
    content: [{ type: 'tool-result', toolCallId, content: [text(size)] }],
  })),
])

test('a plan shortens only tool output, never cuts before a result, and keeps an unanswered request', () => {
  const histories = fc.array(fc.oneof(request, step)).map((parts) => parts.flat())
  fc.assert(
    fc.property(histories, fc.nat(30_000), (history, target) => {
      const { messages, cut } = plan(history, target)
      expect(messages).toHaveLength(history.length)
      history.forEach((message, index) => {
        if (isResult(message)) expect(messages[index].content[0].toolCallId).toBe(message.content[0].toolCallId)
        else expect(messages[index]).toBe(message)
      })
      if (cut < messages.length) expect(isResult(messages[cut])).toBe(false)
      if (history.at(-1)?.source.kind === 'user') expect(cut).toBeLessThan(history.length)
    }),
  )
})

test.each(['abc ', '日本語', '🙂'])('clipping %s keeps both ends, whole characters, and the size', (unit) => {
  const clipped = clip(`start${unit.repeat(5000)}end`, 101)
  expect(clipped).toMatch(/^start.*characters left out.*end$/s)
  expect(clipped.isWellFormed()).toBe(true)
  expect(textTokens(clipped)).toBeLessThan(125)
  expect(clip(clipped, 101)).toBe(clipped)
})
