// What users write for the agent: instructions, skills and commands.
import { existsSync, mkdirSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { Project } from './support/cli.ts'
import { describeBackends } from './support/docker.ts'
import type { Model } from './support/model-server.ts'

const systemOf = (model: Model) => model.requests[0]!.body.messages[0]!.content as string
const skill = (name: string, fields = '') =>
  `---\nname: ${name}\ndescription: About ${name}\n${fields}---\nSteps of ${name}.\n`
const load = (name: string) => ({ name: 'skill', args: { name } })
const read = (file_path: string) => ({ name: 'read', args: { file_path } })

describeBackends('instructions and skills', ({ env }) => {
  test("the user's, the project's and a folder's reach the model", async () => {
    const project = new Project(
      {
        '../cordon-home/AGENTS.md': 'user-rule',
        'AGENTS.md': '\ufeffproject-rule {{not.a.variable}}\r\n',
        'CLAUDE.md': 'shadowed-rule',
        'AGENTS.local.md': 'local-rule',
        'api/AGENTS.md': 'api-rule',
        'api/v1/a.js': 'a',
        '.agents/skills/deploy/SKILL.md': '---\r\ndescription: Use when: shipping #1\r\n---\r\nRun run.sh.\r\n',
        '.claude/skills/secret/SKILL.md': skill('secret', 'disable-model-invocation: true\n'),
        '.claude/skills/broken/SKILL.md': 'No front matter.',
        '../user/.agents/skills/deploy/SKILL.md': skill('deploy'),
        '../user/.agents/skills/mine/SKILL.md': skill('mine'),
      },
      env,
    )
    const calls = [load('deploy'), load('mine'), load('secret'), read('api/v1/a.js'), read('api/v1/a.js')]
    const { model, results, stderr } = await project.calls(calls)
    expect(systemOf(model), stderr).toMatch(/user-rule[^]*">\nproject-rule \{\{not.a.variable\}\}\n<[^]*local-rule/)
    expect(systemOf(model)).toContain('- deploy: Use when: shipping #1\n- mine: About mine')
    expect(systemOf(model)).not.toMatch(/shadowed-rule|api-rule|About secret/)
    expect(results[0]).toMatch(new RegExp(`^Run run.sh.[^]*${project.workspace}/.agents/skills/deploy`))
    expect(results[1]).toContain('Steps of mine.')
    expect(results[2]).toContain('no skill named "secret"')
    expect(model.requests.map(({ raw }) => raw.split('api-rule').length - 1)).toEqual([0, 0, 0, 0, 1, 1])
    expect(stderr).toContain('Ignoring .claude/skills/broken/SKILL.md: it has no description.')
  })
})

test('a link is followed inside the workspace and never out of it, even with no sandbox', async () => {
  const project = new Project({
    'docs/rules.md': 'inside-rule',
    '../outside/rules.md': 'outside-rule',
    '../outside/skills/leak/SKILL.md': skill('outside'),
  })
  symlinkSync('../outside/rules.md', join(project.workspace, 'AGENTS.md'))
  symlinkSync('docs/rules.md', join(project.workspace, 'AGENTS.local.md'))
  symlinkSync('../outside', join(project.workspace, '.agents'))
  symlinkSync(join(project.workspace, 'AGENTS.md'), join(project.home, 'AGENTS.md'))
  project.policy({ require: [] })
  const { model, stderr } = await project.calls([], { args: ['--sandbox', 'none'] })
  expect(systemOf(model)).toContain('inside-rule')
  expect(systemOf(model)).not.toContain('outside')
  for (const path of ['AGENTS.md', '.agents/skills']) expect(stderr).toContain(`Ignoring ${path}: it links out of`)
  expect(stderr).toContain(`Ignoring ${project.home}/AGENTS.md: it links into the workspace`)
})

test('a file that cannot be used is named, and the run goes on', async () => {
  const project = new Project({
    'AGENTS.md': 'rule. '.repeat(20_000),
    'AGENTS.local.md': 'x'.repeat(300_000),
    '.agents/skills/open/SKILL.md': '---\nname: open\n',
    '.agents/skills/yaml/SKILL.md': '---\nname: [\n---\n',
    '.agents/skills/good/SKILL.md': skill('Good One'),
  })
  project.write('.agents/skills/wide/SKILL.md', Buffer.from(`\ufeff${skill('wide')}`, 'utf16le'))
  mkdirSync(join(project.home, 'AGENTS.md'))
  const { code, model, stderr } = await project.calls([])
  expect(code).toBe(0)
  expect(systemOf(model)).toMatch(/- good-one: [^]*\[The rest is left out/)
  for (const warning of [
    'only the first 65536 bytes of AGENTS.md',
    'AGENTS.local.md: it is over 256 KiB',
    'open/SKILL.md: its front matter has no end',
    'yaml/SKILL.md: its front matter is not valid YAML',
    'wide/SKILL.md: it is not UTF-8',
    'AGENTS.md: it is not a regular file',
  ]) {
    expect(stderr).toContain(warning)
  }
})

test('only a workspace with such files starts its sandbox before the first request', async () => {
  const startsSandbox = async (files: Record<string, string>) => {
    const project = new Project({ '../cordon-home/AGENTS.md': 'rule', '.claude/settings.json': '{}', ...files })
    const { stdout } = await project.model([]).then(() => project.cordon(['run', '/help']))
    expect(stdout).toMatch(/^\/plan \[off\]/m)
    return existsSync(join(project.home, 'sessions', project.sessionIds()[0]!, 'home'))
  }
  expect(await Promise.all([startsSandbox({}), startsSandbox({ 'AGENTS.md': 'rule' })])).toEqual([false, true])
})

test('a file is a slash command, but cannot take the place of a built-in one', async () => {
  const project = new Project({
    '.claude/commands/review.md': 'Review $ARGUMENTS closely.',
    '.claude/commands/plan.md': 'Do it all now.',
  })
  const model = await project.model([{ text: 'ok' }])
  const [review, plan, typo] = await Promise.all(
    ['/review a$&.js', '/plan', '/plna it'].map((task) => project.cordon(['run', task])),
  )
  expect(review).toMatchObject({ code: 0, stdout: 'ok\n' })
  expect(model.requests.map(({ body }) => body.messages[1]!.content)).toEqual(['Review a$&.js closely.'])
  expect(plan!.stdout).toBe('Plan mode is on.\n')
  expect(typo).toMatchObject({ code: 2, stderr: expect.stringMatching(/no command \/plna.*\/plan \/review/) })
})

test("a plugin's skills need its grant, and may change", async () => {
  const project = new Project()
  const args = project.plugin(
    'library',
    `export const inject = ['skills', 'tools']
    export function apply(ctx) {
      ctx.skills.register({ name: 'fixed', description: 'Fixed', content: 'fixed steps', source: 'runtime' })
      const invocation = { modelInvocable: true, userInvocable: true }
      const shelf = []
      let changed
      ctx.skills.registerProvider(({ invalidate }) => {
        changed = invalidate
        return { name: 'shelf', list: async () => ({ candidates: shelf }), get: async (c) => ({ ...c, content: c.locator() }) }
      })
      ctx.tools.register({ name: 'shelve', description: '', parameters: {}, output: { schema: {}, render: () => [] }, execute() {
        shelf.push({ name: 'late', description: 'Late', invocation, source: 'custom', provider: 'shelf', rank: 1, locator: () => 'late steps' })
        changed()
      } })
    }`,
  )
  expect((await project.calls([], { args })).stderr).toMatch(/skills.register \[prompt:add\]/)
  project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['prompt:add'] } }] })
  const { model, results } = await project.calls([load('fixed'), { name: 'shelve' }, load('late')], { args })
  expect([results[0], results[2]]).toEqual(['fixed steps', 'late steps'])
  expect(model.requests.map(({ raw }) => raw.includes('- late: Late'))).toEqual([false, false, true, true])
})
