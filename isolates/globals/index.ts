// The globals of an isolate. This runs in every isolate, so it holds only what every cell uses; the rest are getters
// that load a library on first use. Nothing here is a boundary: a plugin may replace or call any of it.
import { load, native, scope } from './bridge.ts'
import type { Bridge, LibraryName } from './bridge.ts'
import { createSignals } from './signals.ts'
import { createTimers } from './timers.ts'
import type { TimerHost } from './timers.ts'

export type LogLevel = 'debug' | 'info' | 'warn' | 'error'

export interface GlobalsHost extends TimerHost {
  log(level: LogLevel, text: string): void
  /** The runner's `callNative`, with arguments and result copied. */
  native(name: string, args: unknown[]): unknown
}

const lazyGlobals: [LibraryName, string[]][] = [
  ['buffer', ['Buffer']],
  ['clone', ['structuredClone']],
  ['encoding', ['TextEncoder', 'TextDecoder', 'atob', 'btoa']],
  ['fetch', ['fetch', 'Headers', 'Request', 'Response']],
  ['streams', ['ReadableStream', 'WritableStream', 'TransformStream']],
  ['url', ['URL', 'URLSearchParams']],
]

export function installGlobals(host: GlobalsHost): { fireTimer(id: number): void } {
  const libraries = new Map<LibraryName, Record<string, unknown>>()
  const bridge: Bridge = {
    native: (name, args) => host.native(name, args),
    load(name) {
      if (!libraries.has(name)) libraries.set(name, scope.__cordon.library(name))
      return libraries.get(name)!
    },
  }
  const { globals: timers, fireTimer } = createTimers(host)
  const globals = {
    ...timers,
    ...createSignals(host.uncaught),
    __cordonGlobals: bridge,
    global: globalThis,
    self: globalThis,
    console: createConsole(host),
    performance: {
      now: () => native('now'),
      get timeOrigin() {
        return Date.now() - native('now')
      },
    },
    crypto: {
      randomUUID: () => native('randomUUID'),
      getRandomValues: (array: ArrayBufferView) =>
        load<typeof import('./libraries/crypto.ts')>('crypto').getRandomValues(array),
    },
    process: {
      env: {},
      cwd: () => '/',
      nextTick: (callback: (...args: unknown[]) => void, ...args: unknown[]) => queueMicrotask(() => callback(...args)),
      get platform() {
        return native('platform')
      },
    },
  }
  for (const [name, value] of Object.entries(globals)) defineGlobal(name, value)
  for (const [library, names] of lazyGlobals) {
    for (const name of names) {
      Object.defineProperty(globalThis, name, {
        configurable: true,
        get: () => defineGlobal(name, bridge.load(library)[name]),
        set: (value) => void defineGlobal(name, value),
      })
    }
  }
  return { fireTimer }
}

function defineGlobal(name: string, value: unknown): unknown {
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true })
  return value
}

function createConsole(host: GlobalsHost): object {
  const at =
    (level: LogLevel) =>
    (...args: unknown[]): void => {
      const isPlainText = args.every((arg) => typeof arg === 'string' && (args.length === 1 || !arg.includes('%')))
      host.log(level, isPlainText ? args.join(' ') : load<typeof import('node:util')>('inspect').format(...args))
    }
  const [debug, info, warn, error] = [at('debug'), at('info'), at('warn'), at('error')]
  // V8's own console has every method, each doing nothing.
  return { ...globalThis.console, debug, trace: debug, log: info, info, dir: info, table: info, warn, error }
}
