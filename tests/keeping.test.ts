import { expect, test } from 'vitest'
import { Project } from './support/cli.ts'
import { call, define, run, stop, toolPlugin } from './support/generated.ts'

const args = ['--preset', 'cordis']
const reader = (ending: string) =>
  toolPlugin('peek', `const text: string = await ctx.fs.readText('a.txt'); return text + '${ending}'`, ['fs'])

async function sessionWith(calls: Parameters<Project['calls']>[0]) {
  const project = new Project({ 'a.txt': 'content' })
  project.policy({ rules: [{ for: 'generated', allow: { permissions: ['workspace:read', 'services:own'] } }] })
  const { results } = await project.calls(calls, { args })
  return { project, results, id: project.sessionIds()[0]! }
}

test('the user keeps the version that last ran, as a package with a permission sheet', async () => {
  const versions = [define('peek', reader('?')), run('peek-1'), define('peek-1', reader('!')), run('peek-1')]
  const { project, results, id } = await sessionWith([...versions, stop('peek-1'), define('peek-1', reader('.'))])
  const command = /keep it with: cordon (.*)/.exec(results[3]!)![1]!.split(' ')

  expect((await project.cordon(command)).code).not.toBe(0)
  expect((await project.calls([call('peek')])).results[0]).toContain('no tool named "peek"')

  const added = await project.cordon([...command, '--yes'])
  expect(added.code, added.stderr).toBe(0)
  expect(added.stdout + added.stderr).toMatch(/Adds.*peek[^]*workspace:read/)
  expect((await project.calls([call('peek')])).results).toEqual(['content!'])

  const unknown = await project.cordon(['plugin', 'add', `session:${id}/nope`])
  expect([unknown.code, unknown.stderr]).toEqual([2, expect.stringContaining('Name one of: peek-1.')])
})

test("the user saves a session's running plugins as a preset, which grants nothing", async () => {
  const service = `return { apply(ctx) { ctx.provide('tickets', { next: () => 7 }) } }`
  const { project, id } = await sessionWith([
    ...[define('peek', reader('')), run('peek-1'), define('svc', service), run('svc-2')],
    ...[define('off', toolPlugin('off', 'return 0')), run('off-3'), stop('off-3')],
  ])
  const saved = JSON.parse((await project.cordon(['preset', 'save', 'mine', id, '--json'])).stdout)
  expect(saved.plugins).toEqual(['peek-1', 'svc-2'])
  expect((await project.cordon(['preset', 'list'])).stdout).toMatch(/^standard [^]*^code [^]*^cordis [^]*^mine /m)
  expect((await project.cordon(['preset', 'save', 'standard', id])).stderr).toContain('already is a preset')

  const use = () => project.calls([call('peek'), call('read', { file_path: 'a.txt' })], { args: ['--preset', 'mine'] })
  expect((await use()).results).toEqual([expect.stringContaining('may not'), expect.stringContaining('content')])
  project.policy({ rules: saved.rules })
  const granted = await use()
  expect(granted.results[0]).toBe('content')
  expect(granted.stderr).not.toContain('svc-2')
})

test('a preset that extends itself, or nothing, is refused with its place', async () => {
  const project = new Project()
  for (const [base, problem] of [
    ['mine', 'would extend itself'],
    ['standrad', 'standard'],
  ]) {
    project.write('../cordon-home/.agent-presets/mine/agent.cordis.yml', '[]')
    project.write('../cordon-home/.agent-presets/mine/preset.yml', `extends: ${base}`)
    const { code, stderr } = await project.cordon(['run', '--preset', 'mine', '--dump-config'])
    expect([code, stderr]).toEqual([2, expect.stringMatching(new RegExp(`preset.yml:1.*${problem}`))])
  }
})
