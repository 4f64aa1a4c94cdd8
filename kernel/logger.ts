import type { Context } from './context.ts'
import type { Disposer } from './effect.ts'
import type { Fiber } from './fiber.ts'
import { interceptsOf } from './intercepts.ts'
import * as symbols from './symbols.ts'
import { contain } from './values.ts'

export const LoggerLevel = { ERROR: 0, INFO: 1, WARN: 2, DEBUG: 3 } as const
export type LoggerType = 'error' | 'info' | 'warn' | 'debug'
export type LoggerMethod = (...args: unknown[]) => void

export interface Message {
  sn: number
  ts: number
  name: string
  type: LoggerType
  level: number
  /** As they were passed: formatting is the exporter's job. */
  args: unknown[]
  fiber: WeakRef<Fiber>
}

export interface Exporter {
  /** The highest `LoggerLevel` to export, by logger name or under `default`. Without it, everything is exported. */
  levels?: Record<string, number>
  export(message: Message): void
}

export interface Logger extends Record<LoggerType, LoggerMethod> {
  readonly name: string
}

/** `ctx.logger`. It logs under the plugin's name, or under the one that it is called with. */
export interface LoggerService extends Record<LoggerType, LoggerMethod> {
  (name?: string): Logger
  /** Receives every context's messages until this fiber unloads. */
  exporter(exporter: Exporter): Disposer
}

interface LoggerIntercept {
  name?: string
  level?: number
}

const loggers = new WeakMap<Context, LoggerService>()

export function loggerOf(ctx: Context): LoggerService {
  let logger = loggers.get(ctx)
  if (!logger) loggers.set(ctx, (logger = createLogger(ctx)))
  return logger
}

function createLogger(ctx: Context): LoggerService {
  const kernel = ctx[symbols.kernel]
  // A service logs under its own name, whoever called it.
  const shadow = ctx[symbols.shadow]
  const { fiber } = shadow?.caller === ctx.fiber ? shadow.origin : ctx
  const config = (): LoggerIntercept => Object.assign({}, ...interceptsOf(ctx, 'logger'))
  const defaultName = (): string => config().name ?? fiber.name.replace(/(?<=[a-z\d])(?=[A-Z])/g, '-').toLowerCase()

  const method =
    (type: LoggerType, level: number, givenName: string | undefined): LoggerMethod =>
    (...args) => {
      if (!kernel.exporters.size) return
      const name = givenName ?? defaultName()
      const message = { sn: ++kernel.lastMessage, ts: Date.now(), name, type, level, args, fiber: new WeakRef(fiber) }
      for (const { exporter } of kernel.exporters) {
        if (level > (exporter.levels?.[name] ?? exporter.levels?.default ?? config().level ?? level)) continue
        // There is nowhere to report a broken exporter, and the kernel logs in the middle of teardown.
        contain(
          () => exporter.export(message),
          () => {},
        )
      }
    }
  const methods = (name?: string): Record<LoggerType, LoggerMethod> => ({
    error: method('error', LoggerLevel.ERROR, name),
    info: method('info', LoggerLevel.INFO, name),
    warn: method('warn', LoggerLevel.WARN, name),
    debug: method('debug', LoggerLevel.DEBUG, name),
  })
  const exporter = (exporter: Exporter): Disposer =>
    ctx.effect(() => {
      const entry = { exporter }
      kernel.exporters.add(entry)
      return () => kernel.exporters.delete(entry)
    }, 'ctx.logger.exporter()')

  return Object.assign((name = defaultName()) => ({ name, ...methods(name) }), methods(), { exporter })
}
