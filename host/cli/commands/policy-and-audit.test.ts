import { readFileSync } from 'node:fs'
import { expect, it, onTestFinished, vi } from 'vitest'
import { scratch } from '../../policy/fixtures/scratch.ts'
import { main as audit } from './audit.ts'
import { main as policy } from './policy.ts'

function setUp() {
  const place = scratch()
  let printed
  vi.stubEnv('CORDON_HOME', place.home)
  vi.spyOn(console, 'log').mockImplementation((text) => (printed.out += `${text}\n`))
  vi.spyOn(console, 'error').mockImplementation((text) => (printed.err += `${text}\n`))
  vi.spyOn(process.stdout, 'write').mockImplementation((text) => Boolean((printed.out += text)))
  onTestFinished(() => void vi.unstubAllEnvs().restoreAllMocks())
  const run = async (main, line) => {
    printed = { out: '', err: '' }
    const code = await main([...line.split(' '), ...(main === policy ? ['--workspace', place.workspace] : [])])
    return { code, ...printed }
  }
  return { ...place, run }
}

it('explains a denial with a rule that then allows it', async () => {
  const { run, write } = setUp()
  const question = 'explain plugin:notes method llm.stream --digest sha256:aaa'
  const denied = await run(policy, question)
  expect(denied).toMatchObject({ code: 1, out: expect.stringMatching(/^deny: plugin "notes" may not call llm.stream/) })
  write('home/policy.yml', `rules:\n  - ${denied.out.split('policy.yml: ')[1]}`)
  expect(await run(policy, question)).toMatchObject({ code: 0, out: expect.stringMatching(/^allow: .*rule 1 of /) })
  const withoutDigest = await run(policy, 'explain plugin:notes method llm.stream')
  expect(withoutDigest).toMatchObject({ code: 0, err: expect.stringContaining('still sha256:aaa') })
  expect((await run(policy, 'explain plugin:notes method llm.stream --digest sha256:bbb')).code).toBe(1)
  await expect(run(policy, 'explain plugn host a.example')).rejects.toThrow('Did you mean "plugin"?')
  await expect(run(policy, 'show --policy strikt')).rejects.toThrow('Did you mean "strict"?')
})

it("explains a path in the workspace by the workspace's permissions", async () => {
  const { run, write, workspace } = setUp()
  const file = write('workspace/notes.txt', '')
  const inUse = write('workspace/rules.yml', '{}')
  expect((await run(policy, `explain command write ${file}`)).code).toBe(0)
  expect((await run(policy, `explain command read ${file} --policy read-only`)).code).toBe(0)
  expect((await run(policy, `explain command write ${file} --policy read-only`)).code).toBe(1)
  expect((await run(policy, `explain plugin:notes read ${file}`)).code).toBe(1)
  expect((await run(policy, `explain command write ${inUse} --policy ${inUse}`)).code).toBe(1)
  await expect(run(policy, `explain command write ${workspace}/.git/config`)).rejects.toThrow('read-only')
})

it("shows a workspace's rules only while it is trusted", async () => {
  const { run, write } = setUp()
  write('workspace/.cordon/policy.yml', 'rules: [{ for: command, allow: { hosts: [a.example] } }]')
  expect(await run(policy, 'show')).toMatchObject({
    out: expect.not.stringContaining('a.example'),
    err: expect.stringContaining('Ignoring'),
  })
  expect((await run(policy, 'trust')).out).toContain('- policy.yml')
  expect((await run(policy, 'show')).out).toContain('a.example')
  expect((await run(audit, 'show --type grant')).out).toContain('"trusted"')
  await run(policy, 'untrust')
  expect(JSON.parse((await run(policy, 'show --json')).out).workspace).toBe('untrusted')
})

it('filters and verifies the audit log', async () => {
  const { run, write } = setUp()
  const sample = readFileSync(new URL('../../audit/fixtures/audit-v1.jsonl', import.meta.url), 'utf8')
  write('home/audit.jsonl', sample)
  const shown = async (flags) => JSON.parse((await run(audit, `show --json ${flags}`)).out).map(({ seq }) => seq)
  expect(await shown('--principal plugin:notes')).toEqual([1, 2])
  expect(await shown('--type grant --type egress')).toEqual([1, 3])
  expect(await shown('--session s1 --since 2020-01-01')).toEqual([2])
  expect(await shown('--last 1')).toEqual([3])
  expect(await shown('--since 2999-01-01')).toEqual([])
  const { head } = JSON.parse((await run(audit, 'verify --json')).out)
  expect((await run(audit, `verify --head ${head}`)).code).toBe(0)
  write('home/audit.jsonl', sample.replace(/[^\n]+\n$/, ''))
  expect((await run(audit, `verify --head ${head}`)).code).toBe(1)
  await expect(run(audit, 'verify --last 1')).rejects.toThrow('does not take --last')
})
