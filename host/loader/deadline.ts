import { FiberState, type Fiber } from '../../kernel/index.ts'
import { withDescendants } from './entries.ts'

export class DeadlineError extends Error {
  constructor(action: string, ms: number) {
    super(`It did not ${action} within ${ms / 1000} s.`)
  }
}

/** The result of `work`, or a `DeadlineError`. The work itself goes on. */
export async function within<T>(ms: number, action: string, work: PromiseLike<T>): Promise<T> {
  const expiry = Promise.withResolvers<never>()
  const timer = setTimeout(() => expiry.reject(new DeadlineError(action, ms)), ms)
  try {
    return await Promise.race([work, expiry.promise])
  } finally {
    clearTimeout(timer)
  }
}

/**
 * Waits until nothing under `roots` is starting or stopping. Each fiber has `ms` in all, counted from when it begins, so
 * a slow provider does not use up its consumers' time. One that is still starting after that is failed.
 */
export async function settle(roots: () => Fiber[], ms: number): Promise<void> {
  const timeLeft = new Map<Fiber, number>()
  const left = (fiber: Fiber): number => timeLeft.get(fiber) ?? ms

  async function follow(fiber: Fiber): Promise<void> {
    const began = performance.now()
    const inTime = await within(left(fiber), 'start', fiber.inertia!).then(
      () => true,
      (error) => !(error instanceof DeadlineError),
    )
    timeLeft.set(fiber, inTime ? left(fiber) - (performance.now() - began) : 0)
    if (left(fiber) <= 0 && fiber.state === FiberState.LOADING) fiber.fail(new DeadlineError('start', ms))
  }

  for (;;) {
    const busy = roots()
      .flatMap(withDescendants)
      .filter((fiber) => fiber.inertia && left(fiber) > 0)
    if (busy.length === 0) return
    await Promise.all(busy.map(follow))
  }
}
