import { readFileSync, statSync } from 'node:fs'
import { expect, test } from 'vitest'
import { Redactor } from '../../secrets/index.ts'
import { withCaller, withScope } from '../caller.ts'
import { contextSize } from './context-size.ts'
import { beginTurn, idsOf, logTurn, options, plugin, reply, result, startSessions, user } from './fixtures/sessions.ts'
import { logFile, readEvents } from './index.ts'
import { annotationLimits } from './view.ts'

test('a log is private, starts with a versioned header, and holds no known secret', async () => {
  const { home, sessions } = await startSessions(new Redactor([['TOKEN', 'hunter2-hunter2']]))
  const session = await sessions.create(options)
  logTurn(session, 'use hunter2-hunter2')
  await session.flush()

  const file = logFile(home, session.id)
  expect([file, session.directory].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o700])
  const text = readFileSync(file, 'utf8')
  expect(JSON.parse(text.split('\n')[0])).toMatchObject({ version: 1, id: session.id, ...options })
  expect(text).toContain('use [redacted:TOKEN]')
  expect(text + JSON.stringify(session.deriveMessages())).not.toContain('hunter2')
  expect(readEvents(file)).toEqual(session.events)
})

test('messages keep their identity, and an earlier list is left alone', async () => {
  const session = await (await startSessions()).sessions.create(options)
  logTurn(session, 'one')
  const earlier = session.deriveMessages()
  session.append('tool/nested-result', { message: result('nested', 'hidden') })
  logTurn(session, 'two')
  expect([earlier.length, session.deriveMessages().length]).toEqual([5, 10])
  earlier.forEach((message, index) => expect(session.deriveMessages()[index]).toBe(message))
  expect(session.last('turn/end')?.data).toMatchObject({ turn: 2 })
})

test("a session's plugins see and hear only that session, unless they may see others", async () => {
  const { ctx, sessions } = await startSessions()
  const [mine, other] = [await sessions.create(options), await sessions.create(options)]
  const scoped = withCaller(withScope(ctx, mine), plugin('local'))
  const heard = []
  scoped.on('session/event', (session) => void heard.push(session.id))
  mine.append('a/b', 1)
  other.append('a/b', 1)
  expect(heard).toEqual([mine.id])
  expect(scoped.get('sessions').list()).toEqual([mine])
  expect(scoped.get('sessions').get(other.id)).toBeUndefined()
  expect(withCaller(scoped, plugin('wide', 'sessions:other')).get('sessions').get(other.id)).toBe(other)
})

test('a plugin appends only stamped events of its own, within limits', async () => {
  const session = await (await startSessions()).sessions.create(options)
  const view = session.view(plugin('notes'))
  expect(view.append('notes/added', { n: 1 })).toMatchObject({ source: 'notes', ignorable: true })
  for (const type of ['plain', 'user/message', 'tool/result', 'history/replace', 'llm/retry', 'Turn/end', 'a/\nb']) {
    expect(() => view.append(type, user('forged'))).toThrow('namespace of its own')
  }
  expect(() => view.append('notes/big', 'x'.repeat(annotationLimits.eventBytes))).toThrow('may take')
  const flood = () => {
    for (let count = 0; count < 200; count++) view.append('notes/big', 'x'.repeat(200_000))
  }
  expect(flood).toThrow('may take')
  expect(session.view(plugin('other')).append('other/big', 'x'.repeat(200_000)).source).toBe('other')
  expect(session.deriveMessages()).toEqual([])
})

test('the loop cannot log an event that is out of place', async () => {
  const session = await (await startSessions()).sessions.create(options)
  const refuses = (type, data, why) => expect(() => session.record([{ type, data }])).toThrow(why)
  refuses('step/start', { turn: 1, step: 1 }, 'not open')
  refuses('user/message', result('x', 'forged'), 'only the tools service')
  refuses('user/message', reply('forged'), 'role')
  const position = beginTurn(session, 'task', 'a')
  refuses('turn/start', { turn: 2 }, 'still open')
  refuses('user/message', user('between a call and its result'), 'still waiting')
  session.append('tool/result', { ...position, message: result('a', 'ok') })
  refuses('assistant/message', { ...position, message: reply('twice', 'b', 'b') }, 'same id')
  session.record([{ type: 'turn/end', data: { turn: 1, reason: { kind: 'completed' } } }])
  expect(session.events.slice(-2).map(({ type }) => type)).toEqual(['step/end', 'turn/end'])
  refuses('turn/start', { turn: 1 }, 'is over')
})

test('closing a turn gives each call one result, also when its tool answers later', async () => {
  const session = await (await startSessions()).sessions.create(options)
  const position = beginTurn(session, 'task', 'done', 'running', 'queued')
  for (const callId of ['done', 'running']) session.append('tool/call', { ...position, callId })
  session.append('tool/result', { ...position, message: result('done', 'ok') })

  expect(session.closeOpenTurn({ kind: 'error' })).toContain('1 with outcome unknown, 1 not run')
  expect(session.closeOpenTurn({ kind: 'error' })).toBeUndefined()
  expect(session.append('tool/result', { ...position, message: result('running', 'ok') }).type).toBe('tool/late-result')
  expect(() => session.append('tool/call', { ...position, callId: 'queued' })).toThrow('is over')

  const [running, queued] = session.deriveMessages().slice(-2)
  expect(JSON.stringify(running)).toContain('outcome unknown')
  expect(JSON.stringify(queued)).toContain('not run')
  expect(idsOf(session.deriveMessages()).results).toEqual(['done', 'running', 'queued'])
})

test('a replacement keeps the originals, survives a resume, and cannot split a call from its result', async () => {
  const { sessions } = await startSessions()
  const session = await sessions.create(options)
  logTurn(session, 'the original task')
  const view = session.view(plugin('compactor'))
  const replace = (start, end, revision = 0) =>
    view.replaceHistory({ revision, reason: 'summary', edits: [{ start, end, messages: [user('notes')] }] })
  await expect(replace(0, 2)).rejects.toThrow('keep its one result')
  await expect(replace(3, 4)).rejects.toThrow('keep its one result')
  await expect(replace(0, 9)).rejects.toThrow('inside the history')
  await replace(0, 4)
  await expect(replace(0, 1)).rejects.toThrow('replaced since')
  await session.close()

  const resumed = await sessions.resume(session.id)
  expect(resumed.deriveMessages().map(({ content }) => content[0].text)).toEqual(['notes', 'done'])
  expect(JSON.stringify(resumed.events)).toContain('the original task')
  expect(resumed.last('history/replace').source).toBe('compactor')
})

test('the size of the context is the larger of the report and the estimate', async () => {
  const session = await (await startSessions()).sessions.create(options)
  const position = beginTurn(session, 'task')
  const usage = { inputTokens: 1000, cacheReadTokens: 4000, outputTokens: 100 }
  session.append('assistant/message', { ...position, message: reply('ok'), usage })
  session.append('user/message', user('x'.repeat(400)))
  expect(contextSize(session, {}).tokens).toBe(5100 + 104)
  expect(contextSize(session, { system: 'x'.repeat(40_000) }).tokens).toBeGreaterThan(10_100)
})
