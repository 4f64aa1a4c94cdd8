import { join } from 'node:path'
import { expect, test } from 'vitest'
import { Project } from '../support/cli.ts'
import { pack, toolPlugin, writePackage } from './packages.ts'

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

test("the habits of DSH's packages do not keep one from starting", async () => {
  const top = `import { createRequire } from 'node:module'
    import { Remote, TypertRemoteService } from '@deepseek-ai/dsh-typert-protocol'
    import { make } from 'barrel'
    class Panel extends TypertRemoteService { @Remote one() {} @Remote('second') two() {} }
    import z from 'schemastery'
    export const Config = z.object({})
    globalThis.locale = (name) => import('./locales/' + name)
    const load = createRequire(import.meta.url)
    globalThis.later = () => import('barrel/lazy.js')`
  const body = `return [load('@deepseek-ai/dsh-tools/package.json').version, typeof load('@deepseek-ai/dsh-tools').defineTool, make()]`
  const project = new Project()
  const files = {
    'index.ts': toolPlugin('probe', body, {
      top,
      inject: ['storageDomain', 'timer'],
      start: "new Panel(ctx, 'panel'); const { on } = ctx; on('tools/change', () => {})",
    }),
    'cordis.patch.yml':
      "- insert: [{ id: storage, name: '@deepseek-ai/dsh-storage' }, { id: probe, name: probe, config: { stray: 1 } }]",
    'barrel/package.json': JSON.stringify({ name: 'barrel', version: '1.0.0', type: 'module', sideEffects: false }),
    'locales/README.md': 'Not code',
    'barrel/index.js': "export * from './make.js'",
    'barrel/make.js': 'class Made { size = 7 }; export function make() { return new Made().size }',
    'barrel/lazy.js': "export { make } from './make.js'",
  }
  // Packed, so that the dependency is a folder in node_modules and not a link to one.
  const folder = writePackage(project, 'probe', files, { dependencies: { barrel: 'file:./barrel.tgz' } })
  pack(join(folder, 'barrel'))
  const { stdout, stderr } = await project.cordon(['plugin', 'add', '-y', folder])
  expect(stdout, stderr).toMatch(/^(?!.*Will not work).*Installed/s)
  expect((await project.calls([{ name: 'probe', args: {} }])).results).toEqual(['0.1.1-rc.2,function,7'])
})
