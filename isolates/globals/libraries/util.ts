import { load } from '../bridge.ts'

type Callback = (error: unknown, value?: unknown) => void

/** Formatting is the heavy part, so it loads when it is first called and not when `util` is imported. */
const formatter =
  (name: string) =>
  (...args: unknown[]): unknown =>
    load<Record<string, (...args: unknown[]) => unknown>>('inspect')[name]!(...args)

const custom = Symbol.for('nodejs.util.promisify.custom')

function promisify(original: ((...args: unknown[]) => void) & { [custom]?: unknown }): unknown {
  return (
    original[custom] ??
    function (this: unknown, ...args: unknown[]) {
      return new Promise((resolve, reject) => {
        const callback: Callback = (error, value) => (error ? reject(error) : resolve(value))
        original.call(this, ...args, callback)
      })
    }
  )
}

export default {
  format: formatter('format'),
  formatWithOptions: formatter('formatWithOptions'),
  stripVTControlCharacters: formatter('stripVTControlCharacters'),
  inspect: Object.assign(formatter('inspect'), { custom: Symbol.for('nodejs.util.inspect.custom') }),
  promisify: Object.assign(promisify, { custom }),
  TextEncoder,
  TextDecoder,
}
