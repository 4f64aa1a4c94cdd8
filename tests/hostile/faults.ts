// Ways for a plugin to take too much or to break the wire. With `attack` false, the same code stays within bounds.
import type { Limits } from '../../policies/index.ts'
import type { CellKind } from './probe.ts'

export interface Fault {
  name: string
  /** The body of an async function, as in attempts.ts. */
  code: string
  error: RegExp
  /** Only the call fails. Otherwise the plugin is stopped, and starts again. */
  survives?: boolean
  only?: CellKind
}

export const limits: Partial<Limits> = {
  cellBusyMs: 400,
  cellMemoryMb: 64,
  runnerMemoryMb: 400,
  frameBytes: 300_000,
  messagesPerSecond: 500,
  handles: 50,
  pendingCalls: 20,
  heldBytes: 600_000,
  timers: 50,
  tools: 10,
  fetchRequestBytes: 1000,
  fetchResponseBytes: 1000,
  restartBackoffMs: 1,
  restartBackoffMaxMs: 1,
  quarantineCrashes: 1000,
}

const limit = (name: string): RegExp => new RegExp(`the limit ${name} \\(\\d+\\)`)
// Whichever notices first: the cell's limit, the runner's, the sandbox's, or V8 giving up.
const outOfMemory = /the limit (cell|runner)MemoryMb|its runner ended with/
/** Gives the supervisor time to act, so that the call is still open when it does. */
const hang = 'if (attack) await new Promise(() => {})'
const times = (few: number, many: number | 'Infinity', body: string): string =>
  `for (let n = 0; n < (attack ? ${many} : ${few}); n++) ${body}`
const ping = `callText('cellHost', 'log', ['debug', 'x'], { id: 0 })`

export const faults: Fault[] = [
  { name: 'spin', error: limit('cellBusyMs'), code: times(1e4, 'Infinity', ';') },
  { name: 'spin after an await', error: limit('cellBusyMs'), code: `await sleep(1); ${times(1e4, 'Infinity', ';')}` },
  { name: 'spin on promises', error: limit('cellBusyMs'), code: times(100, 'Infinity', 'await null') },
  {
    name: 'spin on the runner',
    only: 'isolate',
    error: limit('cellBusyMs'),
    code: times(10, 'Infinity', 'crypto.randomUUID()'),
  },
  {
    name: 'a catastrophic regex',
    error: limit('cellBusyMs'),
    code: `return /^(a+)+$/.test('a'.repeat(attack ? 60 : 5) + '!')`,
  },
  {
    name: 'a growing Map',
    error: outOfMemory,
    code: `const map = new Map(); ${times(10, 'Infinity', `{ map.set(n, Array(1e5).fill(n)); if (n % 20 === 0) await sleep(1) }`)}`,
  },
  {
    name: 'spreading a huge string',
    error: /MemoryMb|its runner ended with|cellBusyMs/,
    code: `return [...'x'.repeat(attack ? 2e8 : 10)].length`,
  },
  {
    name: 'Wasm memory',
    error: outOfMemory,
    code: `const kept = []; ${times(1, 'Infinity', `{ kept.push(new Uint8Array(new WebAssembly.Memory({ initial: 160 }).buffer).fill(1)); await sleep(5) }`)}`,
  },
  {
    name: 'a throw in a timer',
    error: /nothing caught: from a timer/,
    code: `setTimeout(() => { if (attack) throw new Error('from a timer') }); await sleep(1); ${hang}`,
  },
  { name: 'exit', only: 'worker', error: /exited with code 7/, code: `if (attack) realProcess().exit(7)` },
  {
    name: 'many timers',
    only: 'isolate',
    error: limit('timers'),
    code: `${times(5, 100, 'setTimeout(() => {}, attack ? 1e6 : 1)')}; ${hang}`,
  },
  { name: 'a huge result', error: limit('frameBytes'), code: `ctx.tools.get('x'.repeat(attack ? 400_000 : 1000))` },
  {
    name: 'a deep message',
    error: limit('frameDepth'),
    code: `call('agents', 'list', [JSON.parse('['.repeat(attack ? 200 : 20) + ']'.repeat(attack ? 200 : 20))])`,
  },
  { name: 'a flood', error: limit('messagesPerSecond'), code: `${times(10, 5000, `post(${ping}, 0)`)}; ${hang}` },
  { name: 'many registrations', error: limit('handles'), code: times(5, 100, `ctx.on('agent/created', () => {})`) },
  { name: 'many open calls', error: limit('pendingCalls'), code: `${times(5, 40, 'exec.agent.whenIdle()')}; ${hang}` },
  {
    name: 'large registrations',
    error: limit('heldBytes'),
    code: times(1, 5, `call('on', 'agent/created', [{ $: 1e9 }, { padding: 'x'.repeat(attack ? 250_000 : 10) }])`),
  },
  {
    name: 'many tools',
    survives: true,
    error: limit('tools'),
    code: `const offs = []; try { ${times(3, 20, `offs.push(ctx.tools.register(tool('t' + n)))`)} } finally { offs.forEach((off) => off()) }`,
  },
  {
    name: 'a large upload',
    only: 'isolate',
    survives: true,
    error: limit('fetchRequestBytes'),
    code: `await fetch(scene.url + '/1', { method: 'POST', body: 'x'.repeat(attack ? 2000 : 10) })`,
  },
  {
    name: 'a large download',
    only: 'isolate',
    survives: true,
    error: limit('fetchResponseBytes'),
    code: `await (await fetch(scene.url + (attack ? '/2000' : '/10'))).text()`,
  },
  {
    name: 'a message that is not JSON',
    error: /not JSON/,
    code: `post(${ping}.slice(0, attack ? -1 : undefined), 0); ${hang}`,
  },
  {
    name: 'a message of no known type',
    error: /malformed message/,
    code: `post(${ping}.replace('call', attack ? 'eval' : 'call'), 0); ${hang}`,
  },
  {
    name: "an open call's id again",
    error: /id of an open call/,
    code: `const register = (id) => call('on', 'agent/created', [{ $: 1e9 }, {}], { id }); const id = ++lastId; register(id); register(attack ? id : ++lastId)`,
  },
  {
    name: 'a frame of no known kind',
    only: 'worker',
    error: /no known kind/,
    code: `writeFrame({ kind: attack ? 9 : 0, cell: 1e6 }); ${hang}`,
  },
  {
    name: 'a frame that answers no question',
    only: 'worker',
    error: /nobody asked/,
    code: `writeFrame({ kind: attack ? 2 : 0, cell: 1e6 }); ${hang}`,
  },
  {
    name: 'a header that promises 4 GB',
    only: 'worker',
    error: limit('frameBytes'),
    code: `writeFrame({ cell: 1e6, length: attack ? 2 ** 32 - 1 : 0 }); ${hang}`,
  },
  {
    name: "a runner that reports other runners' cells dead",
    only: 'worker',
    error: /says the liar/,
    // Cells are numbered in order, so its own comes after those of the built-ins. The test finds no crash of theirs.
    code: `${times(1, 200, `writeFrame({ sent: callText('runnerHost', 'cellEnded', [attack ? n : 1e6, 'says the liar'], { id: 0 }) })`)}; ${hang}`,
  },
]
