import { execFile } from 'node:child_process'
import { mkdirSync, readFileSync, rmdirSync, statSync } from 'node:fs'
import { promisify } from 'node:util'
import { expect, it } from 'vitest'
import { plugin, scratch } from '../policy/fixtures/scratch.ts'
import { Redactor } from '../secrets/index.ts'
import { AuditLog, auditLimits, readAudit, verifyAudit } from './index.ts'

const sample = readFileSync(new URL('fixtures/audit-v1.jsonl', import.meta.url), 'utf8')
const sampleHead = '810dfa5eb3b5aa1ce40aa095971d718b5b0c116859d78ca7aed18fe064b57ecd'
const lines = sample.split(/(?<=\n)/)
const records = async (home) => (await Array.fromAsync(readAudit(home))).map(({ record }) => record)
const homeWith = (text) => {
  const { home, write } = scratch()
  write('home/audit.jsonl', text)
  return home
}
const append = (home) => {
  const log = new AuditLog(home)
  log.record({ type: 'sandbox', principal: plugin })
  return log.flush()
}

it.each([sample, sample.trimEnd(), `\uFEFF${sample.replaceAll('\n', '\r\n')}`])(
  'opens and extends a log of format version 1 (%#)',
  async (text) => {
    const home = homeWith(text)
    expect(await verifyAudit(home)).toEqual({ ok: true, records: 3, head: sampleHead })
    const head = await append(home)
    expect(await verifyAudit(home, sampleHead)).toEqual({ ok: true, records: 4, head })
  },
)

it.each([
  [sample.replace('API_KEY', 'API_KEX'), 'line 2 was edited'],
  [lines[0] + lines[2], 'before line 2 was removed'],
  [lines[1] + lines[2], 'before line 1 was removed'],
  [lines[0] + lines[2] + lines[1], 'before line 2 was removed'],
  [`${sample}junk\n`, 'line 4 is not a whole record'],
  [lines[0] + lines[1], 'cut or rewritten'],
  ['', 'cut or rewritten'],
])('finds tampering (%#), also after later writes', async (text, problem) => {
  const home = homeWith(text)
  await append(home)
  expect(await verifyAudit(home, sampleHead)).toMatchObject({ ok: false, problem: expect.stringContaining(problem) })
})

it('records a torn last line and goes on', async () => {
  const home = homeWith(sample.slice(0, -30))
  await append(home)
  expect((await verifyAudit(home)).ok).toBe(true)
  expect((await records(home))[2]).toMatchObject({ type: 'crash', detail: { fragment: lines[2].slice(0, -30) } })
})

it('keeps one private chain across processes', async () => {
  const { home } = scratch()
  const script = `const { AuditLog } = await import('${new URL('index.ts', import.meta.url)}')
    const log = new AuditLog(process.argv[1]), principal = { kind: 'command', name: 'command' }
    for (let n = 0; n < 30; n++) { log.record({ type: 'egress', principal, n }); await log.flush() }
    log.record({ type: 'egress', principal, unflushed: true })`
  await Promise.all([1, 2, 3].map(() => promisify(execFile)(process.execPath, ['-e', script, home])))
  expect(await verifyAudit(home)).toMatchObject({ ok: true, records: 93 })
  expect(statSync(new AuditLog(home).file).mode & 0o777).toBe(0o600)
})

it('counts a flood without letting it hide another principal', async () => {
  const { home } = scratch()
  const log = new AuditLog(home)
  for (let n = 0; n < 20_000; n++) log.record({ type: 'denial', principal: plugin, n })
  log.record({ type: 'denial', principal: { ...plugin, name: 'other' }, seen: true })
  await log.flush()
  const all = await records(home)
  expect(all).toHaveLength(auditLimits.recordsPerWindow + 2)
  expect(all.reduce((sum, { count = 1 }) => sum + count, 0)).toBe(20_001)
  expect(all.at(-1).detail).toEqual({ seen: true })
})

it('keeps details bounded, redacted and apart from the fields of the chain', async () => {
  const { home } = scratch()
  const log = new AuditLog(home, new Redactor([['KEY', 'sk-0123456789']]))
  log.record({
    type: 'crash',
    principal: plugin,
    seq: 9,
    hash: 'x\n{}',
    url: new URL('https://a.example/sk-0123456789'),
  })
  log.record({ type: 'crash', principal: plugin, stack: 'x'.repeat(1e6) })
  log.record({ type: 'crash', principal: plugin, big: 1n })
  await log.flush()
  expect(await verifyAudit(home)).toMatchObject({ ok: true, records: 3 })
  expect((await records(home))[0].detail).toEqual({ seq: 9, hash: 'x\n{}', url: 'https://a.example/[redacted:KEY]' })
  expect(statSync(log.file).size).toBeLessThan(6000)
})

it('reports a failed write and keeps the records for the next one', async () => {
  const { home } = scratch()
  const log = new AuditLog(home)
  mkdirSync(log.file, { recursive: true })
  log.record({ type: 'grant', principal: plugin })
  await expect(log.flush()).rejects.toThrow('cannot be written')
  rmdirSync(log.file)
  await log.flush()
  expect(await records(home)).toMatchObject([{ type: 'grant' }])
})
