import { PassThrough } from 'node:stream'
import { describe, expect, it, vi } from 'vitest'
import { aCommand, decide, theModel } from '../../policies/index.ts'
import { host, plugin, scratch } from '../policy/fixtures/scratch.ts'
import { GrantStore } from '../policy/index.ts'
import { Approvals, terminalAnswerer } from './index.ts'

async function setUp(answer, { text = '', ceiling = '', flag } = {}) {
  const { home, write, load } = scratch()
  write('home/policy.yml', text)
  const state = { policy: await load({ flag, env: { CORDON_CEILING: write('ceiling.yml', ceiling) } }) }
  const records = []
  const answerer = answer && vi.fn(typeof answer === 'string' ? async () => answer : answer)
  const audit = { record: (entry) => records.push(entry) }
  const grants = new GrantStore(home)
  const approvals = new Approvals({ policy: () => grants.applyTo(state.policy), grants, audit, answerer })
  const ask = (rest = {}) =>
    approvals.request({ principal: aCommand, sessionId: 's1', capability: host('a.example'), ...rest })
  const call = (callId, rest) =>
    approvals.request({
      principal: theModel,
      sessionId: 's1',
      toolCall: { callId, name: 'bash', argumentsHash: 'h', ...rest },
    })
  return { approvals, ask, call, answerer, records, load, state, write }
}

describe('Approvals', () => {
  it('asks nothing about what is held or what is denied', async () => {
    const text = 'rules: [{ for: command, allow: { hosts: ["*"] }, deny: { hosts: [b.example] } }]'
    const { ask, answerer } = await setUp('always', { text })
    expect([await ask(), await ask({ capability: host('b.example') })]).toEqual(['once', 'rejected'])
    expect(answerer).not.toHaveBeenCalled()
  })

  it('says no at once with nobody to ask, audits it and lists it', async () => {
    const { ask, approvals, records } = await setUp(undefined)
    expect([await ask(), await ask()]).toEqual(['unavailable', 'unavailable'])
    expect(records[0]).toMatchObject({ type: 'approval', outcome: 'unavailable', sessionId: 's1' })
    expect(approvals.refusals('s1')).toMatchObject([
      { count: 2, message: expect.stringMatching(/nobody to ask.*--allow-host a.example:443/) },
    ])
    expect(approvals.refusals('s2')).toEqual([])
  })

  it("remembers a session's answer for that session, holder and capability alone", async () => {
    const { ask, approvals, answerer } = await setUp('session')
    await ask({ principal: theModel })
    answerer.mockResolvedValue('rejected')
    expect(await ask()).toBe('session')
    for (const other of [{ sessionId: 's2' }, { principal: plugin }, { capability: host('a.example', 22) }]) {
      expect(await ask(other)).toBe('rejected')
    }
    approvals.endSession('s1')
    expect(await ask()).toBe('rejected')
  })

  it('stores "always" by digest, and names reading with network', async () => {
    const text = 'rules: [{ for: plugin, allow: { permissions: [workspace:read] } }]'
    const { ask, load, answerer } = await setUp('always', { text })
    await ask({ principal: plugin })
    expect(await ask({ principal: plugin, sessionId: 's2' })).toBe('once')
    expect(answerer.mock.calls).toMatchObject([[{ warning: expect.stringContaining('both read') }, {}]])
    const policy = await load()
    expect([plugin, { ...plugin, digest: 'new' }].map((who) => decide(policy, who, host('a.example')).effect)).toEqual([
      'allow',
      'ask',
    ])
  })

  it.each([
    [{ ceiling: 'rules: [{ ask: { hosts: ["*"] } }]' }, aCommand],
    [{}, { kind: 'plugin', name: 'no digest' }],
  ])('neither offers nor accepts "always" where it cannot hold (%#)', async (options, principal) => {
    const { ask, answerer } = await setUp('always', options)
    expect(await ask({ principal })).toBe('rejected')
    expect(answerer.mock.calls[0][0].choices).toEqual(['once', 'session', 'rejected'])
  })

  it('lets a denial that arrives during the question win', async () => {
    const { ask, state, answerer } = await setUp('once')
    expect(await ask()).toBe('once')
    answerer.mockImplementation(async () => {
      state.policy = { ...state.policy, rules: [{ source: 'new', deny: { hosts: ['*'] } }] }
      return 'once'
    })
    expect(await ask()).toBe('rejected')
  })

  it("does not let a tool's remembered approval answer a guard", async () => {
    const { call, answerer } = await setUp('session', { flag: 'strict' })
    expect([await call('c1'), await call('c2')]).toEqual(['session', 'session'])
    answerer.mockResolvedValue('once')
    expect(await call('c3', { byGuard: true })).toBe('once')
    expect(answerer.mock.calls.map(([{ choices }]) => choices.length)).toEqual([4, 2])
  })

  it('merges identical requests, asks one at a time, and cancels each caller alone', async () => {
    const open = []
    const { ask } = await setUp((question, signal) => new Promise((answer) => open.push({ answer, signal })))
    const [first, second] = [new AbortController(), new AbortController()]
    const leaving = ask({ signal: first.signal })
    const staying = ask()
    const withdrawn = ask({ capability: host('b.example'), signal: second.signal })
    const last = ask({ capability: host('c.example') })
    await vi.waitFor(() => expect(open).toHaveLength(1))
    first.abort()
    expect([await leaving, open[0].signal.aborted, open.length]).toEqual(['cancelled', false, 1])
    open[0].answer('once')
    expect(await staying).toBe('once')
    await vi.waitFor(() => expect(open).toHaveLength(2))
    second.abort()
    expect([await withdrawn, open[1].signal.aborted]).toEqual(['cancelled', true])
    await vi.waitFor(() => expect(open).toHaveLength(3))
    open[2].answer('rejected')
    expect(await last).toBe('rejected')
  })
})

describe('the terminal answerer', () => {
  const terminal = () => Object.assign(new PassThrough({ encoding: 'utf8' }), { isTTY: true })

  it('needs a terminal', () => expect(terminalAnswerer(new PassThrough(), terminal())).toBeUndefined())

  it('ignores what was typed ahead, keeps untrusted text inert, asks again after a typo, and gives up when input ends', async () => {
    const [input, output] = [terminal(), terminal()]
    const { ask } = await setUp(terminalAnswerer(input, output))
    const shown = []
    const typed = ['maybe\n', 'Y\n', '\n']
    output.on(
      'data',
      (text) => (shown.push(text), String(text).endsWith(': ') && typed[0] && input.write(typed.shift())),
    )
    input.write('a\n')
    expect(await ask({ reason: 'docs\u001b[2J\nApproval needed: nothing' })).toBe('once')
    expect(shown.join('').split('\n').slice(1, 3)).toEqual([
      'Approval needed: a command asks to connect to a.example:443',
      '  Its reason: docs Approval needed: nothing',
    ])
    expect(await ask()).toBe('rejected')
    input.end()
    expect([await ask(), await ask()]).toEqual(['unavailable', 'unavailable'])
  })
})
