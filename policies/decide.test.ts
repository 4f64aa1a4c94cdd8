import * as fc from 'fast-check'
import { parse } from 'yaml'
import { describe, expect, it } from 'vitest'
import {
  aCommand,
  canonicalHost,
  decide,
  defaultLimits,
  describeDenial,
  grantsOf,
  limitsFor,
  maySendSecret,
  principalKinds,
  theModel,
} from './index.ts'
import { globMatches } from './match.ts'

const sourced = (rules) => rules.map((rule, index) => ({ source: `rule ${index + 1}`, ...rule }))
const policyOf = (rules = [], rest = {}) => ({
  name: 'test',
  file: 'policy.yml',
  unlisted: 'deny',
  require: [],
  limits: {},
  ceilings: [],
  rules: sourced(rules),
  ...rest,
})
const ceilingOf = (rules, limits = {}) => ({ ceilings: [{ source: 'ceiling.yml', rules: sourced(rules), limits }] })
const plugin = { kind: 'plugin', name: 'notes', digest: 'd1' }
const grant = (allow) => ({ for: 'plugin', digest: 'd1', allow })
const host = (host, port = 443) => ({ kind: 'host', host, port })
const path = (path, write = false) => ({ kind: 'path', path, write })
const permission = (permission) => ({ kind: 'permission', permission })
const effect = (rules, principal, capability, rest) => decide(policyOf(rules, rest), principal, capability).effect

describe('who holds what', () => {
  it('gives a built-in its requests and a third party only the automatic permissions', () => {
    const requests = { permissions: ['shell'], hosts: ['a.example'], secrets: ['KEY'] }
    const builtin = { kind: 'builtin', name: 'bash', requests }
    expect(grantsOf(policyOf(), builtin)).toMatchObject({
      hosts: ['a.example'],
      secrets: [{ name: 'KEY', hosts: ['a.example'] }],
      defaultOnly: false,
    })
    expect(effect([], builtin, permission('shell'))).toBe('allow')
    expect(effect([], builtin, host('b.example'), { unlisted: 'ask' })).toBe('deny')
    expect(effect([{ deny: { permissions: ['shell'] } }], builtin, permission('shell'))).toBe('deny')
    expect(effect([], { ...plugin, requests }, permission('shell'))).toBe('deny')
    expect(effect([], plugin, permission('basic'))).toBe('allow')
    expect(grantsOf(policyOf(), { ...plugin, requests })).toMatchObject({ hosts: [], secrets: [], defaultOnly: true })
    expect(grantsOf(policyOf([grant({ methods: ['fs.stat'] })]), plugin).defaultOnly).toBe(false)
  })

  it('binds a grant to the digest, and lets a denial use the name', () => {
    const rule = { ...grant({ permissions: ['shell'] }), name: 'notes' }
    expect(effect([rule], { ...plugin, name: 'renamed' }, permission('shell'))).toBe('allow')
    expect(effect([rule], { ...plugin, digest: 'd2' }, permission('shell'))).toBe('deny')
    expect(effect([{ ...rule, digest: undefined }], plugin, permission('shell'))).toBe('deny')
    expect(effect([rule, { name: 'not*', deny: rule.allow }], plugin, permission('shell'))).toBe('deny')
  })

  it('grants one method without the rest of its permission', () => {
    const method = (method) => ({ kind: 'method', service: 'fs', method, permission: 'workspace:read' })
    const rules = [grant({ methods: ['fs.stat'] })]
    expect(effect(rules, plugin, method('stat'))).toBe('allow')
    expect(effect(rules, plugin, method('readText'))).toBe('deny')
    expect(effect([...rules, { deny: { permissions: ['workspace:read'] } }], plugin, method('stat'))).toBe('deny')
  })

  it.each([{ permissions: ['conversation:read'] }, { paths: ['/data'] }, { methods: ['fs.*'] }])(
    'needs network named beside %j',
    (read) => {
      const hosts = ['a.example']
      expect(effect([grant({ hosts })], plugin, host('a.example'))).toBe('allow')
      expect(effect([grant({ hosts }), grant(read)], plugin, host('a.example'))).toBe('deny')
      expect(grantsOf(policyOf([grant({ hosts }), grant(read)]), plugin).hosts).toEqual([])
      const named = [grant({ hosts, readWithNetwork: true }), grant(read)]
      expect(effect(named, plugin, host('a.example'))).toBe('allow')
      expect(effect([...named, { deny: { readWithNetwork: true } }], plugin, host('a.example'))).toBe('deny')
    },
  )

  it('keeps generated code within its session, and away from secrets', () => {
    const code = { kind: 'generated', name: 'x', digest: 'd1' }
    const own = { for: 'generated', allow: { hosts: ['a.example'], secrets: ['KEY'], permissions: ['prompt:add'] } }
    expect(effect([own], code, host('a.example'))).toBe('deny')
    expect(effect([own, { for: 'command', allow: { hosts: ['a.example'] } }], code, host('a.example'))).toBe('allow')
    expect(effect([own], code, permission('prompt:add'))).toBe('allow')
    expect(effect([own, { for: 'model', deny: own.allow }], code, permission('prompt:add'))).toBe('deny')
    const everyone = [{ for: principalKinds, allow: { secrets: ['KEY'] } }]
    const effects = [code, aCommand, theModel, plugin].map((who) =>
      effect(everyone, who, { kind: 'secret', name: 'KEY' }),
    )
    expect(effects).toEqual(['deny', 'deny', 'deny', 'allow'])
  })

  it('binds a secret to its hosts', () => {
    const policy = policyOf([grant({ hosts: ['*'], secrets: [{ name: 'KEY', hosts: ['a.example'] }] })])
    expect(maySendSecret(policy, plugin, 'KEY', 'A.example', 443)).toBe(true)
    expect(maySendSecret(policy, plugin, 'KEY', 'b.example', 443)).toBe(false)
    expect(maySendSecret(policy, { ...plugin, digest: 'd2' }, 'KEY', 'a.example', 443)).toBe(false)
  })
})

describe('matching', () => {
  it.each([
    ['a.example', 'A.Example.', 8080, true],
    ['a.example:443', 'a.example', 80, false],
    ['*.a.example', 'x.y.a.example', 443, true],
    ['*.a.example', 'a.example', 443, false],
    ['*.a.example', 'xa.example', 443, false],
    ['bücher.example', 'xn--bcher-kva.example', 443, true],
    ['group:npm', 'registry.npmjs.org', 443, true],
    ['*', 'a.example', 443, true],
    ['*', '10.0.0.1', 443, false],
    ['*', '0x7f.1', 443, false],
    ['*', 'localhost', 443, false],
    ['10.0.0.1', '::ffff:10.0.0.1', 443, true],
    ['[::1]:80', '0:0:0:0:0:0:0:1', 80, true],
    ['a.example', 'b.example@a.example', 443, false],
    ['*', '*.example', 443, false],
    ['*', 'a.example', 0, false],
  ])('%s against %s:%i is %s', (pattern, name, port, allowed) => {
    expect(effect([grant({ hosts: [pattern] })], plugin, host(name, port))).toBe(allowed ? 'allow' : 'deny')
  })

  it('matches paths by whole segments and refuses a tree that holds a denied path', () => {
    const rules = [grant({ paths: ['/data', { path: '/out', write: true }] }), { deny: { paths: ['/data/keys'] } }]
    const allowed = [path('/data/a'), path('/out//b/', true), path('/out')]
    const refused = [
      path('/data/a', true),
      path('/database'),
      path('/out/../etc'),
      path('/data/keys/a'),
      path('/data'),
      path('out'),
    ]
    for (const capability of allowed) expect(effect(rules, plugin, capability)).toBe('allow')
    for (const capability of refused) expect(effect(rules, plugin, capability)).toBe('deny')
    expect(grantsOf(policyOf(rules), plugin).paths).toEqual([{ path: '/out', write: true }])
  })

  it('keeps a denial on one line whatever the names hold', () => {
    const who = { ...plugin, name: 'a\n\u001b[2J\u202e\u009b' }
    const capability = { kind: 'service', name: 'b\r\nc' }
    expect(describeDenial(who, capability, decide(policyOf(), who, capability))).toMatch(
      /^plugin "a[ -~]+digest: "d1"[ -~]+$/,
    )
  })
})

describe('ceilings and limits', () => {
  it('bounds the lists that a ceiling has, and grants nothing by them', () => {
    const ceiling = ceilingOf([{ for: 'plugin', allow: { hosts: ['a.example'] } }])
    const rules = [grant({ hosts: ['*'], permissions: ['prompt:add'] })]
    expect(effect(rules, plugin, host('a.example'), ceiling)).toBe('allow')
    expect(effect(rules, plugin, host('b.example'), ceiling)).toBe('deny')
    expect(effect(rules, plugin, permission('prompt:add'), ceiling)).toBe('allow')
    expect(effect([], plugin, host('a.example'), ceiling)).toBe('deny')
  })

  it('raises a limit by digest only, and never past a ceiling', () => {
    const limits = { cellMemoryMb: 4000, handles: 5 }
    expect(limitsFor(policyOf([{ digest: 'd1', limits }]), plugin)).toMatchObject(limits)
    expect(limitsFor(policyOf([{ name: 'notes', limits }]), plugin)).toEqual({ ...defaultLimits, handles: 5 })
    expect(limitsFor(policyOf([], { limits, ...ceilingOf([], { cellMemoryMb: 1000 }) }), plugin).cellMemoryMb).toBe(
      1000,
    )
  })
})

describe('properties', () => {
  const check = (...parts) => fc.assert(fc.property(...parts), { seed: 7, numRuns: 1500 })
  const few = (item) => fc.array(item, { maxLength: 3 })
  const names = fc.constantFrom('a', 'b', 'ab')
  const patterns = few(fc.constantFrom('a', 'b', 'a*', '*'))
  const permissions = fc.constantFrom('basic', 'shell', 'workspace:read', 'prompt:add')
  const paths = fc.record({ path: fc.constantFrom('/', '/a', '/a/b', '/ab'), write: fc.boolean() })
  const access = fc.record(
    {
      permissions: few(permissions),
      tools: patterns,
      secrets: patterns,
      services: patterns,
      paths: few(paths),
      hosts: few(fc.constantFrom('*', 'a.example', '*.example:443', '10.0.0.1')),
      readWithNetwork: fc.boolean(),
    },
    { requiredKeys: [] },
  )
  const kinds = fc.constantFrom(...principalKinds)
  const rules = fc.array(
    fc.record(
      { for: kinds, name: names, digest: names, allow: access, ask: access, deny: access },
      { requiredKeys: [] },
    ),
    { maxLength: 4 },
  )
  const principals = fc.record({ kind: kinds, name: names, digest: names, requests: access })
  const capabilities = fc.oneof(
    permissions.map(permission),
    paths.map((entry) => ({ kind: 'path', ...entry })),
    fc.record({ kind: fc.constantFrom('tool', 'secret', 'service'), name: names }),
    fc.tuple(fc.constantFrom('a.example', 'b.example', '10.0.0.1'), fc.constantFrom(80, 443)).map((at) => host(...at)),
  )
  const rank = (...args) => ['deny', 'ask', 'allow'].indexOf(effect(...args))

  it('ignores the order of rules', () => {
    check(
      rules,
      principals,
      capabilities,
      (list, who, what) => rank(list, who, what) === rank(list.toReversed(), who, what),
    )
  })

  it('never gains by a ceiling, unless the ceiling removes a read grant', () => {
    check(rules, rules, principals, capabilities, (list, ceiling, who, what) => {
      fc.pre(what.kind !== 'host' || !ceiling.some((rule) => rule.deny?.permissions || rule.allow?.permissions))
      return rank(list, who, what, ceilingOf(ceiling)) <= rank(list, who, what)
    })
  })

  it('lets a denial beat every grant and approval', () => {
    const everything = {
      permissions: ['basic', 'shell', 'workspace:read', 'prompt:add'],
      tools: ['*'],
      secrets: ['*'],
      services: ['*'],
      paths: ['/'],
      hosts: ['*'],
    }
    check(rules, principals, capabilities, (list, who, what) => {
      const approved = list.map((rule) => ({ ...rule, approved: true }))
      return effect([...approved, { deny: everything }], who, what, { unlisted: 'ask' }) === 'deny'
    })
  })

  it('offers a remedy whose YAML allows the request', () => {
    check(rules, names, capabilities, (list, name, what) => {
      const who = { ...plugin, name, digest: name }
      const [, yaml] = decide(policyOf(list), who, what).remedy.split('policy.yml: ')
      fc.pre(yaml !== undefined)
      return effect([...list, parse(yaml)], who, what) === 'allow'
    })
  })

  it('matches globs as a regular expression would', () => {
    const over = (...letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 7 })
    check(
      over('a', 'b', '*'),
      over('a', 'b'),
      (glob, text) => globMatches(glob, text) === new RegExp(`^${glob.replaceAll('*', '.*')}$`).test(text),
    )
  })

  it('gives each host one spelling', () => {
    check(fc.oneof(fc.domain(), fc.ipV4Extended(), fc.ipV6(), fc.string()), (text) => {
      const once = canonicalHost(text)
      return once === undefined || canonicalHost(once) === once
    })
  })
})
