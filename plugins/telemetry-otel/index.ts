// Sends a log record for each session event to an OpenTelemetry collector. No shipped profile mounts it.
import Schema from '@deepseek-ai/schemastery'
import type { TelemetryRecord } from '../../sdk/contracts/telemetry.ts'
import type { Context, Session } from '../../sdk/index.ts'
import { Serial } from '../../sdk/serial.ts'
import { sleep } from '../shared/sleep.ts'
import { openExporter } from './exporter.ts'
import { ledgerRecord, opsRecord } from './records.ts'

export const name = 'telemetry-otel'
export const inject = ['sessions', 'credentials']

export interface Config {
  exporter: { url: string; headers: Record<string, string>; authorizationEnv?: string }
  content: boolean
  shutdownTimeoutMillis: number
}

export const Config = Schema.object({
  exporter: Schema.object({
    url: Schema.string()
      .pattern(/^https?:\/\/\S+$/)
      .required(),
    headers: Schema.dict(Schema.string()),
    authorizationEnv: Schema.string().pattern(/^OTEL_\w+$/),
  }),
  content: Schema.boolean().default(false),
  shutdownTimeoutMillis: Schema.natural().min(100).max(4000).default(3000),
})

/** Records that wait for a slow listener. Later ones are dropped. */
const maxWaiting = 2048

export async function apply(ctx: Context, { exporter: target, content, shutdownTimeoutMillis }: Config): Promise<void> {
  let hasWarned = false
  function warn({ message, code }: NodeJS.ErrnoException): void {
    if (!hasWarned) ctx.logger.warn(`Some records did not reach ${new URL(target.url).host}: ${message || code}`)
    hasWarned = true
  }
  const headers = { ...target.headers, ...(await authorization(ctx, target.authorizationEnv)) }
  const exporter = openExporter({ url: target.url, headers, timeoutMillis: shutdownTimeoutMillis * 0.8 }, warn)

  const queue = new Serial()
  let hasSeenRules = false
  function report(session: Session, bare: TelemetryRecord, body: unknown): void {
    if (queue.size >= maxWaiting) return warn(new Error('a listener of session-telemetry/record is too slow'))
    const attributes = { ...bare.attributes, 'session.cwd': session.header.cwd }
    const record = content ? { ...bare, attributes, body } : bare
    const send = async (): Promise<void> => {
      const ruled = await ctx.waterfall('session-telemetry/record', record, () => record)
      // What a listener gives is a copy. Once its plugin has stopped, nothing would redact the content any more.
      hasSeenRules ||= ruled !== record
      exporter.emit(hasSeenRules && ruled === record ? bare : ruled)
    }
    queue.run(send).catch(warn)
  }

  ctx.on('session/event', (session, event) => report(session, ledgerRecord(session.header, event), event.data), {
    except: ['assistant/chunk'],
  })
  ctx.on('agent/error', ({ agent, error }) =>
    report(agent.session, opsRecord('agent-error', agent.id, error.code), error),
  )
  ctx.on('session/disposed', (session) => report(session, opsRecord('shutdown', session.id), undefined))
  ctx.effect(() => async () => {
    const finished = new AbortController()
    const drained = queue.settled().then(exporter.shutdown).catch(warn)
    const isLate = await Promise.race([drained, sleep(shutdownTimeoutMillis, finished.signal).then(() => true)])
    finished.abort()
    if (isLate) warn(new Error(`it did not answer within ${shutdownTimeoutMillis} ms`))
  })
}

async function authorization(ctx: Context, credential: string | undefined): Promise<Record<string, string>> {
  if (!credential) return {}
  const found = await ctx.credentials.resolve(credential)
  if (!found) throw new Error(`${credential} is not set. Set it, or leave out exporter.authorizationEnv.`)
  return { authorization: found.value }
}
