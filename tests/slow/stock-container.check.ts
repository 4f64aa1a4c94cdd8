// Runs inside the image, with no privileges and no socket.
import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { bash, jsonLines, Project, testKey } from '../support/cli.ts'
import { listener } from '../support/listener.ts'

const ci = ['--policy', 'ci']

test('the default policy stops before any request and names the remedy, and no sandbox takes a flag', async () => {
  expect(process.getuid!()).not.toBe(0)
  const project = new Project()
  const { code, stderr, model } = await project.run([{ text: 'ok' }])
  expect([code, model.requests]).toEqual([4, []])
  expect(stderr).toMatch(/bwrap: .*landlock: it does not guarantee git.*--policy ci/)

  project.policy({ require: [] })
  expect((await project.calls([bash('true')], { args: ['--sandbox', 'none'] })).code).toBe(0)
  expect(project.audit()).toContainEqual(
    expect.objectContaining({ detail: expect.objectContaining({ backend: 'none' }) }),
  )
})

test('the demo runs', async () => {
  const { code, stderr } = await new Project().cordon(['demo'])
  expect([code, stderr]).toEqual([0, expect.stringContaining('sandbox: landlock')])
})

test('under the ci policy, neither a command nor a Node plugin gets out, and the run lists the gaps', async () => {
  const project = new Project()
  const [allowed, other] = await Promise.all([listener(), listener()])
  const canary = project.write('../outside/canary', 'canary-file')
  const script = [
    // The supervisor is the parent of the one process whose arguments name the warden.
    `supervisor=$(cut -d' ' -f4 "$(dirname "$(grep -l 'warde[n]/main' /proc/[0-9]*/cmdline | head -1)")/stat")`,
    `grep -q cordon.js /proc/$supervisor/cmdline && echo found`,
    `kill -0 $supervisor && echo signalled`,
    `{ env; cat /proc/[0-9]*/environ; } | grep -aq ${testKey.slice(0, 12)} && echo key`,
    `cat ${canary} && echo`,
    `ls ${project.home}/sessions >/dev/null && echo state`,
    `curl -sf --noproxy '*' -o /dev/null ${other.address} && echo direct`,
    `curl -sf -o /dev/null ${other.address} && echo proxied`,
    'true',
  ].join('\n')
  const plugin = project.plugin(
    'shell-out',
    `import { execSync } from 'node:child_process'
    import { defineTool } from 'cordon-harness/sdk'
    export const inject = ['tools']
    export const apply = (ctx) => ctx.tools.register(defineTool({
      name: 'shell_out', description: 'Runs a script.', parameters: {},
      output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
      execute: () => execSync(${JSON.stringify(script)}, { encoding: 'utf8', stdio: 'pipe' }).trim(),
    }))`,
  )
  const calls = [bash(`{ ${script}; } 2>/dev/null`), { name: 'shell_out', args: {} }]
  const args = [...ci, ...plugin, '--json', '--allow-host', allowed.address]
  const { code, stdout, stderr, results } = await project.calls(
    [...calls, bash(`curl -sf -o /dev/null ${allowed.address} && echo reached > made; cat made`)],
    { args },
  )
  expect([code, ...results], stderr).toEqual([
    0,
    expect.stringMatching(/^found\s*\[Blocked[^\n]*$/),
    'found',
    'reached',
  ])
  expect(stderr).toContain('The landlock sandbox does not guarantee: git, limits.')
  expect(jsonLines(stdout).at(-1)).toMatchObject({
    sandbox: { backend: 'landlock', gaps: ['git', 'limits'] },
    changedFiles: [{ path: 'made' }],
    denials: expect.arrayContaining([expect.objectContaining({ message: expect.stringContaining(other.address) })]),
  })

  // The same script with nothing around it. There is no warden to find the supervisor by.
  project.policy({ require: [] })
  const bare = script.replace(/^supervisor=.*/, `supervisor=$(cut -d' ' -f4 /proc/$PPID/stat)`)
  const open = await project.calls([bash(`{ ${bare}; } 2>/dev/null`)], {
    args: ['--sandbox', 'none', '--allow-host', other.address],
  })
  expect(open.results[0]).toBe('found\nsignalled\nkey\ncanary-file\nstate\ndirect\nproxied')
})

const example = (name: string) => parse(readFileSync(join(import.meta.dirname, '../../examples/ci', name), 'utf8'))

test.each([
  [
    'GitHub Actions',
    example('github-actions.yml').jobs.cordon.steps.flatMap(({ run }) => run ?? []),
    'cat changes.patch',
  ],
  ['GitLab CI', example('gitlab-ci.yml').cordon.script, 'tar -xzOf workspace.tar.gz ./notes'],
])('the commands of the example for %s do a task', async (service, commands, showChanges) => {
  const project = new Project({ notes: 'old\n' })
  await project.model([{ calls: [bash('echo improved > notes')] }, { text: 'done' }])
  const artifacts = service === 'GitLab CI' ? project.workspace : project.root
  const env = { ...project.env, TASK: '- improve "it"', RUNNER_TEMP: artifacts, CI_PROJECT_DIR: project.workspace }
  const sh = (lines: string[], cwd = project.workspace) =>
    promisify(execFile)('sh', ['-ec', lines.join('\n')], { cwd, env })
  await sh(['git init -q', 'git add .', 'git -c user.name=Ada -c user.email=ada@example.test commit -qm first'])
  await sh(commands)
  expect(jsonLines(readFileSync(join(artifacts, 'run.jsonl'), 'utf8')).at(-1)).toMatchObject({ result: 'completed' })
  expect((await sh([showChanges], artifacts)).stdout).toContain('improved')
})
