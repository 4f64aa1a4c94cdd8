/** DSH marks its ids with types only. At run time each such function returns the string that it was given. */
export const asId = (id: string): string => id

export function checkName(kind: string, name: string, pattern: RegExp): string {
  if (typeof name !== 'string' || !pattern.test(name))
    throw new TypeError(`The ${kind} "${name}" must match ${pattern}`)
  return name
}

/** Leaves signals and bytes alone, which stop working or throw when frozen. */
export function deepFreeze<Value>(value: Value): Value {
  const reached = new Set<unknown>([value])
  for (const each of reached) {
    if (typeof each !== 'object' || each === null || each instanceof AbortSignal || ArrayBuffer.isView(each)) continue
    for (const child of Object.values(Object.freeze(each))) reached.add(child)
  }
  return value
}

export function deepEqualJson(a: unknown, b: unknown): boolean {
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return a === b
  const entries = Object.entries(a)
  return (
    Array.isArray(a) === Array.isArray(b) &&
    entries.length === Object.keys(b).length &&
    entries.every(([key, value]) => Object.hasOwn(b, key) && deepEqualJson(value, Reflect.get(b, key)))
  )
}
