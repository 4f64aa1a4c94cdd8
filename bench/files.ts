// glob and grep on 100,000 files through the built command, against ripgrep alone, and what that many cost a run.
import { execFile, execFileSync } from 'node:child_process'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { rgPath } from '@vscode/ripgrep'
import { startModel, toolResults } from '../tests/support/model-server.ts'
import { median } from './support/table.ts'

const rounds = 5
const [folderCount, filesPerFolder] = [5_000, 20]
const searches = [
  { name: 'glob', args: { pattern: '**/needle.ts' }, alone: ['--files'] },
  { name: 'glob', args: { pattern: '**/*.ts' }, alone: ['--files'] },
  { name: 'grep', args: { pattern: 'needle' }, alone: ['needle', '.'] },
]

const scratch = mkdtempSync(join(tmpdir(), 'cordon-bench-'))
const [large, empty] = [join(scratch, 'large'), join(scratch, 'empty')]

function fill(): void {
  mkdirSync(empty)
  for (let index = 0; index < folderCount; index++) {
    const folder = join(large, `package-${index % 100}`, `module-${index}`)
    mkdirSync(folder, { recursive: true })
    for (let file = 0; file < filesPerFolder; file++)
      writeFileSync(join(folder, `${file}.ts`), 'export {}\n'.repeat(50))
  }
  writeFileSync(join(large, 'package-50', 'needle.ts'), 'needle\n')
}

/** The first call only waits for the sandbox. Gives each later call's time, and the whole run's. */
async function run(cwd: string, calls: typeof searches): Promise<{ callMs: number[]; totalMs: number }> {
  const steps = [{ name: 'bash', args: { command: 'true' } }, ...calls]
  const model = await startModel([...steps.map((call) => ({ calls: [call] })), { text: 'done' }])
  const env = { PATH: process.env.PATH, CORDON_HOME: join(scratch, 'home'), OPENAI_BASE_URL: model.url }
  const args = [
    join(import.meta.dirname, '../bin/cordon.js'),
    'run',
    '--sandbox',
    'bwrap',
    '--model',
    'scripted',
    'search',
  ]
  const start = performance.now()
  await promisify(execFile)(process.execPath, args, { cwd, env }).finally(() => model.close())
  const totalMs = performance.now() - start
  const { requests } = model
  const missed = toolResults(requests.at(-1)!)
    .slice(1)
    .find((result) => !result.startsWith('package-'))
  if (missed) throw new Error(`A search failed: ${missed}`)
  return { totalMs, callMs: calls.map((_, index) => requests[index + 2]!.arrivedAt - requests[index + 1]!.endedAt!) }
}

function timeRipgrep(args: string[]): number {
  const start = performance.now()
  execFileSync(rgPath, args, { cwd: large, maxBuffer: 2 ** 26 })
  return performance.now() - start
}

try {
  fill()
  const samples = new Map<string, number[]>()
  const record = (label: string, ms: number): void => void samples.set(label, [...(samples.get(label) ?? []), ms])
  for (let round = 0; round < rounds; round++) {
    const { callMs } = await run(large, searches)
    for (const [index, { name, args, alone }] of searches.entries()) {
      record(`${name} ${args.pattern}`, callMs[index]!)
      record(`ripgrep alone: rg ${alone.join(' ')}`, timeRipgrep(alone))
    }
    record('A run of one command, among 100,000 files', (await run(large, [])).totalMs)
    record('The same in an empty folder', (await run(empty, [])).totalMs)
  }
  console.log('| | ms |\n| --- | --: |')
  for (const [label, times] of samples) console.log(`| ${label} | ${median(times).toFixed(0)} |`)
} finally {
  rmSync(scratch, { recursive: true, force: true })
}
