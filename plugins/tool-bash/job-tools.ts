import { beforeCut } from '../../sdk/cut-text.ts'
import { defineTool, shellLimits, type ToolDefinition } from '../../sdk/index.ts'
import { lines, record, requiredString } from '../shared/tool-output.ts'
import type { Job, Jobs } from './jobs.ts'

const defaultWaitMs = 30_000
const jobId = { ...requiredString, description: 'The id that bash returned.' } as const
const summary = record({
  id: requiredString,
  label: requiredString,
  status: requiredString,
  detail: { type: 'string' },
})

interface Summary {
  id: string
  label: string
  status: string
  detail?: string
}

function summarise({ id, label, process: { status, exitCode, signal } }: Job): Summary {
  const detail = signal ? `signal: ${signal}` : exitCode !== null && `exit code: ${exitCode}`
  return { id, label, status, ...(detail && { detail }) }
}

function statusOf({ status, detail }: Summary): string {
  return `[status: ${status}${detail ? `, ${detail}` : ''}]`
}

export function jobOutputTool(jobs: Jobs): ToolDefinition {
  return defineTool({
    name: 'job_output',
    description: 'Get the status of a background job and what it has printed since you last asked.',
    parameters: {
      job_id: jobId,
      wait: { type: 'boolean', description: 'First wait for the job to end. Use this instead of asking repeatedly.' },
      timeout_ms: { type: 'number', description: `How long to wait, ${defaultWaitMs} by default. The job runs on.` },
    },
    output: {
      schema: record({ text: requiredString, job: { ...summary, required: true } }),
      render: (_args, { text, job }) => lines(text.replace(/\n$/, '') || '[no new output]', statusOf(job)),
    },
    isConcurrencySafe: () => true,
    async execute({ job_id, wait, timeout_ms = defaultWaitMs }, exec) {
      const job = jobs.get(job_id)
      if (wait) await waitFor(job, Math.min(timeout_ms, shellLimits.maxTimeoutMs), exec.signal)
      // A cancelled call must not use up output that nobody will see.
      exec.signal.throwIfAborted()
      const { delta, lossy, stdoutSpillPath, stderrSpillPath } = job.process.readOutput()
      const saved = [stdoutSpillPath, stderrSpillPath].filter(Boolean).join(' and ')
      const notice = lossy ? `[Some output is left out.${saved && ` It is saved in ${saved}`}]\n` : ''
      const news = job.unfinished + delta
      const text = job.process.status === 'running' ? beforeCut(news) : news
      job.unfinished = news.slice(text.length)
      return { text: notice + text, job: summarise(job) }
    },
  })
}

export function jobListTool(jobs: Jobs): ToolDefinition {
  return defineTool({
    name: 'job_list',
    description: "List this session's background jobs and their status.",
    parameters: {},
    output: {
      schema: { type: 'array', items: summary },
      render: (_args, all) =>
        lines(all.map((job) => `${job.id} ${statusOf(job)} ${job.label}`).join('\n') || 'No jobs.'),
    },
    isConcurrencySafe: () => true,
    execute: () => jobs.list().map(summarise),
  })
}

export function jobKillTool(jobs: Jobs): ToolDefinition {
  return defineTool({
    name: 'job_kill',
    description: 'Stop a background job and everything that it started. Returns once they have stopped.',
    parameters: { job_id: jobId },
    output: {
      schema: record({
        outcome: { ...requiredString, enum: ['stopped', 'already-finished'] },
        job: { ...summary, required: true },
      }),
      render: (_args, { outcome, job }) =>
        lines(outcome === 'stopped' ? `Stopped ${job.id}.` : `${job.id} had already ended.`, statusOf(job)),
    },
    async execute({ job_id }, exec) {
      const job = jobs.get(job_id)
      const outcome = job.process.kill() ? ('stopped' as const) : ('already-finished' as const)
      await waitFor(job, defaultWaitMs, exec.signal)
      return { outcome, job: summarise(job) }
    },
  })
}

async function waitFor(job: Job, timeoutMs: number, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted()
  const { promise, resolve } = Promise.withResolvers<unknown>()
  const timer = setTimeout(resolve, Math.max(0, timeoutMs))
  signal.addEventListener('abort', resolve)
  await Promise.race([job.process.done, promise])
  clearTimeout(timer)
  signal.removeEventListener('abort', resolve)
}
