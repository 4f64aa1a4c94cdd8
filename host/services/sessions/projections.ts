// The supervisor never runs a fold. It tells the fold's cell that the log has grown, one call at a time, and keeps the
// value that comes back. A slow fold therefore lags, and holds nothing up.
import { setImmediate as nextTurn } from 'node:timers/promises'
import { Service, type Context } from '../../../kernel/index.ts'
import type { Off } from '../../../sdk/contracts/define.ts'
import type {
  HostedProjection,
  ProjectionListener,
  ProjectionSnapshot,
  ProjectionValue,
} from '../../../sdk/contracts/session-projections.ts'
import { callerOf, covers, overlaps } from '../caller.ts'
import { asHandle, asLive, type LiveSession } from './live-session.ts'

interface Progress {
  value?: ProjectionValue
  /** How many events the value reflects. */
  folded: number
  running?: Promise<void>
  failed?: boolean
}

interface Registration {
  ctx: Context
  projection: HostedProjection
  progress: WeakMap<LiveSession, Progress>
}

export class SessionProjections extends Service {
  static inject = ['sessions']

  private readonly registrations = new Set<Registration>()
  private readonly listeners = new Set<{ ctx: Context; listener: ProjectionListener }>()
  private readonly openSessions: () => LiveSession[]

  constructor(ctx: Context) {
    super(ctx, 'sessionProjections')
    this.openSessions = () => ctx.sessions.list().map(asLive)
    ctx.on('session/created', (session) => this.drive(asLive(session)))
    ctx.on('session/event', (session) => this.drive(asLive(session)))
  }

  /** One plugin may register a key many times, as it does when many sessions mount it. The first that applies is used. */
  register(projection: HostedProjection): Off {
    const { key, stateVersion } = projection
    for (const other of this.registrations) {
      if (other.projection.key !== key || !overlaps(other.ctx, this.ctx)) continue
      const owner = callerOf(other.ctx).principal.name
      if (owner === callerOf(this.ctx).principal.name && other.projection.stateVersion === stateVersion) continue
      const holder = `${owner}, at stateVersion ${other.projection.stateVersion}`
      throw new Error(`The projection "${key}" is already registered by ${holder}. Choose another key.`)
    }
    const registration: Registration = { ctx: this.ctx, projection, progress: new WeakMap() }
    const driveAll = (): void => this.openSessions().forEach((session) => this.drive(session))
    return this.ctx.effect(() => {
      this.registrations.add(registration)
      driveAll()
      return () => void this.registrations.delete(registration)
    })
  }

  onChanged(listener: ProjectionListener): Off {
    const entry = { ctx: this.ctx, listener }
    return this.ctx.effect(() => {
      this.listeners.add(entry)
      return () => void this.listeners.delete(entry)
    })
  }

  keys(session: LiveSession): string[] {
    return [...this.active(session).keys()]
  }

  stateOf(session: LiveSession, key: string): unknown {
    return this.active(session).get(key)?.progress.get(session)?.value?.state
  }

  snapshot(session: LiveSession): ProjectionSnapshot {
    const values: [string, unknown][] = []
    let folded = session.events.length
    for (const [key, registration] of this.active(session)) {
      const progress = registration.progress.get(session)
      folded = Math.min(folded, progress?.folded ?? 0)
      if (progress?.value?.view !== undefined) values.push([key, progress.value.view])
    }
    return { asOfSeq: folded - 1, values: Object.fromEntries(values) }
  }

  async settled(session: LiveSession): Promise<void> {
    const { length } = session.events
    this.drive(session)
    for (const registration of this.active(session).values()) {
      const progress = registration.progress.get(session)
      while (progress?.running && (!progress.value || progress.folded < length)) await progress.running
    }
  }

  private active(session: LiveSession): Map<string, Registration> {
    const byKey = new Map<string, Registration>()
    for (const registration of this.registrations) {
      const { ctx, projection, progress } = registration
      if (!covers(ctx, session) || progress.get(session)?.failed || byKey.has(projection.key)) continue
      byKey.set(projection.key, registration)
    }
    return byKey
  }

  private drive(session: LiveSession): void {
    if (this.registrations.size === 0 || session.ended.aborted) return
    for (const registration of this.active(session).values()) {
      const progress = registration.progress.get(session) ?? { folded: 0 }
      registration.progress.set(session, progress)
      if (progress.running || (progress.value && progress.folded === session.events.length)) continue
      progress.running = this.advance(registration, session, progress).then(() => {
        progress.running = undefined
        this.drive(session)
      })
    }
  }

  private async advance({ ctx, projection }: Registration, session: LiveSession, progress: Progress): Promise<void> {
    await nextTurn()
    const { length } = session.events
    let value: ProjectionValue | undefined
    try {
      value = await projection.advance(asHandle(session))
    } catch (error) {
      progress.failed = true
      if (!session.ended.aborted) ctx.logger.warn(`The projection "${projection.key}" stopped: ${String(error)}`)
      return
    }
    progress.folded = length
    progress.value = value ?? progress.value ?? { seq: -1 }
    if (value?.view === undefined || value.seq < 0) return
    for (const { ctx, listener } of this.listeners) {
      if (covers(ctx, session)) void listener(asHandle(session), projection.key, value.view, value.seq)
    }
  }
}
