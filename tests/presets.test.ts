import { expect, test } from 'vitest'
import { bash, Project } from './support/cli.ts'
import { toolResults } from './support/model-server.ts'
import { connect, serve } from './support/web.ts'

const fragile = `export const inject = ['tools']
export function apply(ctx) {
  const output = { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] }
  const execute = () => new Promise(() => setTimeout(() => { throw new Error('on purpose') }))
  ctx.tools.register({ name: 'fragile', description: 'Dies.', parameters: { type: 'object' }, output, execute })
}`

test("on one server, a session sees none of another preset's tools and outlives its cell", async () => {
  const project = new Project()
  const rows = [
    { id: 'agent-loop', name: 'cordon:agent-loop' },
    { id: 'fragile', name: project.write('../plugins/fragile.js', fragile) },
  ]
  project.write('../cordon-home/.agent-presets/own/agent.cordis.yml', JSON.stringify(rows))
  const died = Promise.withResolvers<string>()
  const survived = Promise.withResolvers<string>()
  const isWaiting = Promise.withResolvers<void>()
  const offered: Record<string, string[]> = {}
  await project.model(async (request) => {
    const preset = String(request.body.messages.find(({ role }) => role === 'user')!.content)
    offered[preset] ??= request.body.tools!.map(({ function: { name } }) => name)
    const [result] = toolResults(request)
    if (result !== undefined) return ((preset === 'own' ? died : survived).resolve(result), { text: 'done' })
    if (preset === 'own') return (await isWaiting.promise, { calls: [{ name: 'fragile' }] })
    isWaiting.resolve()
    await died.promise
    return { calls: [bash('echo alive')] }
  })
  const { call } = await connect(await serve(project))
  for (const preset of ['own', 'standard']) {
    const session = await call('create', { workspace: project.workspace, preset })
    await call('send', { session, content: [{ type: 'text', text: preset }], steer: false })
  }
  expect(await died.promise).toMatch(/"fragile" was stopped.*on purpose/)
  expect(await survived.promise).toBe('alive')
  expect(offered.own!.filter((name) => offered.standard!.includes(name))).toEqual([])
  expect(offered.standard).toContain('bash')
})
