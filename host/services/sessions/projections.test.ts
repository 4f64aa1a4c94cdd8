import { expect, test } from 'vitest'
import { withCaller, withScope } from '../caller.ts'
import { options, plugin, startSessions } from './fixtures/sessions.ts'
import { SessionProjections } from './index.ts'

async function start() {
  const { ctx, sessions } = await startSessions()
  await ctx.plugin(SessionProjections)
  return { ctx, sessions, session: await sessions.create(options), projections: ctx.get('sessionProjections') }
}

const length = { key: 'length', stateVersion: 1, advance: async ({ events }) => value(events.length) }
const value = (count) => ({ seq: count - 1, state: count, view: { count } })

test('a burst of events costs one call, and its value reaches snapshots and listeners', async () => {
  const { session, projections } = await start()
  const changes = []
  projections.onChanged((_, key, view, seq) => changes.push([key, view, seq]))
  const off = projections.register(length)
  await projections.settled(session)
  for (let count = 0; count < 100; count++) session.append('test/tick', count)
  expect(projections.snapshot(session)).toEqual({ asOfSeq: -1, values: { length: { count: 0 } } })

  await projections.settled(session)
  expect(projections.snapshot(session)).toEqual({ asOfSeq: 99, values: { length: { count: 100 } } })
  expect(changes).toEqual([['length', { count: 100 }, 99]])
  off()
  expect(projections.stateOf(session, 'length')).toBeUndefined()
})

test('a fold that throws is dropped, and the others go on', async () => {
  const { session, projections } = await start()
  projections.register({ ...length, key: 'broken', advance: () => Promise.reject(new Error('no')) })
  projections.register(length)
  session.append('test/tick', 0)
  await projections.settled(session)
  expect(projections.snapshot(session)).toEqual({ asOfSeq: 0, values: { length: { count: 1 } } })
})

test("a key belongs to one plugin in a session, and a session's fold sees no other session", async () => {
  const { ctx, sessions, session, projections } = await start()
  const other = await sessions.create(options)
  const as = (name, scope) => withCaller(withScope(ctx, scope), plugin(name)).get('sessionProjections')
  as('first', session).register(length)
  as('first', session).register(length)
  expect(() => as('second', session).register(length)).toThrow('already registered by first')
  expect([projections.keys(session), projections.keys(other)]).toEqual([['length'], []])
  as('second', other).register(length)
  expect(projections.keys(other)).toEqual(['length'])
})
