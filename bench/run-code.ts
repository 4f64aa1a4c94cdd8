// What a step costs in the `code` preset, beside a `read` step in the standard one. The model answers at once, so
// there is no time to start the next isolate ahead of its use.
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { program } from '../tests/support/generated.ts'
import { cordon, type Contender } from './agents/contenders.ts'
import { drive, type Job } from './agents/drive.ts'
import { measures } from './agents/measures.ts'
import { median } from './support/table.ts'

const rounds = 7
const standard = cordon('bwrap')
const code = cordon('bwrap', ['--preset', 'code'])
const reading = measures.read!.job(standard)
const steps = reading.steps!
const readInside = (step: number): string => `return tools.read(${JSON.stringify(steps.call(step).args)})`

const cases: [label: string, Contender, Job][] = [
  ['`read`', standard, reading],
  [
    '`run_code` that returns a sum',
    code,
    {
      steps: {
        ...steps,
        call: (step) => program(`const n: number = ${step}; return n + 1e6`),
        expected: (step) => `${step + 1e6}`,
      },
    },
  ],
  [
    '`run_code` that calls `read`',
    code,
    { ...reading, steps: { ...steps, call: (step) => program(readInside(step)) } },
  ],
]

const scratch = mkdtempSync(join(tmpdir(), 'cordon-bench-'))
try {
  const gaps = cases.map((): number[] => [])
  for (let round = 0; round < rounds; round++) {
    for (const [index, [, contender, job]] of cases.entries()) {
      gaps[index]!.push(median((await drive(contender, scratch, job)).gapsMs))
    }
  }
  console.log('| Step | Gap, ms | Against `read` |\n| --- | --: | --: |')
  for (const [index, [label]] of cases.entries()) {
    const ratios = gaps[index]!.map((gap, round) => gap / gaps[0]![round]!)
    console.log(`| ${label} | ${median(gaps[index]!).toFixed(1)} | ${median(ratios).toFixed(2)}× |`)
  }
} finally {
  rmSync(scratch, { recursive: true, force: true })
}
