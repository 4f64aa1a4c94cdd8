/** An object with named values: not a list, a Map, a Date or the like. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === '[object Object]'
}

/** The value as it will be after being stored and read again. What JSON would lose without a word is refused. */
export function toStorable(value: unknown): unknown {
  const text = JSON.stringify(value, function (this: unknown, key: string, item: unknown) {
    const isSimple = item === null || typeof item === 'string' || typeof item === 'boolean' || Number.isFinite(item)
    if (isSimple || isRecord(item) || Array.isArray(item)) return item
    if (item === undefined && value !== undefined && !Array.isArray(this)) return undefined
    const what = typeof item === 'number' ? item : Object.prototype.toString.call(item).slice('[object '.length, -1)
    throw new TypeError(`Only JSON can be stored, and ${key ? `"${key}"` : 'the value'} is ${what}.`)
  })
  return JSON.parse(text)
}
