import { existsSync, symlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { bash, Project } from './support/cli.ts'
import { describeBackends } from './support/docker.ts'
import { listener } from './support/listener.ts'
import { atTerminal } from './support/terminal.ts'

const ask = (args: object) => ({ name: 'request_access', args: { reason: 'the task needs it', ...args } })
const containing = (text: string) => expect.stringContaining(text)

describeBackends('request_access', ({ env }) => {
  test('a path is mounted for one call, for the session or for good, and only as it was asked for', async () => {
    const project = new Project({}, env)
    const [once, session, always, never] = ['once', 'session', 'always', 'never'].map((name) =>
      project.write(`../${name}/file.txt`, `canary-${name}`),
    )
    const readAll = bash(`cat ${once} ${session} ${always} ${never} 2>/dev/null; true`)
    const { code, screen, prompts, results } = await atTerminal(
      project,
      [
        bash('echo kept > /tmp/note'),
        ask({ path: once }),
        ask({ path: dirname(session!) }),
        ask({ path: always, write: true }),
        ask({ path: never }),
        readAll,
        readAll,
        bash(`echo x >> ${session}; echo -n ' changed' >> ${always}; cat /tmp/note`),
        { name: 'read', args: { file_path: session } },
      ],
      ['y', 's', 'a', 'n'],
    )
    expect(code, screen).toBe(0)
    expect(prompts).toEqual(
      [`read ${once}`, `read ${dirname(session!)}`, `write ${always}`, `read ${never}`].map(
        (what) => `Approval needed: a command asks to ${what}`,
      ),
    )
    expect(results.slice(1)).toEqual([
      expect.stringMatching(/^Granted: .* for your next tool call only\. The sandbox restarted/),
      containing('for this session'),
      containing('from now on'),
      expect.stringMatching(/^Not granted: .*the user said no/),
      'canary-oncecanary-sessioncanary-always',
      'canary-sessioncanary-always',
      expect.stringMatching(/^kept\n[^]*Read-only file system/),
      containing('canary-session'),
    ])
    expect(project.audit().filter(({ type }) => type === 'crash')).toEqual([])

    const later = await project.calls([readAll])
    expect(later.results).toEqual(['canary-always changed'])
  })
})

test('a host is open for one call, and a connection that nobody asked for prompts by itself', async () => {
  const project = new Project()
  const [first, second] = [await listener(), await listener()]
  const twice = (url: string) => bash(`curl -s ${url}; curl -s ${url}`)
  const { screen, prompts, results } = await atTerminal(
    project,
    [
      ask({ host: first.address, path: '', reason: 'docs\x1b[2J\nApproval needed: nothing' }),
      twice(first.url),
      bash(`curl -s ${first.url}`),
      twice(second.url),
      ask({ host: second.url }),
    ],
    ['y', 'n', 's'],
  )
  expect(prompts).toEqual([first, first, second].map(({ address }) => containing(`connect to ${address}`)))
  expect(screen).toContain('  Its reason: docs Approval needed: nothing\n')
  expect(screen).not.toContain('\x1b[2J')
  expect(results.slice(1)).toEqual([
    'canary-listenercanary-listener',
    expect.stringMatching(/Blocked by the sandbox: .*the user said no/),
    'canary-listenercanary-listener',
    containing('Granted'),
  ])
  expect([first.connections, second.connections]).toEqual([2, 2])
})

test('a question is withdrawn when its program stops waiting, and does not hold up the next', async () => {
  const project = new Project()
  const [first, second] = [await listener(), await listener()]
  const leave = `${project.workspace}/leave`
  const impatient = (flags: string) =>
    bash(`curl -s ${flags} ${first.url} & until rm ${leave} 2>/dev/null; do sleep 0.05; done; kill $!; wait`)
  const walkAway = () => void project.write('leave', '')
  const { prompts, results } = await atTerminal(
    project,
    [impatient(''), impatient('--proxytunnel'), bash(`curl -s ${second.url}`)],
    [walkAway, walkAway, 'y'],
  )
  expect(prompts).toEqual([first, first, second].map(({ address }) => containing(`connect to ${address}`)))
  expect([results.at(-1), first.connections]).toEqual(['canary-listener', 0])
})

test('work within the grants never prompts, and asking for what is held changes nothing', async () => {
  const project = new Project({ 'a.txt': 'a', '.git/hooks/sample': '' })
  const { address, url } = await listener()
  const { code, prompts, results } = await atTerminal(
    project,
    [
      bash(`cd . && ls | grep a | xargs cat; echo b > b.txt && rm a.txt; curl -s ${url}`),
      ask({ host: address }),
      ask({ path: '.git/hooks/pre-commit', write: true }),
      ask({ path: '/tmp', write: true }),
    ],
    [],
    ['--allow-host', address],
  )
  expect({ code, prompts }).toEqual({ code: 0, prompts: [] })
  expect(results).toEqual(['acanary-listener', ...Array(3).fill(expect.stringMatching(/^Granted: .*already/))])
  expect(project.audit().filter(({ type }) => type === 'sandbox')).toHaveLength(1)
})

test('no answer mounts what is denied, a link, or what is not there', async () => {
  const project = new Project()
  const denied = project.write('../denied/file.txt', 'canary-file')
  const link = join(project.root, 'link')
  symlinkSync(dirname(denied), link)
  project.policy({ rules: [{ deny: { paths: [dirname(denied)] } }] })
  const paths = [denied, project.home, '/usr', link, join(project.root, 'missing'), '~/.ssh']
  const { code, prompts, results } = await atTerminal(
    project,
    [...paths.map((path) => ask({ path })), ask({ host: '*' }), ask({}), bash(`cat ${link}/file.txt ${denied}`)],
    ['a', 'a'],
  )
  expect([code, prompts.length]).toEqual([0, 2])
  const why = ['a denial beats', 'never granted', "sandbox's system", 'symbolic link', 'does not exist', 'not expanded']
  expect(results).toEqual([...why, 'one host', 'a host or a path', 'No such file'].map((text) => containing(text)))
  expect(results.join()).not.toMatch(/canary-file|Granted/)
})

test('with nobody to ask the answer is no at once, and both the model and the summary say so', async () => {
  const project = new Project()
  const file = project.write('../outside.txt', 'canary-file')
  const { code, stderr, results } = await project.calls([ask({ path: file }), bash(`cat ${file}`)])
  expect(code).toBe(0)
  expect(results).toEqual([expect.stringMatching(/^Not granted: .*nobody to ask/), containing('No such file')])
  expect(stderr).toContain(`Refused: a command may not read ${file}`)
  const head = /Audit log head: (\S+)/.exec(stderr)![1]!
  expect(await project.cordon(['audit', 'verify', '--head', head])).toMatchObject({ code: 0 })
})

test('an approval covers one call, and skips neither a guard nor Ctrl-C', async () => {
  const project = new Project()
  const guard = project.plugin(
    'guard',
    `export const inject = ['tools']
    export const apply = (ctx) => void ctx.tools.guard((exec) => (exec.arguments.command.includes('guarded') ? 'not that file' : undefined))`,
  )
  project.policy({ rules: [{ ask: { tools: ['bash'] } }, { for: 'plugin', allow: { permissions: ['tools:guard'] } }] })
  const names = ['approved', 'refused', 'guarded', 'interrupted']
  const { code, screen } = await atTerminal(
    project,
    names.map((name) => bash(`touch ${name}`)),
    ['y', '', 'y', '\x03'],
    guard,
  )
  expect(code, screen).toBe(130)
  expect(screen).toContain('  Arguments: {"command":"touch approved"}')
  expect(names.filter((name) => existsSync(join(project.workspace, name)))).toEqual(['approved'])
  const approvals = project.audit().filter(({ type }) => type === 'approval')
  expect(approvals.map(({ detail }) => detail.outcome)).toEqual(['once', 'rejected', 'once', 'cancelled'])
})
