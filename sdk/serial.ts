/** Runs jobs one at a time, in the order given. A job that fails does not stop the next. */
export class Serial {
  /** The jobs that have not finished. */
  size = 0
  #last: Promise<unknown> = Promise.resolve()

  run<T>(job: () => T | Promise<T>): Promise<T> {
    this.size++
    const result = this.#last.then(job)
    const finish = (): void => void this.size--
    this.#last = result.then(finish, finish)
    return result
  }

  /** Resolves when the jobs given so far have finished. */
  async settled(): Promise<void> {
    await this.#last
  }
}
