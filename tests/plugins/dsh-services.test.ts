import { expect, test } from 'vitest'
import { Project } from '../support/cli.ts'
import { toolPlugin } from './packages.ts'

test('sessionQuery searches open sessions, and stored ones only by grant', async () => {
  const project = new Project()
  await project.run([{ text: 'The heron has landed.' }])
  const [stored] = project.sessionIds()
  const body = `const query = ctx.sessionQuery
    const { items } = await query.searchSessions({ query: 'HERON landed', eventFilters: [{ kind: 'type', values: ['assistant/message'] }] })
    const title = await query.readTitle('${stored}').then(({ title }) => title, ({ code }) => code)
    return [(await query.listSessions()).length, items.map(({ bestMatch }) => bestMatch.snippet), title]`
  const args = project.plugin('recall', toolPlugin('recall', body, { inject: ['sessionQuery'] }))
  const recall = async (...permissions: string[]) => {
    project.policy({ rules: [{ for: 'plugin', allow: { permissions } }] })
    return (await project.calls([{ name: 'recall', args: {} }], { args })).results[0]
  }
  expect(await recall('conversation:read')).toBe('1,,PERMISSION_DENIED')
  expect(await recall('conversation:read', 'sessions:other')).toBe('3,The heron has landed.,do the task')
})

test("an image saved through attachments reaches the model, though the tool keeps only DSH's fields", async () => {
  const gif = 'R0lGODlhAgADAAAAACw='
  const source = `export const inject = ['tools', 'attachments']
  export function apply(ctx) {
    ctx.tools.register({ name: 'draw', description: '', parameters: {},
      output: { schema: {}, render: (_, attachment) => [{ type: 'image', attachment }] },
      execute: ({ mediaType }) => ctx.attachments.saveImage({ data: Buffer.from('${gif}', 'base64'), mediaType }) })
  }`
  const project = new Project()
  const calls = ['image/gif', 'image/png'].map((mediaType) => ({ name: 'draw', args: { mediaType } }))
  const { results } = await project.calls(calls, { args: project.plugin('draw', source) })
  const [drawn] = project.events().find(({ type }) => type === 'tool/result').data.message.content[0].content
  expect(drawn.attachment).toMatchObject({ width: 2, height: 3, data: gif })
  expect(results[1]).toContain('not an image of the type image/png')
})

test("a plugin keeps credentials of its own, which never replace the user's", async () => {
  const project = new Project({}, { SHARED_TOKEN: 'the-users-token' })
  const body = `if (args.value) await ctx.credentials.set('SHARED_TOKEN', args.value)
    return (await ctx.credentials.resolve('SHARED_TOKEN')).value`
  const args = ['keeper', 'other'].flatMap((name) =>
    project.plugin(name, toolPlugin(name, body, { inject: ['credentials'] })),
  )
  const calls = [
    { name: 'keeper', args: { value: 'mine' } },
    ...['keeper', 'other'].map((name) => ({ name, args: {} })),
  ]
  const { results } = await project.calls(calls, { args })
  expect(results).toEqual(['mine', 'mine', expect.stringContaining('may not use the secret SHARED_TOKEN')])
})

test('a listener of llm/stream knows a request that its own plugin made', async () => {
  const project = new Project()
  project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['llm:stream', 'conversation:read', 'rewrite'] } }] })
  const source = `export const inject = ['llm']
  export function apply(ctx) {
    const mine = new WeakSet()
    let depth = 0
    ctx.on('llm/stream', (options, next) => {
      if (mine.has(options) || ++depth > 2) return next()
      const again = { ...options, system: 'depth ' + depth }
      mine.add(again)
      return ctx.llm.stream(again)
    })
  }`
  const { stdout, model } = await project.run([{ text: 'done' }], { args: project.plugin('again', source) })
  expect([stdout, model.requests[0]!.raw]).toEqual(['done\n', expect.stringContaining('depth 1')])
})
