import { beforeCut } from '../../sdk/cut-text.ts'
import { defineTool, shellLimits, type Jobs, type ToolDefinition } from '../../sdk/index.ts'
import { lines, record, requiredString } from '../shared/tool-output.ts'

const defaultWaitMs = 30_000
const jobId = { ...requiredString, description: 'The id that bash, or another tool, returned.' } as const
const summary = record({
  id: requiredString,
  label: requiredString,
  status: requiredString,
  detail: { type: 'string' },
})

function statusOf({ status, detail }: { status: string; detail?: string }): string {
  return `[status: ${status}${detail ? `, ${detail}` : ''}]`
}

export function jobOutputTool(jobs: Jobs): ToolDefinition {
  // The word that each job was still printing at the last read, which may be the start of a secret.
  const unfinished = new Map<string, string>()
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
      const timeoutMs = Math.round(Math.max(0, Math.min(timeout_ms, shellLimits.maxTimeoutMs)))
      if (wait) await jobs.waitForEnd(job_id, timeoutMs, exec.signal)
      // A cancelled call must not use up output that nobody will see.
      exec.signal.throwIfAborted()
      const { text: delta, job } = await jobs.takeOutput(job_id)
      const news = (unfinished.get(job_id) ?? '') + delta
      const text = ['running', 'stopping'].includes(job.status) ? beforeCut(news) : news
      if (text === news) unfinished.delete(job_id)
      else unfinished.set(job_id, news.slice(text.length))
      return { text, job }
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
    execute: () => jobs.summaries(),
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
      const outcome = (await jobs.askToStop(job_id)) ? ('stopped' as const) : ('already-finished' as const)
      return { outcome, job: await jobs.waitForEnd(job_id, defaultWaitMs, exec.signal) }
    },
  })
}
