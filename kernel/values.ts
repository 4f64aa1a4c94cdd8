/** Any function. Its parameters are unknown, so it is called through `Reflect.apply`. */
export type Callback = (...args: never[]) => unknown

export function isObject(value: unknown): value is Record<PropertyKey, unknown> {
  return (typeof value === 'object' && value !== null) || typeof value === 'function'
}

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return isObject(value) && typeof value.then === 'function'
}

/** Runs `work` and hands its failure, thrown or rejected, to `report`. The result is a promise if the work's was. */
export function contain(work: () => unknown, report: (error: unknown) => void): Promise<unknown> | undefined {
  try {
    const result = work()
    if (isThenable(result)) return Promise.resolve(result).catch(report)
  } catch (error) {
    report(error)
  }
  return undefined
}
