import { appendFileSync, cpSync, existsSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { bash, jsonLines, Project } from '../support/cli.ts'
import { complaint, dataOf, expectRebuilt, logOf } from './support.ts'

const said = ({ body }) => body.messages.filter(({ role }) => role === 'user').map(({ content }) => content)

test('the log alone rebuilds every request, and each one extends the last, also after a resume', async () => {
  const project = new Project({ 'a.txt': 'café 🙂\n' })
  const first = await project.run([
    { reasoning: 'Look first.', text: 'Looking.', calls: [{ name: 'read', args: { file_path: 'a.txt' } }, bash('ls')] },
    { reasoning: 'Enough.', text: ['All ', 'read.'], usage: { input: 100, output: 5, cached: 60 } },
  ])
  expect(first.stderr).toContain('2 steps, 110 tokens in (60 from cache), 10 out')
  const second = await project.run([{ calls: [bash('true')] }, { text: 'again' }], { args: ['--continue'] })
  expect(second.stdout, second.stderr).toBe('again\n')
  expectRebuilt(project, first.model, second.model)

  const requests = [...first.model.requests, ...second.model.requests]
  for (const [index, { raw }] of requests.slice(1).entries()) {
    expect(raw.startsWith(requests[index]!.raw.slice(0, -']}'.length))).toBe(true)
  }
  const replies = requests.at(-1)!.body.messages.filter(({ role }) => role === 'assistant')
  expect(replies.map((reply) => reply.reasoning_content)).toEqual(['Look first.', 'Enough.', ''])

  const [header, ...events] = jsonLines(readFileSync(logOf(project), 'utf8'))
  expect(header).toMatchObject({ version: 1, cwd: project.workspace, agentPreset: 'standard', sandbox: 'bwrap' })
  expect(statSync(logOf(project)).mode & 0o777).toBe(0o600)
  expect(dataOf(events, 'request/header')).toHaveLength(1)
  expect(dataOf(events, 'turn/start')).toEqual([{ turn: 1 }, { turn: 2 }])
  const chunks = dataOf(events, 'assistant/chunk').map(({ chunk }) => chunk)
  expect(chunks).toContainEqual({ type: 'reasoning-delta', index: 0, text: 'Look first.' })
})

test('a session is listed, shown, searched, forked at a step, resumed by a prefix, exported and removed', async () => {
  const project = new Project()
  const sessions = (...args) => project.cordon(['sessions', ...args])
  await project.calls([bash('echo first-output'), bash('echo second-output')])
  const [id] = project.sessionIds()
  const original = readFileSync(logOf(project), 'utf8')
  const [shown, found, markdown, lines, forked] = await Promise.all([
    sessions('show', id),
    sessions('search', 'SECOND-out', '--json'),
    sessions('export', id),
    sessions('export', id, '--format', 'jsonl'),
    sessions('fork', id.slice(0, 8), '--at', '1.1'),
  ])
  expect(shown.stdout).toMatch(/do the task[^]*\[1\.2\][^]*second-output[^]*done/)
  expect(JSON.parse(found.stdout)).toMatchObject([1, 2].map(() => ({ id, at: '1.2' })))
  expect(markdown.stdout).toMatch(/^# [^]*```\w*\nfirst-output\n```/)
  expect(lines.stdout).toBe(original)

  const fork = forked.stdout.trim()
  const { results, stdout } = await project.run([{ text: 'forked' }], { args: ['--resume', fork.slice(0, 8)] })
  expect([stdout, results]).toEqual(['forked\n', ['first-output']])
  expect(readFileSync(logOf(project, id), 'utf8')).toBe(original)
  expect(JSON.parse((await sessions('list', '--json')).stdout)).toMatchObject([{ id: fork, parentSession: id }, { id }])
  expect((await sessions('remove', id)).code).toBe(0)
  expect(project.sessionIds()).toEqual([fork])
})

test("a resume uses the header's preset, and says what stands in its way", async () => {
  const project = new Project()
  const refusal = async (...args) => {
    const { code, stderr } = await project.cordon(['run', ...args, 'go on'])
    return `${code} ${complaint(stderr)}`
  }
  expect(await refusal('--continue')).toMatch(/^2 .*no session to continue/)
  const rows = [{ id: 'agent-loop', name: 'cordon:agent-loop' }]
  const preset = project.write('../cordon-home/.agent-presets/bare/agent.cordis.yml', JSON.stringify(rows))
  const first = await project.run([{ text: 'one' }], { args: ['--preset', 'bare'] })
  expect(first.code, first.stderr).toBe(0)
  const { model } = await project.run([{ text: 'two' }], { args: ['--continue'] })
  expect([said(model.requests[0]).length, model.requests[0]!.body.tools]).toEqual([2, undefined])

  const log = readFileSync(logOf(project), 'utf8')
  expect(await refusal('--continue', '--preset', 'standard')).toMatch(/^2 .*uses the preset bare/)
  expect(await refusal('--resume', 'nothing')).toMatch(/^2 .*no session "nothing"/)
  rmSync(dirname(preset), { recursive: true })
  expect(await refusal('--continue')).toMatch(/^2 .*preset.*bare/)
  expect(readFileSync(logOf(project), 'utf8')).toBe(log)
})

test('a torn tail is repaired and reported; damage in the middle is reported with its position', async () => {
  const project = new Project()
  await project.run([{ text: 'one' }])
  appendFileSync(logOf(project), '{"seq":99,"ti')
  const repaired = await project.run([{ text: 'two' }], { args: ['--continue'] })
  expect(repaired.stderr).toContain('Removed an unfinished record (13 bytes)')
  expect(dataOf(project.events(), 'turn/end')).toHaveLength(2)

  const bytes = readFileSync(logOf(project))
  const start = bytes.lastIndexOf('\n', bytes.lastIndexOf('"turn/start"')) + 1
  writeFileSync(logOf(project), bytes.fill(0, start, start + 40))
  const damaged = await project.run([], { args: ['--continue'] })
  expect([damaged.code, damaged.model.requests]).toEqual([1, []])
  expect(damaged.stderr).toContain(`(byte ${start})`)
  expect(readFileSync(logOf(project))).toEqual(bytes)

  const remedy = damaged.stderr.match(/cordon (sessions fork .*)/)![1]!
  const fork = (await project.cordon(remedy.split(' '))).stdout.trim()
  const { model } = await project.run([{ text: 'three' }], { args: ['--resume', fork] })
  expect(model.requests[0]!.body.messages.filter(({ role }) => role === 'assistant')).toMatchObject([
    { content: 'one' },
  ])
})

test('a second writer is refused while the first lives, and goes on once it is dead', async () => {
  const project = new Project()
  await project.model([{ calls: [bash('touch started; sleep 600'), bash('touch never')] }])
  const { child, outcome } = project.start(['run', 'wait'])
  await expect.poll(() => existsSync(join(project.workspace, 'started')), { timeout: 60_000 }).toBe(true)
  const refused = await project.run([], { args: ['--continue'] })
  expect([refused.code, complaint(refused.stderr)]).toEqual([1, expect.stringContaining('in use by another run')])

  child.kill('SIGKILL')
  await outcome
  const { code, stderr, results } = await project.run([{ text: 'ok' }], { args: ['--continue'] })
  expect(stderr).toContain('1 with outcome unknown, 1 not run')
  expect([code, results]).toEqual([0, [expect.stringContaining('outcome unknown'), expect.stringContaining('not run')]])
  expect(existsSync(join(project.workspace, 'never'))).toBe(false)
})

test("a session with a removed plugin's events resumes and keeps them", async () => {
  const project = new Project()
  const args = project.plugin(
    'notes',
    `export const apply = (ctx) => ctx.on('agent/turn-stopping', ({ agent }) => void agent.session.append('notes/seen', { n: 1 }))`,
  )
  await project.run([{ text: 'one' }], { args })
  rmSync(join(project.root, 'plugins'), { recursive: true })
  const { stdout, stderr, model } = await project.run([{ text: 'two' }], { args: ['--continue'] })
  expect(stdout, stderr).toBe('two\n')
  expect(model.requests[0]!.raw).not.toContain('notes/seen')
  expect(project.events().filter(({ type }) => type === 'notes/seen')).toMatchObject([
    { data: { n: 1 }, source: 'notes', ignorable: true },
  ])
})

// These three files are never regenerated: every later version of Cordon must open them as they are.
test('a session, a grants file and an audit log of format version 1 open', async () => {
  const project = new Project()
  const fixture = (path) => new URL(`../../host/${path}`, import.meta.url)
  cpSync(fixture('policy/fixtures/grants-v1.json'), join(project.home, 'grants.json'))
  cpSync(fixture('audit/fixtures/audit-v1.jsonl'), join(project.home, 'audit.jsonl'))
  const session = readFileSync(fixture('services/sessions/fixtures/session-v1.jsonl'), 'utf8')
  project.write(
    '../cordon-home/sessions/version-1/events.jsonl',
    session.replace('"cwd":"/project"', `"cwd":${JSON.stringify(project.workspace)}`),
  )

  const { stdout, stderr, model, results } = await project.run([{ text: 'ok' }], { args: ['--resume', 'version-1'] })
  expect(stdout, stderr).toBe('ok\n')
  expect(model.requests[0]!.raw).toMatch(/The notes: a\.txt was read[^]*Now wait\./)
  expect(results.at(-1)).toContain('outcome unknown')
  const [shown, granted, verified] = await Promise.all([
    project.cordon(['sessions', 'show', 'version-1']),
    project.cordon(['policy', 'explain', 'command', 'host', 'docs.example:443']),
    project.cordon(['audit', 'verify']),
  ])
  expect(shown.stdout).toContain('café 🙂')
  expect([granted.code, verified.code, project.audit().length > 3]).toEqual([0, 0, true])
})
