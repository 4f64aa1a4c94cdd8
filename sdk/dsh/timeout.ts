export const MAX_TIMER_DELAY_MS = 2_147_483_647

export class TimeoutReason extends Error {
  override name = 'TimeoutReason'
  readonly code: string
  readonly timeoutMs: number

  constructor(code: string, timeoutMs: number) {
    super(`${code}: no result in ${timeoutMs} ms`)
    this.code = code
    this.timeoutMs = timeoutMs
  }
}

interface Deadline extends Disposable {
  signal: AbortSignal
}

interface IdleWatchdog extends Deadline {
  next<Item>(iterator: AsyncIterator<Item>): Promise<IteratorResult<Item>>
  pulse(): void
}

function checkDelay(ms: number, name: string, longest: number): void {
  if (!(Number.isFinite(ms) && ms > 0 && ms <= longest)) throw new RangeError(`${name} cannot be ${ms} ms`)
}

function countdown(upstream: AbortSignal | undefined, ms: number, code: string): Deadline & { restart(): void } {
  checkDelay(ms, 'A timeout', MAX_TIMER_DELAY_MS)
  const expiry = new AbortController()
  let timer: NodeJS.Timeout | undefined
  return {
    signal: AbortSignal.any(upstream ? [upstream, expiry.signal] : [expiry.signal]),
    restart() {
      clearTimeout(timer)
      timer = setTimeout(() => expiry.abort(new TimeoutReason(code, ms)), ms)
    },
    [Symbol.dispose]: () => clearTimeout(timer),
  }
}

/** A time of 0 or less means no deadline. */
export function deadline(upstream: AbortSignal | undefined, ms: number, code: string): Deadline {
  if (ms <= 0) return { signal: upstream ?? new AbortController().signal, [Symbol.dispose]() {} }
  const { restart, ...limit } = countdown(upstream, ms, code)
  restart()
  return limit
}

/** Counts only the time spent waiting in `next`, so a slow consumer is not taken for a silent source. */
export function idleWatchdog(upstream: AbortSignal | undefined, ms: number, code: string): IdleWatchdog {
  const limit = countdown(upstream, ms, code)
  let isWaiting = false
  const stop = (): void => {
    isWaiting = false
    limit[Symbol.dispose]()
  }
  return {
    signal: limit.signal,
    next(iterator) {
      isWaiting = true
      limit.restart()
      return Promise.try(() => iterator.next()).finally(stop)
    },
    pulse: () => void (isWaiting && limit.restart()),
    [Symbol.dispose]: stop,
  }
}

export function clampTimeout(
  requested: number | undefined,
  usual: number,
  longest: number,
  name = 'timeoutMs',
): number {
  if (requested !== undefined) checkDelay(requested, name, Infinity)
  return Math.min(requested ?? usual, longest)
}

export function timeoutOf({ reason }: { reason?: unknown }, code?: string): TimeoutReason | undefined {
  return reason instanceof TimeoutReason && (code ?? reason.code) === reason.code ? reason : undefined
}
