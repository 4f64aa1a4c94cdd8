// The session log: resuming a long one against just parsing its file, a durable append, and listing many. And a
// plugin's storage: a write to a small domain and to a large one.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { Redactor } from '../host/secrets/index.ts'
import { toLine } from '../host/services/sessions/format.ts'
import { logFile, Sessions, type LiveSession } from '../host/services/sessions/index.ts'
import { listSessions, sessionDirectory } from '../host/services/sessions/store.ts'
import { Storage } from '../host/services/storage/index.ts'
import { Context } from '../kernel/index.ts'
import type { ContentBlock, Message } from '../sdk/index.ts'

const rounds = 7
const eventCount = 100_000
const sessionCount = 5000
const resumeTarget = 3
const options = { cwd: '/project', agentPreset: 'standard', sandbox: 'bwrap' }

function message(kind: 'user' | 'model' | 'tool', block: ContentBlock): Message {
  return { id: crypto.randomUUID(), role: kind === 'model' ? 'assistant' : 'user', content: [block], source: { kind } }
}

/** Ten events a step, so that far more of them are messages than in a real log, which is mostly chunks. */
function fill(session: LiveSession): void {
  session.append('turn/start', { turn: 1 })
  session.append('user/message', message('user', { type: 'text', text: 'Keep going.' }))
  for (let step = 1; session.events.length < eventCount; step++) {
    const at = { turn: 1, step }
    const call = { name: 'bash', arguments: '{"command":"npm test"}' }
    const id = `call_${step}`
    const content = [{ type: 'text' as const, text: 'One line of output.\n'.repeat(20) }]
    session.append('step/start', at)
    for (let chunk = 0; chunk < 5; chunk++) {
      session.append('assistant/chunk', { ...at, chunk: { type: 'text-delta', index: 0, text: ' word' } })
    }
    session.append('assistant/message', { ...at, message: message('model', { type: 'tool-call', id, ...call }) })
    session.append('tool/call', { ...at, callId: id, ...call })
    session.append('tool/result', { ...at, message: message('tool', { type: 'tool-result', toolCallId: id, content }) })
    session.append('step/end', at)
  }
  session.closeOpenTurn({ kind: 'completed' })
}

/** The median time of each job, run in turns. A job returns how much it handled, which must be at least `expected`. */
async function medians(expected: number, ...jobs: (() => number | Promise<number>)[]): Promise<number[]> {
  const samples = jobs.map((): number[] => [])
  for (let round = 0; round < rounds; round++) {
    for (const [index, job] of jobs.entries()) {
      const start = performance.now()
      const handled = await job()
      samples[index]!.push(performance.now() - start)
      if (handled < expected) throw new Error(`a job handled ${handled} of ${expected}`)
    }
  }
  return samples.map((times) => times.sort((a, b) => a - b)[rounds >> 1]!)
}

function report(what: string, ms: number, remark: string = ''): void {
  console.log(`| ${what} | ${ms.toFixed(ms < 10 ? 2 : 0)} | ${remark} |`)
}

async function resuming(home: string): Promise<void> {
  const ctx = new Context()
  await ctx.plugin(Sessions, { home, redactor: new Redactor() })
  const sessions = ctx.get('sessions') as unknown as Sessions
  const long = await sessions.create(options)
  fill(long)
  await long.close()
  const file = logFile(home, long.id)

  const parse = (): number => {
    const lines = readFileSync(file, 'utf8').trimEnd().split('\n')
    return lines.map((line): unknown => JSON.parse(line)).length
  }
  const resume = async (): Promise<number> => {
    const session = await sessions.resume(long.id)
    await session.close()
    return session.deriveMessages().length * 5
  }
  const [parsed, resumed] = (await medians(eventCount, parse, resume)) as [number, number]
  const met = resumed / parsed <= resumeTarget
  report('Parse a file of 100,000 events', parsed, `${(statSync(file).size / 2 ** 20).toFixed(0)} MiB`)
  report('Resume it', resumed, `${(resumed / parsed).toFixed(2)}×, target ${resumeTarget}×${met ? '' : ', missed'}`)
  if (!met) process.exitCode = 1

  const session = await sessions.resume(long.id)
  const [flushed] = await medians(100, async () => {
    let count = 0
    for (; count < 100; count++) {
      session.append('bench/tick', count)
      await session.flush()
    }
    return count
  })
  await session.close()
  report('Append one event to it and flush', flushed! / 100)
}

async function listing(home: string, bodyBytes: number, label: string): Promise<void> {
  for (let count = 0; count < sessionCount; count++) {
    const id = crypto.randomUUID()
    mkdirSync(sessionDirectory(home, id), { recursive: true })
    writeFileSync(logFile(home, id), toLine({ version: 1, id, createdAt: Date.now(), ...options }))
    // A sparse body takes no room on the disk, but would take time to read.
    truncateSync(logFile(home, id), bodyBytes)
  }
  const [listed] = await medians(sessionCount, () => listSessions(home, console.error).length)
  report(`List 5,000 sessions of ${label}`, listed!)
}

async function storing(home: string, records: number): Promise<void> {
  const unit = { name: 'notes', version: 1 }
  const rows = Object.fromEntries(Array.from({ length: records }, (_, n) => [`row-${n}`, { n, text: 'x'.repeat(100) }]))
  const file = join(home, 'storage', 'builtin', 'cordon', 'notes.json')
  mkdirSync(dirname(file), { recursive: true })
  writeFileSync(file, JSON.stringify({ unit, tables: { rows } }))
  const ctx = new Context()
  const fiber = await ctx.plugin(Storage, { home })
  const storage = ctx.get('storage') as unknown as Storage
  const found = Object.keys((await storage.readUnit(unit))!.tables.rows ?? {}).length
  if (found !== records) throw new Error(`the domain has ${found} of ${records} records`)
  const [written] = await medians(100, async () => {
    let count = 0
    for (let n = 0; n < 100; n++) {
      const { status } = await storage.writeRecord(unit, { table: 'rows', key: `new-${n}`, value: { n } })
      if (status === 'written') count++
    }
    return count
  })
  await fiber.dispose()
  report(`Write one record to a domain of ${(statSync(file).size / 1e6).toFixed(2)} MB`, written! / 100)
}

export async function run(): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), 'cordon-bench-'))
  try {
    console.log('| Workload | ms | |\n|---|---|---|')
    await resuming(join(folder, 'long'))
    await listing(join(folder, 'small'), 16 * 1024, '16 KiB')
    await listing(join(folder, 'large'), 16 * 2 ** 20, '16 MiB')
    for (const records of [50, 5400, 54_000]) await storing(join(folder, `storage-${records}`), records)
  } finally {
    rmSync(folder, { recursive: true, force: true })
  }
}

if (import.meta.main) await run()
