import { existsSync, globSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { bash } from '../support/cli.ts'
import { noDockerEnv } from '../support/docker.ts'
import { Workbench } from '../support/workbench.ts'

const renamedIn = (project: Workbench, stderr: string) =>
  [...stderr.matchAll(/^Renamed (\S+) to/gm)].map(([, path]) => path!.slice(project.workspace.length + 1))

test('the next run sets aside what a killed one left, but not while that one lives', async () => {
  const project = new Workbench({}, { env: noDockerEnv })
  project.onHost('git init -q; git init -q old/deep; cd old/deep; git config core.pager mine; touch .git/hooks/update')
  const planted = Promise.withResolvers<void>()
  const plant = `git init -q new; touch new/.git/hooks/pre-commit; git -C old/deep config core.editor planted`
  await project.model((_, index) => (index === 0 ? { calls: [bash(plant)] } : (planted.resolve(), { hang: true })))
  const { child, outcome } = project.start(['run', 'do the task'])
  await Promise.race([planted.promise, outcome])

  const beside = await project.calls([bash('true')])
  expect(renamedIn(project, beside.stderr)).toEqual([])
  child.kill('SIGKILL')
  await outcome
  expect(existsSync(join(project.workspace, 'new/.git/hooks/pre-commit'))).toBe(true)

  const next = await project.calls([bash('echo works')])
  expect(next.results, next.stderr).toEqual(['works'])
  expect(renamedIn(project, next.stderr)).toEqual(['new/.git/hooks/pre-commit', 'old/deep/.git/config'])
  expect(project.onHost('git -C old/deep config --local --get-regexp "pager|editor"')).toBe('core.pager mine')
  expect(readdirSync(join(project.workspace, 'old/deep/.git/hooks'))).toContain('update')
  expect(globSync('sandbox/git/*/*', { cwd: project.home })).toEqual([])
})

test('reading does not wait for the record of what was there, and a change does', async () => {
  const project = new Workbench({ 'AGENTS.md': 'Be brief.' }, { env: noDockerEnv })
  const obstacle = project.write('../cordon-home/sandbox/git', 'not a folder')
  const { model } = await project.session(async ({ use, bash }) => {
    expect(await use('read', { file_path: 'AGENTS.md' })).toBe('1\tBe brief.')
    expect(await use('write', { file_path: 'made', content: '' })).toContain('cannot be written')
    expect(await bash('touch made')).toContain('cannot be written')
    expect(existsSync(join(project.workspace, 'made'))).toBe(false)
    project.onHost(`rm ${obstacle}`)
    expect(await bash('touch made; ls made')).toBe('made')
  })
  expect(model.requests[0]!.raw).toContain('Be brief.')
})
