import { expect, test } from 'vitest'
import { withCaller, withScope } from './caller.ts'
import { Commands } from './commands.ts'
import { options, plugin, startSessions } from './sessions/fixtures/sessions.ts'

async function start() {
  const { ctx, sessions } = await startSessions()
  await ctx.plugin(Commands)
  return { ctx, sessions, agent: { session: await sessions.create(options) }, commands: ctx.get('commands') }
}

const echo = { name: 'echo', description: 'Echo', handler: ({ rawInput }) => ({ kind: 'success', text: rawInput }) }

test('a command gets the rest of its line, and is logged outside the history', async () => {
  const { agent, commands } = await start()
  const off = commands.register(echo)
  expect(await commands.run(agent, '/echo a\nb')).toEqual({ kind: 'success', text: ' a\nb' })
  for (const line of ['echo', '/echoes', '/echo/file.txt is broken', '/']) {
    expect(await commands.run(agent, line)).toBeUndefined()
  }
  expect(agent.session.events.map(({ type }) => type)).toEqual(['command/run', 'command/done'])
  expect(agent.session.deriveMessages()).toEqual([])
  off()
  expect(await commands.run(agent, '/echo')).toBeUndefined()
})

test('a handler that throws gives an error result, and input can be kept out of the log', async () => {
  const { agent, commands } = await start()
  commands.register({ ...echo, recordInput: false, handler: () => Promise.reject(new Error('no luck')) })
  expect(await commands.run(agent, '/echo private')).toEqual({ kind: 'error', text: '/echo failed: no luck' })
  expect(JSON.stringify(agent.session.events)).not.toContain('private')
})

test('a name cannot be shadowed, but two sessions may each have it', async () => {
  const { ctx, sessions, agent, commands } = await start()
  const other = { session: await sessions.create(options) }
  const within = ({ session }) => withCaller(withScope(ctx, session), plugin('first')).get('commands')
  within(agent).register(echo)
  expect([commands.list(agent), commands.list(other)]).toEqual([[{ name: 'echo', description: 'Echo' }], []])
  expect(() => commands.register(echo)).toThrow('already registered by first')
  within(other).register(echo)
  expect(commands.list(other)).toHaveLength(1)
})
