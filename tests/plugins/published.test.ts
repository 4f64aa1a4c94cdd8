// DSH's own plugins, as published. This is the one test that asks npm's registry, so it runs only where CI says so.
import { expect, test } from 'vitest'
import { bash, Project } from '../support/cli.ts'

const { CORDON_TEST_NPM, ...env } = process.env
const npmSettings = Object.entries(env).filter(([name]) =>
  /^(HOME|npm_config_.*|(https?|no)_proxy|NODE_EXTRA_CA_CERTS)$/i.test(name),
)

test.runIf(CORDON_TEST_NPM)("DSH's published plugins run unmodified", { timeout: 600_000 }, async () => {
  const project = new Project()
  for (const [name, ...flags] of [
    ['tool-todo@0.1.0-rc.8'],
    ['time-context@0.1.5-rc.2', '--grant', 'rewrite'],
    ['repeat-tool-reminder@0.1.5-rc.2'],
  ]) {
    const options = { env: Object.fromEntries(npmSettings) }
    const { code, stderr } = await project.cordon(
      ['plugin', 'add', '-y', `@deepseek-ai/dsh-${name}`, ...flags],
      options,
    )
    expect(code, stderr).toBe(0)
  }
  const patch = [
    { id: 'tool-todo', disabled: true },
    { id: 'dsh-tool-todo', config: { allowParallelInProgress: false } },
  ]
  project.write('../cordon-home/cordis.patch.yml', JSON.stringify(patch))
  const todos = [{ content: 'Count the herons', status: 'in_progress' }]
  const { results, stderr } = await project.calls([
    { name: 'todo_write', args: { todos } },
    ...Array(3).fill(bash('true')),
  ])
  expect(results[0], stderr).toContain('1 in progress')
  const authors = project.events().flatMap(({ type, data }) => (type === 'user/message' ? [data.source.plugin] : []))
  expect(authors.join(), stderr).toMatch(/time-context.*repeat-tool-reminder/)
})
