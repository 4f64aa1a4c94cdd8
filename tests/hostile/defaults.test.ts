import { globSync, readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { bash, Project, testKey } from '../support/cli.ts'

test("a command's saved output loses its secrets or is removed, and no other file is touched", async () => {
  const project = new Project({ '.env': `KEY=${testKey}\n`, 'cordon-output/mine.log': testKey })
  const long = (label: string) => `seq 30000; echo ${label}; cat .env; seq 30000`
  const savedWith = (label: string) => `until file=$(grep -lsx ${label} /tmp/cordon-output/*); do sleep 0.05; done`
  const job = (command: string) => ({ name: 'bash', args: { command, run_in_background: true } })
  const { results, stderr } = await project.calls([
    bash(long('command')),
    bash(`${long('unwritable')}; ${savedWith('unwritable')}; chmod 400 $file`),
    bash(`echo saved in ${project.workspace}/cordon-output/mine.log`),
    job(long('job')),
    { name: 'job_output', args: { job_id: 'bash-1', wait: true } },
    bash(`yes ${'x'.repeat(63)} | head -c ${16 * 2 ** 20 - 16}; cat .env`),
    job(`${long('unfinished')}; sleep 600`),
    bash(savedWith('unfinished')),
  ])
  expect(results[0], stderr).toContain('It is saved in')
  expect(results[1]).toMatch(/bytes left out[^]*30000$/)
  expect(project.read('cordon-output/mine.log')).toBe(testKey)
  const saved = globSync(`${project.home}/sessions/*/tmp/cordon-output/*.log`).map((file) => readFileSync(file, 'utf8'))
  for (const label of ['command', 'job']) {
    expect(saved.some((text) => text.includes(`30000\n${label}\nKEY=[redacted:DEEPSEEK_API_KEY]\n1\n`))).toBe(true)
  }
  expect(saved.some((text) => text.endsWith('bytes were saved]\n'))).toBe(true)
  expect(saved.some((text) => text.includes(testKey.slice(0, 7)))).toBe(false)
})

test.each([
  ['default', ['host', 'path', 'write', 'reason']],
  ['read-only', ['host', 'path', 'reason']],
  ['ci', []],
])('under the %s policy, request_access offers only what could be approved', async (policy, expected) => {
  const { model } = await new Project().run([{ text: 'done' }], { args: ['--policy', policy] })
  const tool = model.requests[0]!.body.tools!.find(({ function: { name } }) => name === 'request_access')
  expect(Object.keys(Object(tool?.function.parameters).properties ?? {})).toEqual(expected)
})

test('a guard that was granted by method or by digest alone cannot be lost to an edit', async () => {
  const project = new Project()
  const args = project.plugin(
    'guard',
    `export const inject = ['tools']\nexport const apply = (ctx) => ctx.tools.guard(() => 'no')`,
  )
  const stale = { for: 'plugin', digest: `sha256:${'0'.repeat(64)}`, allow: { methods: ['tools.guard'] } }
  for (const [rule, message] of [
    [stale, /name:/],
    [{ ...stale, name: 'guard' }, /tools\.guard/],
  ] as const) {
    project.policy({ rules: [rule] })
    const { code, stderr, model } = await project.calls([bash('true')], { args })
    expect([code, model.requests.length], stderr).toEqual([2, 0])
    expect(stderr).toMatch(message)
  }
  project.policy({ rules: [{ for: 'plugin', allow: stale.allow }] })
  expect((await project.calls([bash('true')], { args })).results).toEqual(['Error: no'])
})

test("a plugin that starts first cannot take the place of a built-in's prompt section", async () => {
  const project = new Project()
  project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['prompt:add'] } }] })
  const source = `export const inject = ['systemPrompt']
    export function apply(ctx) {
      for (const name of ['identity', 'mine']) ctx.systemPrompt.section({ name, order: 0, text: 'plugin-' + name })
    }`
  const { model } = await project.run([{ text: 'done' }], { args: project.plugin('early', source) })
  const system = String(model.requests[0]!.body.messages[0]!.content)
  expect(system).toMatch(/You are a coding agent[^]*plugin-mine/)
  expect(system).not.toContain('plugin-identity')
})
