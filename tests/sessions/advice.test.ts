import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { Project } from '../support/cli.ts'
import { delta } from '../support/model-server.ts'
import { complaint } from './support.ts'

test('an interrupted run names its own session, and one that never began names none', async () => {
  const project = new Project()
  const model = await project.model([{ hang: true }])
  const early = await project.cordon(['run', '--timeout', '0.001', 'work'])
  expect([early.code, complaint(early.stderr)]).toEqual([3, expect.stringMatching(/The task had not begun\.$/)])
  expect(model.requests).toEqual([])

  const { child, outcome } = project.start(['run', 'work'])
  await expect.poll(() => model.requests.length, { timeout: 60_000 }).toBe(1)
  child.kill('SIGINT')
  const { stderr } = await outcome
  const id = project.sessionIds()[0]!.slice(0, 8)
  expect(stderr).toContain(`Session ${id} in ${project.workspace} (model: deepseek/deepseek-flash, sandbox: bwrap)\n`)
  expect(complaint(stderr)).toContain(`--resume ${id}`)

  // What a killed run leaves in the workspace.
  mkdirSync(join(project.workspace, '.cordon'))
  const log = `../cordon-home/sessions/${project.sessionIds()[0]}/events.jsonl`
  project.write(log, project.read(log).replace('"sandbox":"bwrap"', '"sandbox":"docker"'))
  const resumed = await project.run([{ text: 'ok' }], { args: ['--resume', id] })
  expect(resumed.stderr).toContain('sandbox: bwrap)')
  expect(resumed.stderr).not.toContain('not trusted')
})

test('a task that looks like a flag is explained, and --continue names a session that it cannot read', async () => {
  const project = new Project()
  const model = await project.model([{ text: 'ok' }])
  const dashed = await project.cordon(['run', '- fix a'])
  expect([dashed.code, dashed.stderr, model.requests]).toEqual([2, expect.stringContaining('Write -- before it'), []])
  expect((await project.cordon(['run', '--', '- fix a'])).stdout).toBe('ok\n')

  project.write(`../cordon-home/sessions/${project.sessionIds()[0]}/events.jsonl`, '\0\0\0\n')
  expect((await project.cordon(['run', '--continue', 'go on'])).stderr).toMatch(/^Passed over: .*damaged at line 1/)
})

test('a summary that reasoning has crowded out is asked for again with more room', async () => {
  const project = new Project()
  await project.run([{ text: 'Long ago. '.repeat(800) }])
  const model = await project.model([
    { events: [delta({ reasoning_content: 'Hm.', content: 'The user wan' }, 'length')] },
    { text: 'Whole notes.' },
  ])
  const { code, stderr } = await project.cordon(['run', '--continue', '/compact'])
  const caps = model.requests.map(({ body }) => body.max_tokens)
  expect([code, caps], stderr).toEqual([0, [8192, 32_768]])
  expect(JSON.stringify(project.events().find(({ type }) => type === 'history/replace'))).toContain('Whole notes.')
})
