// A plugin's own background jobs. They live here, so DSH's synchronous methods need no call to another cell.
import type { Context } from '../../../kernel/index.ts'
import type { Agent } from '../../../sdk/contracts/agents.ts'
import type { Api, Off } from '../../../sdk/contracts/define.ts'
import type { JobEnd, JobHooks, JobOutcome, Jobs, jobs, JobSnapshot, JobStart } from '../../../sdk/contracts/jobs.ts'
import { afterCut, startOf } from '../../../sdk/cut-text.ts'
import { HarnessError } from '../../../sdk/errors.ts'
import { fixedLimits } from '../../../sdk/limits.ts'
import { waitAtMost } from '../../../sdk/wait.ts'
import { owned } from '../objects.ts'
import { perMount } from './per-mount.ts'

type Remote = Api<typeof jobs>
type Caller = { ctx: Context }
type Listener = (job: OwnJob) => unknown

const stateOf = perMount(() => ({ jobs: new Map<OwnJob, Off>(), listeners: new Set<Listener>() }))

class OwnJob {
  readonly owner: Agent | undefined
  readonly ended: Promise<JobEnd>
  readonly state: JobSnapshot
  waiters = 0
  readonly #hooks: JobHooks
  readonly #changed: () => void
  #output = ''

  constructor(id: string, spec: JobStart, changed: Listener) {
    const { kind, owner, outputLimitBytes } = spec
    const label = oneLine(spec.label)
    this.owner = owner
    this.state = {
      ...{ id, kind, label, outputLimitBytes, ownerSession: owner?.id },
      ...{ status: 'running', startedAt: Date.now(), reported: false },
    }
    this.#changed = () => changed(this)
    this.#hooks = spec.run()
    this.ended = Promise.resolve(this.#hooks.done)
      .then((outcome) => this.#end(outcome))
      .catch((error: unknown) => this.#end({ status: 'failed', detail: String(error) }))
  }

  get hasEnded(): boolean {
    return this.state.finishedAt !== undefined
  }

  read(): string {
    this.state.reported ||= this.hasEnded
    const text = this.#hooks.readOutput?.() ?? this.#output
    const { outputLimitBytes: limit } = this.state
    if (!limit || Buffer.byteLength(text) <= limit) return text
    const kept = Buffer.from(text)
      .subarray(-limit)
      .toString()
      .replace(/^\ufffd+/, '')
    return `[Some output is left out.]\n${afterCut(kept)}`
  }

  kill(reason?: string): 'requested' | 'already-finished' {
    if (!this.hasEnded) this.#hooks.cancel(reason)
    this.state.reported = true
    if (this.hasEnded) return 'already-finished'
    this.state.status = 'stopping'
    this.#changed()
    return 'requested'
  }

  #end({ status, detail, output }: JobOutcome): JobEnd {
    const reported = this.state.reported || this.waiters > 0
    const end = { status, detail: detail ? oneLine(detail) : undefined, reported }
    this.#output = output ?? ''
    Object.assign(this.state, end, { finishedAt: Date.now() })
    this.#changed()
    return end
  }
}

function oneLine(text: string): string {
  return startOf(String(text), 200).replace(/\s+/g, ' ')
}

function visible(ctx: Context, caller: Agent | undefined): OwnJob[] {
  return [...stateOf(ctx).jobs.keys()].filter(({ owner }) => owner === undefined || owner === caller)
}

function find(ctx: Context, id: string, caller: Agent | undefined): OwnJob {
  const job = visible(ctx, caller).find(({ state }) => state.id === id)
  if (!job) throw new HarnessError(`This plugin has no job ${id} for this agent`, 'UNKNOWN_JOB')
  return job
}

function start(this: Caller, remote: Remote, spec: JobStart): string {
  const { ctx } = this
  const { jobs, listeners } = stateOf(ctx)
  const { owner } = spec
  const report = (error: unknown): void => ctx.logger.error(error)
  const changed: Listener = (job) => listeners.forEach((listener) => Promise.try(listener, job).catch(report))
  // Each job holds its unread output, so the oldest finished one is forgotten.
  const others = visible(ctx, owner)
  if (others.length >= fixedLimits.jobs.remembered) jobs.get(others.find(({ hasEnded }) => hasEnded)!)?.()
  const id = remote.nextId(spec.kind, owner)
  const job = new OwnJob(id, spec, changed)
  let remove: Off | undefined
  async function forget(): Promise<void> {
    jobs.delete(job)
    remove?.()
    job.kill('Its plugin or its session is ending')
    await job.ended
  }
  jobs.set(
    job,
    owned(owner?.ctx ?? ctx, () => forget, `job ${id}`),
  )
  try {
    const hooks = { ended: () => job.ended, read: () => job.read(), cancel: () => void job.kill() }
    remove = remote.add({ id, label: job.state.label, owner, ...hooks })
  } catch (error) {
    jobs.get(job)!()
    throw error
  }
  changed(job)
  return id
}

function listen(ctx: Context, listener: Listener): Off {
  const { listeners } = stateOf(ctx)
  return ctx.effect(() => {
    listeners.add(listener)
    return () => void listeners.delete(listener)
  }, 'listener of jobs')
}

export const jobsFacade = {
  start,
  list(this: Caller, _remote: Remote, caller?: Agent): JobSnapshot[] {
    return visible(this.ctx, caller).map(({ state }) => ({ ...state }))
  },
  get(this: Caller, _remote: Remote, id: string, caller?: Agent): JobSnapshot {
    return { ...find(this.ctx, id, caller).state }
  },
  read(this: Caller, _remote: Remote, id: string, caller?: Agent): ReturnType<Jobs['read']> {
    const job = find(this.ctx, id, caller)
    return { text: job.read(), snapshot: { ...job.state } }
  },
  kill(this: Caller, _remote: Remote, id: string, caller?: Agent, reason?: string): string {
    return find(this.ctx, id, caller).kill(reason)
  },
  async wait(
    this: Caller,
    _remote: Remote,
    ...[id, ms, caller, signal]: Parameters<Jobs['wait']>
  ): Promise<JobSnapshot> {
    const job = find(this.ctx, id, caller)
    job.waiters++
    await waitAtMost(job.ended, ms, signal).finally(() => job.waiters--)
    return { ...job.state }
  },
  onJobDone(this: Caller, _remote: Remote, listener: Parameters<Jobs['onJobDone']>[0]): Off {
    return listen(this.ctx, ({ hasEnded, state, owner }) => hasEnded && listener({ ...state }, owner))
  },
  onJobsChanged(this: Caller, _remote: Remote, listener: Parameters<Jobs['onJobsChanged']>[0]): Off {
    return listen(this.ctx, ({ owner }) => listener(owner))
  },
}
