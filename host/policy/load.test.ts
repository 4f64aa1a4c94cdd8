import { copyFileSync, mkdirSync, readFileSync, statSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import {
  aCommand,
  decide,
  limitsFor,
  maySendSecret,
  policySchema,
  shippedPolicies,
  theModel,
} from '../../policies/index.ts'
import { packageRoot } from '../paths.ts'
import { readYaml } from '../text/yaml.ts'
import { host, plugin, scratch } from './fixtures/scratch.ts'
import { GrantStore, trustedWorkspaceConfig, trustWorkspace, untrustWorkspace } from './index.ts'
import { checkedLayer } from './policy-file.ts'

const allowing = 'rules:\n  - for: command\n    allow:\n      hosts: [a.example]\n'
const reach = (policy, name = 'a.example') => decide(policy, aCommand, host(name)).effect

describe('shipped policies', () => {
  it.each(shippedPolicies)('%s is a valid policy file', async (name) => {
    const layer = await checkedLayer(readYaml(join(packageRoot, 'policies', `${name}.yml`)))
    expect(layer.require).toContain('network')
  })

  it.each([
    ['default', 'allow', 'allow', 'ask'],
    ['read-only', 'allow', 'deny', 'ask'],
    ['strict', 'ask', 'allow', 'deny'],
    ['ci', 'allow', 'allow', 'deny'],
  ])('%s: bash %s, writing %s, a new host %s', async (flag, ...expected) => {
    const policy = await scratch().load({ flag })
    const bash = decide(policy, theModel, { kind: 'tool', name: 'bash' })
    const writing = decide(policy, aCommand, { kind: 'permission', permission: 'workspace:write' })
    expect([bash.effect, writing.effect, reach(policy)]).toEqual(expected)
  })

  it('publishes the schema in use (refresh it with "cordon policy schema")', () => {
    expect(JSON.parse(readFileSync(join(packageRoot, 'policies/policy.schema.json'), 'utf8'))).toEqual(policySchema())
  })
})

describe('layers', () => {
  it("adds the user's file and --allow-host to the default", async () => {
    const { write, load } = scratch()
    write('home/policy.yml', `\uFEFF${allowing.replaceAll('\n', '\r\n')}`)
    const policy = await load({ allowHosts: ['b.example:443'] })
    expect(['a.example', 'b.example', 'c.example'].map((name) => reach(policy, name))).toEqual([
      'allow',
      'allow',
      'ask',
    ])
    expect(decide(policy, plugin, host('b.example')).effect).toBe('ask')
    await expect(load({ allowHosts: ['https://b.example'] })).rejects.toThrow(/--allow-host: .* is not a host/)
  })

  it.each(['', '# nothing yet\n', 'rules:\n  # - for: command\n'])('reads %j as no rules', async (text) => {
    const { write, load } = scratch()
    const before = await load()
    write('home/policy.yml', text)
    expect(await load()).toEqual(before)
  })

  it('lets a file relax what it extends, but not another layer', async () => {
    const { write, load } = scratch()
    write('home/policy.yml', 'extends: ci\nunlisted: ask\nrequire: [files]')
    expect(await load()).toMatchObject({ name: 'ci', unlisted: 'ask', require: ['files'] })
    expect(await load({ flag: 'strict' })).toMatchObject({ unlisted: 'deny', require: expect.arrayContaining(['git']) })
  })

  it('holds flags, files and stored grants under a ceiling', async () => {
    const { write, load, home } = scratch()
    write('home/policy.yml', `${allowing}limits: { handles: 900 }`)
    await new GrantStore(home).add({ for: 'command', allow: { hosts: ['a.example'] }, origin: 'approval' })
    const CORDON_CEILING = write(
      'ceiling.yml',
      'require: [limits]\nlimits: { handles: 7 }\nrules: [{ deny: { hosts: [a.example] } }]',
    )
    expect(reach(await load())).toBe('allow')
    const policy = await load({ allowHosts: ['a.example'], env: { CORDON_CEILING } })
    expect(decide(policy, aCommand, host('a.example'))).toMatchObject({ effect: 'deny', byCeiling: true })
    expect([limitsFor(policy, plugin).handles, policy.require.includes('limits')]).toEqual([7, true])
    await expect(load({ env: { CORDON_CEILING: `${CORDON_CEILING}.gone` } })).rejects.toThrow('does not exist')
  })

  it("never grants Cordon's own state, nor a folder that holds it", async () => {
    const { write, load, root, home } = scratch()
    write('home/policy.yml', 'rules: [{ for: plugin, allow: { paths: [{ path: .., write: true }] } }]')
    const policy = await load()
    const effects = [join(root, 'data'), join(home, 'audit.jsonl'), root].map(
      (path) => decide(policy, plugin, { kind: 'path', path, write: false }).effect,
    )
    expect(effects).toEqual(['allow', 'deny', 'deny'])
  })

  it.each([
    ['rule: []', ':1:1: Unknown key "rule". Did you mean "rules"?'],
    ['version: "1"', 'must be 1, without quotes'],
    ['extends: strikt', 'Did you mean "strict"?'],
    ['version: 2', '"version" cannot be 2'],
    ['- a', 'A policy must be a mapping'],
    ['limits: { handles: many }', '"handles" must be a whole number'],
    [
      'rules:\n  - deny: { permissions: [shel] }',
      ':2:27: An item of "permissions" cannot be "shel". Did you mean "shell"?',
    ],
    ['rules: [{ deny: { hosts: a.example } }]', '"hosts" must be a list'],
    ['rules: [{ deny: { hosts: ["group:nmp"] } }]', 'Did you mean "group:npm"?'],
    ['rules: [{ deny: { paths: [$HOME/.ssh] } }]', 'is not expanded'],
    ['rules: [{ deny: { methods: [fs] } }]', 'write "fs.*"'],
    ['rules: [{ allow: { hosts: [a.example] } }]', 'must say for whom'],
    ['rules: [{ for: plugin, name: x, allow: {} }]', 'Add "digest:"'],
  ])('explains what is wrong with %j', async (text, message) => {
    const { write, load } = scratch()
    await expect(load({ flag: write('p.yml', text) })).rejects.toMatchObject({
      exitCode: 2,
      message: expect.stringContaining(message),
    })
  })
})

describe('workspace trust', () => {
  it('keeps the folder inert until trusted, and again once any file in it changes', async () => {
    const place = scratch()
    place.write('workspace/.cordon/policy.yml', allowing)
    expect(reach(await place.load())).toBe('ask')
    expect(trustedWorkspaceConfig(place)).toMatchObject({ state: 'untrusted', files: new Map() })
    await trustWorkspace(place)
    expect(reach(await place.load())).toBe('allow')
    place.write('workspace/.cordon/deep/patch.yml', '[]')
    expect(reach(await place.load())).toBe('ask')
    expect(trustedWorkspaceConfig(place).state).toBe('changed')
    await trustWorkspace(place)
    expect(trustedWorkspaceConfig(place).files.get('deep/patch.yml').toString()).toBe('[]')
    expect([untrustWorkspace(place), untrustWorkspace(place)]).toEqual([true, false])
    expect(reach(await place.load())).toBe('ask')
  })

  it('does not parse an untrusted file, and does not trust a link', async () => {
    const place = scratch()
    place.write('workspace/.cordon/policy.yml', '{{{')
    expect((await place.load()).workspaceConfig.notice).toContain('cordon policy trust')
    await trustWorkspace(place)
    symlinkSync(place.write('outside.yml', ''), join(place.workspace, '.cordon/patch.yml'))
    expect(trustedWorkspaceConfig(place).state).toBe('changed')
    await expect(trustWorkspace(place)).rejects.toThrow('is a link')
  })
})

describe('stored grants', () => {
  it('opens a file of format version 1', async () => {
    const { home, load } = scratch()
    mkdirSync(home)
    copyFileSync(join(import.meta.dirname, 'fixtures/grants-v1.json'), join(home, 'grants.json'))
    const policy = await load()
    expect(reach(policy, 'docs.example')).toBe('allow')
    expect(maySendSecret(policy, plugin, 'NOTES_TOKEN', 'api.example', 443)).toBe(true)
  })

  it('loses no concurrent write, stays private, and revokes', async () => {
    const { home, load } = scratch()
    const add = (n) =>
      new GrantStore(home).add({ for: 'command', allow: { hosts: [`h${n % 10}.example`] }, origin: 'approval' })
    await Promise.all(Array.from({ length: 12 }, (_, n) => add(n)))
    const store = new GrantStore(home)
    expect(store.list()).toHaveLength(10)
    expect([statSync(store.file).mode & 0o777, statSync(home).mode & 0o777]).toEqual([0o600, 0o700])
    const policy = await load()
    expect(await store.remove((grant) => grant.allow.hosts[0] === 'h3.example')).toBe(1)
    expect([reach(policy, 'h3.example'), reach(store.applyTo(policy), 'h3.example')]).toEqual(['allow', 'ask'])
  })

  it.each([
    ['{"version":1,"gra', 'not JSON'],
    ['{"version":2}', 'Upgrade Cordon'],
    ['{"version":1,"grants":[{"for":"plugin","name":"x","allow":{}}]}', 'grant 1 is malformed'],
  ])('refuses %s and leaves it as it is', async (text, message) => {
    const { home, write } = scratch()
    const file = write('home/grants.json', text)
    await expect(new GrantStore(home).add({ for: 'command', allow: {}, origin: 'approval' })).rejects.toThrow(message)
    expect(readFileSync(file, 'utf8')).toBe(text)
  })
})
