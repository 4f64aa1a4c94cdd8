import { execFileSync } from 'node:child_process'
import * as fs from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { beginTurn, idsOf, logTurn, options, startSessions } from './fixtures/sessions.ts'
import { forkSession } from './fork.ts'
import { latestSession, logFile, readEvents, readHeader } from './index.ts'
import { removeSession } from './remove.ts'
import { findSession, listSessions } from './store.ts'

async function stored() {
  const { home, sessions } = await startSessions()
  const session = await sessions.create(options)
  logTurn(session, 'first')
  logTurn(session, 'second')
  await session.close()
  const file = logFile(home, session.id)
  return { home, sessions, id: session.id, events: session.events, file, bytes: fs.readFileSync(file) }
}

test('one session is found by its whole id, and a list is brought up to date from only what changed', async () => {
  const { home, sessions, id, file } = await stored()
  const other = await sessions.create(options)
  await other.close()
  expect(findSession(home, id)!.header.id).toBe(id)
  for (const wrong of [id.slice(0, 8), `../sessions/${id}`]) expect(findSession(home, wrong)).toBeUndefined()

  const list = (earlier?) => listSessions(home, (problem) => expect.fail(problem.message), earlier)
  const earlier = list()
  fs.appendFileSync(file, '\n')
  expect(list(earlier)).toEqual(list())
  expect(list(earlier).flatMap((each) => (earlier.includes(each) ? each.header.id : []))).toEqual([other.id])
  await removeSession(home, other.id)
  expect(list(earlier)).toHaveLength(1)
})

test('a log cut at any byte of its last records resumes with every whole record', async () => {
  const { sessions, id, events, file, bytes } = await stored()
  const ends = [...bytes.keys()].filter((index) => bytes[index] === 0x0a)
  for (let length = ends.at(-8); length <= bytes.length; length++) {
    fs.writeFileSync(file, bytes.subarray(0, length))
    const whole = ends.filter((end) => end <= length).length - 1
    const session = await sessions.resume(id)
    expect(session.events.slice(0, whole)).toEqual(events.slice(0, whole))
    expect(session.repairs.some((line) => line.includes('session log'))).toBe(bytes[length - 1] !== 0x0a)
    const { calls, results } = idsOf(session.deriveMessages())
    expect(results).toEqual(calls)
    expect(session.events.at(-1).type).toBe('turn/end')
    session.append('test/next', length)
    await session.close()
    expect(readEvents(file)).toEqual(session.events)
  }
})

test.each([
  ['NUL bytes', (line) => Buffer.alloc(line.length)],
  ['bytes that are not UTF-8', (line) => Buffer.from(line.replace('bash', 'b\xff\xffh'), 'latin1')],
  ['a repeated number', (line) => Buffer.from(line.replace('"seq":4', '"seq":3'))],
  ['an event without its data', (line) => Buffer.from(line.replace('callId', 'callXX'))],
])('%s in the middle: the position is named, nothing changes, and the remedy works', async (_, damage) => {
  const { home, sessions, id, events, file, bytes } = await stored()
  const start = bytes.indexOf('{"seq":4,')
  damage(bytes.toString('utf8', start, bytes.indexOf('\n', start))).copy(bytes, start)
  fs.writeFileSync(file, bytes)

  await expect(sessions.resume(id)).rejects.toThrow(new RegExp(`line 6 \\(byte ${start}\\).*fork ${id} --seq 3$`))
  expect(fs.readFileSync(file)).toEqual(bytes)
  const fork = await sessions.resume((await forkSession(home, id, { seq: 3 })).id)
  expect(fork.events.slice(0, 4)).toEqual(events.slice(0, 4))
  expect(JSON.stringify(fork.deriveMessages().at(-1))).toContain('outcome unknown')
})

test('a log saved with a byte-order mark, CRLF and blank lines means the same', async () => {
  const { sessions, id, events, file, bytes } = await stored()
  fs.writeFileSync(file, `\ufeff${bytes.toString().replaceAll('\n', '\r\n')}\r\n`)
  const session = await sessions.resume(id)
  expect([session.events, session.repairs]).toEqual([events, []])
})

test('a newer format, an empty file and a missing session each get a clear error', async () => {
  const { sessions, id, file, bytes } = await stored()
  fs.writeFileSync(file, bytes.toString().replace('"version":1', '"version":2'))
  await expect(sessions.resume(id)).rejects.toThrow(/format version 2.*Update Cordon/)
  fs.writeFileSync(file, '')
  await expect(sessions.resume(id)).rejects.toThrow('no session header')
  await expect(sessions.resume('nothing')).rejects.toMatchObject({ exitCode: 2 })
})

test('an id is a unique prefix, never a path', async () => {
  const { home, id } = await stored()
  expect(readHeader(home, id.slice(0, 4)).id).toBe(id)
  for (const path of ['', '.', '..', `../sessions/${id}`, `${id}/`, join(home, 'sessions', id)]) {
    expect(() => readHeader(home, path)).toThrow('is not a session id')
  }
  fs.cpSync(join(home, 'sessions', id), join(home, 'sessions', `${id}-copy`), { recursive: true })
  expect(() => readHeader(home, id.slice(0, 4))).toThrow('2 sessions begin with')
  expect(readHeader(home, `${id}-c`).id).toBe(`${id}-copy`)
})

test("the latest session is this workspace's, and neither a subagent's nor empty", async () => {
  const { home, sessions, id, file } = await stored()
  fs.utimesSync(file, 1, 1)
  await sessions.create(options)
  for (const other of [{ cwd: '/elsewhere' }, { delegationDepth: 1 }]) {
    const session = await sessions.create({ ...options, ...other })
    logTurn(session, 'other')
    await session.close()
  }
  expect(latestSession(home, options.cwd)?.id).toBe(id)
  expect(latestSession(home, '/nowhere')).toBeUndefined()
})

test('a fork at any event is a valid session, and leaves the original alone', async () => {
  const { home, sessions, id, events, file, bytes } = await stored()
  for (const { seq } of events) {
    const fork = await sessions.resume((await forkSession(home, id, { seq })).id)
    expect(fork.header).toMatchObject({ ...options, parentSession: id, seedLength: seq + 1 })
    expect(fork.repairs).toEqual([])
    logTurn(fork, 'onwards')
    const { calls, results } = idsOf(fork.deriveMessages())
    expect(results).toEqual(calls)
  }
  expect((await forkSession(home, id, { turn: 2, step: 1 })).seedLength).toBe(events.length - 4)
  expect((await forkSession(home, id, { turn: 1 })).seedLength).toBe(events.length / 2)
  await expect(forkSession(home, id, { turn: 2, step: 3 })).rejects.toThrow('has no step 2.3')
  expect(fs.readFileSync(file)).toEqual(bytes)
})

test('an open session can be forked, but neither resumed nor removed until it closes', async () => {
  const { home, sessions } = await startSessions()
  const session = await sessions.create(options)
  beginTurn(session, 'task', 'a')
  await session.flush()
  await expect(sessions.resume(session.id)).rejects.toThrow('in use by another run')
  await expect(removeSession(home, session.id)).rejects.toThrow('in use by another run')
  expect((await forkSession(home, session.id)).seedLength).toBe(4)
  await session.close()
  expect(session.ended.aborted).toBe(true)
  expect(() => session.append('a/b', 1)).toThrow('is closed')
  expect((await sessions.resume(session.id)).repairs).toEqual([expect.stringContaining('1 not run')])
})

test('removal follows no link, and copes with locked folders, odd names and endless paths', async () => {
  const { home, id } = await stored()
  const outside = join(home, 'outside')
  const inside = join(home, 'sessions', id, 'home')
  fs.mkdirSync(join(inside, 'locked', 'inner'), { recursive: true })
  fs.mkdirSync(outside)
  fs.writeFileSync(join(outside, 'canary'), 'alive')
  fs.chmodSync(outside, 0o750)
  fs.symlinkSync(outside, join(inside, 'locked', 'link'))
  fs.writeFileSync(Buffer.concat([Buffer.from(`${inside}/`), Buffer.from([0xff, 0xfe])]), '')
  execFileSync('mkdir', ['-p', `${'d'.repeat(200)}/`.repeat(30)], { cwd: inside })
  fs.chmodSync(join(inside, 'locked', 'inner'), 0o500)
  fs.chmodSync(join(inside, 'locked'), 0)

  await removeSession(home, id)
  expect(fs.readdirSync(join(home, 'sessions'))).toEqual([])
  expect(fs.readFileSync(join(outside, 'canary'), 'utf8')).toBe('alive')
  expect(fs.statSync(outside).mode & 0o777).toBe(0o750)
})
