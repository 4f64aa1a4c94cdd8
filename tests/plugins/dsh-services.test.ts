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
