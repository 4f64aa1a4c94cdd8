// What is measured for every contender. Each measure gives one or more rows of the table.
import type { Contender } from './contenders.ts'
import { median, type Job, type Run } from './drive.ts'

export interface Measure {
  rounds: number
  job(contender: Contender): Job
  rows: Record<string, (run: Run) => number>
  /** A container's processes are not the command's descendants. */
  skipsDocker?: boolean
}

/** Each command differs, so that no peer takes the run for a model that repeats itself. */
const bashSteps = (contender: Contender, count: number): Job['steps'] => ({
  count,
  call: (step) => contender.bash(`echo $((${step} + 1000000))`),
  expected: (step) => String(step + 1_000_000),
})

const readCount = 40
const textOfFile = (index: number): string => `This is a line of file ${index}.\n`

export const measures: Record<string, Measure> = {
  start: { rounds: 9, job: () => ({}), rows: { 'Start to first request, ms': (run) => run.startMs } },
  bash: {
    rounds: 3,
    job: (contender) => ({ steps: bashSteps(contender, 40) }),
    rows: { 'Gap per `bash` step, ms': (run) => median(run.gapsMs), 'The first such gap, ms': (run) => run.gapsMs[0]! },
  },
  read: {
    rounds: 3,
    job: (contender) => ({
      files: Object.fromEntries(Array.from({ length: readCount }, (_, i) => [`${i}.txt`, textOfFile(i).repeat(20)])),
      steps: {
        count: readCount,
        call: (step) => contender.read(`${step}.txt`),
        expected: (step) => textOfFile(step).trim(),
      },
    }),
    rows: { 'Gap per `read` step, ms': (run) => median(run.gapsMs) },
  },
  long: {
    rounds: 1,
    job: (contender) => ({ steps: bashSteps(contender, 1000) }),
    rows: {
      'Gap in steps 1 to 100 of 1,000, ms': (run) => median(run.gapsMs.slice(0, 100)),
      'Gap in steps 901 to 1,000, ms': (run) => median(run.gapsMs.slice(-100)),
    },
  },
  chunks: {
    rounds: 3,
    job: () => ({ answer: Array.from({ length: 100_000 }, (_, index) => `w${index % 997} `) }),
    rows: { '100,000 chunks, request to exit, ms': (run) => run.lastRequestToExitMs },
  },
  memory: {
    rounds: 1,
    skipsDocker: true,
    job: (contender) => ({ steps: bashSteps(contender, 200), measuresMemory: true }),
    rows: { 'Peak PSS over 200 steps, MiB': (run) => run.peakPssMib },
  },
}
