import { HarnessError, type Shell, type ShellProcess, type ShellRequest } from '../../sdk/index.ts'

const maxRunning = 32
/** Each job holds its unread output, so the oldest finished ones are forgotten. */
const maxRemembered = 100

export interface Job {
  id: string
  label: string
  process: ShellProcess
  /** The word that it was still printing at the last read, which may be the start of a secret. */
  unfinished: string
}

/** The background commands of one session. */
export class Jobs {
  readonly #jobs = new Map<string, Job>()
  #started = 0
  readonly #shell: Shell

  constructor(shell: Shell) {
    this.#shell = shell
  }

  /** A job takes no signal: it outlives the call, and the turn, that started it. */
  start(request: ShellRequest, description: string | undefined): string {
    const finished = this.list().filter((job) => job.process.status !== 'running')
    if (this.#jobs.size - finished.length >= maxRunning) {
      throw new HarnessError(`${maxRunning} jobs are running already. Stop one with job_kill first.`, 'TOO_MANY_JOBS')
    }
    if (this.#jobs.size >= maxRemembered) this.#jobs.delete(finished[0]!.id)
    const id = `bash-${++this.#started}`
    const label = (description || request.command).slice(0, 200).replace(/\s+/g, ' ').toWellFormed()
    this.#jobs.set(id, { id, label, process: this.#shell.start(request), unfinished: '' })
    return id
  }

  list(): Job[] {
    return [...this.#jobs.values()]
  }

  get(id: string): Job {
    const job = this.#jobs.get(id)
    if (job) return job
    throw new HarnessError(`There is no job ${id}. Use job_list to see the jobs there are.`, 'UNKNOWN_JOB')
  }

  async killAll(): Promise<void> {
    for (const job of this.list()) job.process.kill()
    await Promise.all(this.list().map((job) => job.process.done))
  }
}
