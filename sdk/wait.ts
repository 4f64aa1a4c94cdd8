/** Resolves when the work has settled or the time is up, and rejects only if the signal aborts. */
export async function waitAtMost(work: Promise<unknown>, timeoutMs: number, signal?: AbortSignal): Promise<void> {
  signal?.throwIfAborted()
  const { promise, resolve } = Promise.withResolvers<unknown>()
  // A longer delay would overflow, and fire at once.
  const timer = setTimeout(resolve, Math.min(timeoutMs, 2 ** 31 - 1))
  signal?.addEventListener('abort', resolve)
  work.then(resolve, resolve)
  await promise
  clearTimeout(timer)
  signal?.removeEventListener('abort', resolve)
  signal?.throwIfAborted()
}
