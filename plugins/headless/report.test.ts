import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { Report } from './report.ts'
import { describeCall, describeResult } from './summaries.ts'

beforeEach(() => void vi.useFakeTimers())
afterEach(() => void vi.useRealTimers())

function watch() {
  let shown = ''
  const subject = { sessionId: '0123456789', workspace: '/shop' }
  const report = new Report({ progress: (text) => void (shown += text) }, subject)
  const add = (type, data) => report.add({ seq: 0, time: 0, type, data })
  return { report, add, lines: () => shown.trimEnd().split('\n') }
}

const numbers = (count) => Array.from({ length: count }, (_, index) => `line ${index + 1}`).join('\n')

test.each([
  ['read', '1\ta\n2\t\n3\t}', ['Read 3 lines']],
  ['read', '7\ta\n8\tb\n[Lines 7-8 of 90. Continue with offset=9.]', ['Read lines 7-8 of 90']],
  ['read', '[The file is empty.]', ['[The file is empty.]']],
  ['grep', 'a.js:1:x:2:\na.js:5:x\nb.js:2:x\n[More match.]', ['3 matches in 2 files: a.js, b.js', '[More match.]']],
  ['glob', 'a.js\n[id]/page.js', ['2 files: a.js, [id]/page.js']],
  ['bash', numbers(40), ['line 1', '… 37 more lines', 'line 39', 'line 40']],
  ['bash', '[stderr]\nwrong sum\n\n[exit code: 1]', ['wrong sum', '[exit code: 1]']],
  ['constructor', '', ['(no text)']],
])('a result of %s says what came of the call', (name, text, expected) => {
  expect(describeResult(name, text, false)).toEqual(expected)
})

test('a call shows where its lines break, and where it searches', () => {
  const describe = (name, args) => describeCall({ name, arguments: JSON.stringify(args) })
  expect(describe('bash', { command: 'echo a\nrm b\n' })).toBe('bash echo a ↵ rm b')
  expect(describe('grep', { pattern: 'sum', path: 'src' })).toBe('grep sum in src')
})

test('each result stands under its own call, also of calls that ran together or not at all', () => {
  const { add, lines } = watch()
  const calls = ['a', 'b', 'c'].map((id) => ({ type: 'tool-call', id, name: 'edit', arguments: `{"path":"${id}"}` }))
  add('assistant/message', { message: { content: calls } })
  for (const call of calls.slice(0, 2)) add('tool/call', { ...call, callId: call.id })
  expect(lines()).toEqual(['> edit a'])
  for (const { id } of calls) {
    const content = [{ type: 'text', text: `About /shop/${id}` }]
    add('tool/result', { message: { content: [{ type: 'tool-result', toolCallId: id, content }] } })
  }
  expect(lines()).toEqual(['> edit a', '    About a', '> edit b', '    About b', '> edit c', '    About c'])
})

test('a slow model is reported, and so is one that gives neither an answer nor its usage', () => {
  const { report, add, lines } = watch()
  vi.advanceTimersByTime(31_000)
  add('assistant/message', { message: { content: [{ type: 'reasoning', text: 'Hm.' }] } })
  add('turn/end', { reason: { kind: 'completed' } })
  report.end()
  vi.advanceTimersByTime(60_000)
  expect(lines()).toEqual([
    'Waiting for the model (15 s)',
    'Waiting for the model (30 s)',
    'The model stopped without an answer.',
    'Session 01234567: 1 step.',
  ])
})
