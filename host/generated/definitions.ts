// The plugins that a session's model has written are a fold over its log, so a resume or a fork has them too.
import type { Definition } from '../../sdk/contracts/experiments.ts'
import type { SessionEvent } from '../../sdk/contracts/sessions.ts'

export type DefinitionEvent =
  | { type: 'cordis/define'; data: Definition }
  | { type: 'cordis/run'; data: Pick<Definition, 'pluginId' | 'packageId'> }
  | { type: 'cordis/stop' | 'cordis/undefine'; data: Pick<Definition, 'pluginId'> }

export interface Versions {
  pluginId: string
  packages: Definition[]
  /** The one that last started. */
  current?: Definition
  /** The event that started it, unless it was stopped since. */
  startedAt?: number
}

export class Definitions {
  readonly plugins = new Map<string, Versions>()
  /** How many there have ever been, so that no id is used twice. */
  readonly counts = { plugins: 0, packages: 0 }

  constructor(events: readonly SessionEvent[]) {
    for (const event of events) this.apply(event)
  }

  apply(event: SessionEvent): void {
    // A plugin can log an event of any name, but not without its source.
    if (event.source !== undefined || !event.type.startsWith('cordis/')) return
    const { type, data } = event as DefinitionEvent
    const { pluginId } = data
    const known = this.plugins.get(pluginId)
    if (type === 'cordis/define') {
      this.counts.packages++
      if (!known) this.counts.plugins++
      this.plugins.set(pluginId, { ...known, pluginId, packages: [...(known?.packages ?? []), data] })
    } else if (type === 'cordis/undefine') {
      this.plugins.delete(pluginId)
    } else if (known) {
      known.startedAt = type === 'cordis/run' ? event.seq : undefined
      if (type === 'cordis/run') known.current = known.packages.find(({ packageId }) => packageId === data.packageId)
    }
  }

  /** Those that the log leaves running, in the order in which they started. */
  get started(): Definition[] {
    const started = [...this.plugins.values()].filter(({ startedAt }) => startedAt !== undefined)
    return started.sort((a, b) => a.startedAt! - b.startedAt!).flatMap(({ current }) => current ?? [])
  }
}
