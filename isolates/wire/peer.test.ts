import * as fc from 'fast-check'
import { expect, onTestFinished, test, vi } from 'vitest'
import { Peer, served } from './peer.ts'
import { batchesAhead } from './streams.ts'

const slot = (shape = null) => ({ shape, schema: 0, optional: false })
const signature = (mode, params = [], more = {}) => ({ mode, params, returns: slot(), ...more })
const callback = slot({ is: 'callback', signature: signature('async', [slot()]) })
const signal = slot({ is: 'signal' })
const signatures = {
  echo: signature('async', [slot()]),
  now: signature('sync', [slot()]),
  using: signature('async', [callback]),
  listen: signature('register', [callback]),
  wait: signature('async', [signal], { patient: true }),
  count: signature('stream', [], { patient: true }),
  tell: signature('notify', [slot()]),
}
const never = () => new Promise(() => {})
const settle = () => new Promise(setImmediate)

/** A supervisor's end and a cell's. The check refuses the value "bad". */
function connect({ host = {}, cell = {}, limits = {} } = {}) {
  const [violations, reports] = [[], []]
  const common = { defer: queueMicrotask, report: (error) => reports.push(error) }
  const supervisor = new Peer({
    ...common,
    send: (text) => queueMicrotask(() => guest.receive(text)),
    serve: (_, method) => served(signatures, host, method),
    guard: {
      label: 'the cell',
      limits: { frameDepth: 8, handles: 5, pendingCalls: 5, heldBytes: 2000, callDeadlineMs: 1000, ...limits },
      check: (_, value) => (value === 'bad' ? 'it is bad' : undefined),
      violated: (reason) => violations.push(reason),
    },
  })
  const guest = new Peer({
    ...common,
    send: (text) => queueMicrotask(() => supervisor.receive(text)),
    ask(text) {
      let answer
      supervisor.receive(text, (given) => (answer = given))
      return answer ?? '{"type":"error","error":{"message":"stopped"}}'
    },
    serve: (_, method) => served(signatures, cell, method),
  })
  const [toHost, toCell] = [guest, supervisor].map((peer) => peer.remote('it', signatures))
  return { supervisor, guest, toHost, toCell, violations, reports }
}

function fakeTimers() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })
  onTestFinished(() => void vi.useRealTimers())
}

test('values cross by copy, and errors without their stack', async () => {
  const failure = Object.assign(new RangeError('too far'), { code: 'FAR', extra: 1 })
  const { toHost } = connect({ host: { now: (value) => value, echo: () => Promise.reject(failure) } })
  const sent = { list: [1, null] }
  expect(toHost.now(sent)).toEqual(sent)
  expect(toHost.now(sent)).not.toBe(sent)
  const error = await toHost.echo().catch((caught) => caught)
  expect({ ...error, message: error.message }).toEqual({ name: 'RangeError', code: 'FAR', message: 'too far' })
  expect(error.stack).not.toBe(failure.stack)
})

test('the supervisor checks arguments before it acts, and results before it believes them', async () => {
  const echo = vi.fn((value) => value)
  const { toHost, toCell } = connect({ host: { echo }, cell: { echo: (value) => value } })
  await expect(toHost.echo('bad')).rejects.toMatchObject({ code: 'BAD_ARGUMENTS' })
  expect(echo).not.toHaveBeenCalled()
  await expect(toCell.echo('bad')).rejects.toMatchObject({ code: 'BAD_RESULT' })
  expect([await toHost.echo('good'), await toCell.echo('good')]).toEqual(['good', 'good'])
})

test('a call in another mode than its own does not run', async () => {
  const echo = vi.fn()
  const { guest, reports } = connect({ host: { echo } })
  const address = { to: 'it', method: 'echo' }
  expect(() => guest.call(address, signatures.now, [1])).toThrow('mode async')
  guest.call(address, signatures.tell, [1])
  await settle()
  expect([echo.mock.calls, reports.length]).toEqual([[], 1])
})

test('a callback lives as long as its call', async () => {
  let kept
  const { toCell, supervisor } = connect({ cell: { using: (given) => (kept = given)(1) } })
  expect(await toCell.using((n) => n + 1)).toBe(2)
  await expect(kept(1)).rejects.toMatchObject({ code: 'BAD_HANDLE' })
  expect(supervisor.handleCount).toBe(0)
})

test('a registration lasts until it is undone or the channel closes', async () => {
  const [listeners, undone] = [[], []]
  const listen = (listener) => {
    const index = listeners.push(listener)
    return () => undone.push(index)
  }
  const { toHost, supervisor } = connect({ host: { listen } })
  const [off] = ['a', 'b', 'c'].map((name) => toHost.listen(() => name))
  expect(await listeners[0]()).toBe('a')
  off()
  await expect(listeners[0]()).rejects.toMatchObject({ code: 'BAD_HANDLE' })
  supervisor.close(new Error('gone'))
  expect([undone, supervisor.handleCount]).toEqual([[1, 3, 2], 0])
  await expect(listeners[1]()).rejects.toThrow('gone')
})

test('an abort crosses, and closing fails the open calls of both sides', async () => {
  const signals = []
  const wait = (given) => (signals.push(given), never())
  const { toHost, toCell, supervisor } = connect({ host: { wait }, cell: { wait } })
  const stop = new AbortController()
  void toHost.wait(stop.signal)
  void toHost.wait(new AbortController().signal)
  const open = toCell.wait(new AbortController().signal)
  stop.abort(new Error('enough'))
  await settle()
  supervisor.close(new Error('gone'))
  await expect(open).rejects.toThrow('gone')
  expect(signals.slice(0, 2).map(({ reason }) => reason.message)).toEqual(['enough', 'gone'])
})

test('a call has a deadline, and a patient one only once it is aborted', async () => {
  fakeTimers()
  const { toCell } = connect({ cell: { echo: never, wait: never } })
  const stop = new AbortController()
  const failures = []
  for (const call of [toCell.echo(), toCell.wait(stop.signal)]) call.catch(({ code }) => failures.push(code))
  await vi.advanceTimersByTimeAsync(5000)
  expect(failures).toEqual(['DEADLINE'])
  stop.abort()
  await vi.advanceTimersByTimeAsync(1000)
  expect(failures).toEqual(['DEADLINE', 'DEADLINE'])
})

test('a slow reader holds up the source, and one that leaves ends it', async () => {
  const source = { made: 0, hasEnded: false }
  async function* count() {
    try {
      for (;;) yield String(source.made++).padEnd(300_000)
    } finally {
      source.hasEnded = true
    }
  }
  const reader = connect({ cell: { count } }).toCell.count()
  expect((await reader.next()).value.trim()).toBe('0')
  await settle()
  expect(source.made).toBeLessThanOrEqual(batchesAhead + 3)
  for (let expected = 1; expected < 20; expected++) expect(Number((await reader.next()).value)).toBe(expected)
  await reader.return()
  await settle()
  expect(source.hasEnded).toBe(true)
})

test('a sender that runs further ahead than it may is a violation', async () => {
  const { toCell, supervisor, violations } = connect({ cell: { count: never } })
  void toCell.count().next()
  const send = () => supervisor.receive('{"type":"items","id":1,"items":[1]}')
  for (let batch = 0; batch <= batchesAhead; batch++) send()
  expect(violations).toEqual([])
  send()
  expect(violations).toEqual(['it sent items that nobody asked for'])
})

test('what is given back counts against no limit', async () => {
  const { toHost, violations } = connect({ host: { echo: (value) => value, listen: () => () => {} } })
  for (let round = 0; round < 50; round++) {
    toHost.listen(() => {})()
    await toHost.echo('x'.repeat(1000))
  }
  expect(violations).toEqual([])
  void Promise.all([1, 2].map(() => toHost.echo('x'.repeat(1000))))
  await settle()
  expect(violations).toEqual([expect.stringContaining('heldBytes')])
})

test('no message makes the supervisor throw, and closing leaves nothing held', async () => {
  const id = fc.integer({ min: -1, max: 4 })
  const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.record({ $: id }))
  const message = fc.record(
    {
      type: fc.constantFrom('call', 'call', 'call', 'ok', 'error', 'items', 'more', 'stop', 'undo', 'abort', 'other'),
      id,
      to: fc.oneof(fc.constant('it'), id),
      method: fc.constantFrom(...Object.keys(signatures), 'constructor', '__proto__'),
      args: fc.oneof(fc.record({ 0: value }), value),
      ...{ value, error: value, reason: value, items: fc.oneof(fc.array(value), value) },
    },
    { requiredKeys: ['type', 'id', 'to', 'method', 'args'] },
  )
  const text = fc.oneof({ arbitrary: message.map((each) => JSON.stringify(each)), weight: 9 }, fc.json(), fc.string())
  let registrations = 0
  const property = fc.asyncProperty(
    fc.array(fc.tuple(text, fc.boolean()), { maxLength: 30, size: 'max' }),
    async (messages) => {
      let live = 0
      const listen = () => (live++, registrations++, () => live--)
      const host = { echo: never, now() {}, using: never, listen, wait: never, async *count() {}, tell() {} }
      const { supervisor, toCell } = connect({ host, cell: { using: never } })
      const open = toCell.using(() => {}).catch(() => {})
      for (const [sent, isQuestion] of messages) supervisor.receive(sent, isQuestion ? () => {} : undefined)
      supervisor.close(new Error('gone'))
      await open
      expect(live).toBe(0)
    },
  )
  await fc.assert(property, { seed: 5, numRuns: 500 })
  expect(registrations).toBeGreaterThan(0)
})
