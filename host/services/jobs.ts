// Which background jobs each session has. A job is reached only from its own session, and its end is told to the model
// in words that its plugin did not write.
import { Service, type Context } from '../../kernel/index.ts'
import type { Agent } from '../../sdk/contracts/agents.ts'
import type { Off } from '../../sdk/contracts/define.ts'
import type { HostedJob, JobEnd, JobSummary } from '../../sdk/contracts/jobs.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { fixedLimits } from '../../sdk/limits.ts'
import { createUserMessage } from '../../sdk/messages.ts'
import { waitAtMost } from '../../sdk/wait.ts'
import { callerOf, scopeOf, withScope } from './caller.ts'
import { Registrations } from './registrations.ts'

interface Job extends Pick<HostedJob, 'read' | 'cancel'> {
  summary: JobSummary
  done: Promise<void>
  hasEnded: boolean
  waiters: number
  /** Takes back a notice that the model has not had yet. */
  dropNotice?: Off
}

export class Jobs extends Service {
  private readonly jobs = new Registrations<Job>()
  /** By session, or else by this service's own table of jobs, and then by kind. */
  private readonly counts = new WeakMap<object, Map<string, number>>()

  constructor(ctx: Context) {
    super(ctx, 'jobs')
  }

  nextId(kind: string, owner?: Agent): string {
    const ctx = this.contextFor(owner)
    this.checkRoom(ctx)
    const counts = this.counts.get(scopeOf(ctx) ?? this.jobs) ?? new Map<string, number>()
    this.counts.set(scopeOf(ctx) ?? this.jobs, counts)
    let count = (counts.get(kind) ?? 0) + 1
    while (this.isTaken(ctx, `${kind}-${count}`)) count++
    if (counts.size < fixedLimits.jobs.kinds || counts.has(kind)) counts.set(kind, count)
    return `${kind}-${count}`
  }

  add({ id, label, owner, ended, read, cancel }: HostedJob): Off {
    const ctx = this.contextFor(owner)
    this.checkRoom(ctx)
    if (this.isTaken(ctx, id)) throw new Error(`There already is a job ${id}`)
    let isRemoved = false
    const done = Promise.try(ended)
      .catch((): JobEnd => ({ status: 'failed', detail: 'its plugin stopped', reported: false }))
      .then(({ status, detail, reported }) => {
        const isNews = !reported && job.waiters === 0 && job.summary.status === 'running'
        Object.assign(job, { hasEnded: true, summary: { id, label, status, ...(detail && { detail }) } })
        if (isNews && !isRemoved) job.dropNotice = announce(ctx, job.summary)
      })
      // The agent has ended meanwhile.
      .catch(() => {})
    const job: Job = { summary: { id, label, status: 'running' }, hasEnded: false, waiters: 0, done, read, cancel }
    const remove = this.jobs.add(ctx, job, `job ${id}`)
    return () => {
      isRemoved = true
      job.dropNotice?.()
      remove()
    }
  }

  summaries(): JobSummary[] {
    return this.jobs.for(scopeOf(this.ctx)).map(({ item }) => item.summary)
  }

  async takeOutput(id: string): Promise<{ text: string; job: JobSummary }> {
    // The status comes first, so that a job is never shown as ended without the last of its output.
    const { summary, read } = this.find(id)
    return { job: summary, text: await read() }
  }

  async askToStop(id: string): Promise<boolean> {
    const job = this.find(id)
    if (job.hasEnded) return false
    job.summary = { ...job.summary, status: 'stopping' }
    await job.cancel()
    return true
  }

  async waitForEnd(id: string, timeoutMs: number, signal: AbortSignal): Promise<JobSummary> {
    const job = this.find(id)
    job.waiters++
    await waitAtMost(job.done, timeoutMs, signal).finally(() => job.waiters--)
    return job.summary
  }

  private contextFor(owner: Agent | undefined): Context {
    return owner ? withScope(this.ctx, owner.session) : this.ctx
  }

  private isTaken(ctx: Context, id: string): boolean {
    return this.jobs.rivalOf(ctx, ({ summary }) => summary.id === id) !== undefined
  }

  /** Each plugin has its own share, so that none can keep bash from starting a job. */
  private checkRoom(ctx: Context): void {
    const { running, remembered } = fixedLimits.jobs
    const own = this.jobs.for(scopeOf(ctx)).filter((job) => callerOf(job.ctx) === callerOf(ctx))
    if (own.length <= remembered && own.filter(({ item }) => !item.hasEnded).length < running) return
    throw new HarnessError(`${running} jobs are running already. Stop one with job_kill first.`, 'TOO_MANY_JOBS')
  }

  private find(id: string): Job {
    const found = this.jobs.for(scopeOf(this.ctx)).find(({ item }) => item.summary.id === id)
    if (found) return found.item
    throw new HarnessError(`There is no job ${id}. Use job_list to see the jobs there are.`, 'UNKNOWN_JOB')
  }
}

/**
 * A notice that starts a step drives the agent: the step costs a request, and its reply takes the place of the answer. So
 * without that grant the notice waits for a step that comes anyway.
 */
function announce(ctx: Context, { id, status }: JobSummary): Off | undefined {
  const caller = callerOf(ctx)
  const session = scopeOf(ctx)
  const agent = session && ctx.get('agents')?.get(session.id)
  if (!agent || !caller.may('prompt:add')) return undefined
  const text = `The background job ${id} has ended (${status}). Read it with job_output.`
  const source = { kind: 'plugin', plugin: caller.principal.name, form: 'notice' } as const
  const notice = createUserMessage({ content: [{ type: 'text', text }], source })
  if (caller.may('agents:drive')) return void agent[agent.status === 'idle' ? 'followup' : 'inject'](notice)
  const off = ctx.on('agent/pre-step', async (_step, next) => {
    const decision = await next()
    if (decision.kind === 'reject') return decision
    off()
    return { ...decision, messages: [notice, ...decision.messages] }
  })
  return off
}
