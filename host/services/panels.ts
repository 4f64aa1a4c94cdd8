import { randomUUID } from 'node:crypto'
import { Service, type Context } from '../../kernel/index.ts'
import { describePrincipal } from '../../policies/index.ts'
import { fixedLimits } from '../../sdk/limits.ts'
import type { Off } from '../../sdk/contracts/define.ts'
import type { Panel } from '../../sdk/contracts/panels.ts'
import { oneLine } from '../terminal-text.ts'
import { callerOf, scopeOf, type Scope } from './caller.ts'
import { Registrations } from './registrations.ts'

export type OwnedPanel = Panel & { id: string; owner: string }

const maxPanels = fixedLimits.panels

/** Plugins add panels whether or not the web app is there to show them. */
export class Panels extends Service {
  private readonly registered = new Registrations<OwnedPanel>()

  constructor(ctx: Context) {
    super(ctx, 'panels')
  }

  register(panel: Panel): Off {
    const owner = describePrincipal(callerOf(this.ctx).principal)
    if (this.registered.for(scopeOf(this.ctx)).filter(({ item }) => item.owner === owner).length >= maxPanels) {
      throw new Error(`A plugin may have ${maxPanels} panels. Put more in one.`)
    }
    return this.registered.add(
      this.ctx,
      { ...panel, title: oneLine(panel.title), id: randomUUID(), owner },
      'panels.register()',
    )
  }

  /** For the supervisor only. */
  of(session: Scope): OwnedPanel[] {
    return this.registered.for(session).map(({ item }) => item)
  }
}
