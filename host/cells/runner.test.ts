// A runner that the test plays itself, as one that a command or a plugin has taken over could behave.
import { PassThrough } from 'node:stream'
import { expect, onTestFinished, test } from 'vitest'
import { encodeFrames, FrameDecoder } from '../../isolates/wire/frames.ts'
import { defaultLimits } from '../../policies/index.ts'
import { Redactor } from '../secrets/index.ts'
import { Runner } from './runner.ts'

function played({ limits = {}, memoryBytes = 0, usage }) {
  const [input, output] = [new PassThrough(), new PassThrough()]
  const process = {
    input,
    output,
    exited: new Promise(() => {}),
    kill: async () => {},
    memoryBytes: async () => memoryBytes,
  }
  const all = { ...defaultLimits, ...limits }
  const runner = new Runner(Promise.resolve(process), { name: 'played', limits: all, memoryPollMs: 5 })
  onTestFinished(() => runner.end('the test is over'))
  const core = { credentials: { redactor: new Redactor() } }
  const cell = runner.startCell(
    { kind: 'worker' },
    { core, authority: { principal: { kind: 'plugin', name: 'p' }, limits: all } },
  )
  const send = (message) =>
    output.write(encodeFrames([{ kind: 0, cell: 0, channel: 0, text: JSON.stringify(message) }]))
  const decoder = new FrameDecoder()
  const polled = Promise.withResolvers()
  const read = (chunk) => {
    for (const { method, id } of decoder.push(chunk).map(({ text }) => JSON.parse(text))) {
      if (method !== 'usage') continue
      if (usage !== 'silence') send({ type: 'ok', id, value: usage })
      if (id === 2) polled.resolve('alive')
    }
  }
  if (usage !== undefined) input.on('data', read)
  const fate = Promise.race([polled.promise, runner.gone.then(() => cell.death.reason)])
  return { runner, send, fate }
}

test('an honest runner lives on', async () => expect(await played({ usage: [] }).fate).toBe('alive'))

test.each([
  ['claims to use no memory', { usage: [], memoryBytes: 2 ** 40 }, 'runnerMemoryMb'],
  ['reports nonsense', { usage: [{ cell: 'all' }] }, 'invalid answer'],
  ['stops reporting', { usage: 'silence', limits: { callDeadlineMs: 20 } }, 'callDeadlineMs'],
])('one that %s is ended', async (_, play, reason) => expect(await played(play).fate).toContain(reason))

test('one that stops reading is ended', async () => {
  const { runner, fate } = played({ limits: { unreadBytes: 100_000 } })
  runner.send({ kind: 0, cell: 1, channel: 0, text: 'x'.repeat(200_000) })
  expect(await fate).toContain('unreadBytes')
})

test('one that floods in the name of no cell is ended', async () => {
  const { send, fate } = played({ usage: [], limits: { messagesPerSecond: 10 } })
  for (let count = 0; count < 100; count++) send({ type: 'more', id: 1 })
  expect(await fate).toContain('messagesPerSecond')
})
