import { Type } from '@sinclair/typebox'
import { event, method, Name } from './define.ts'
import type { Api, Listeners } from './define.ts'

/** Each works on the caller's session. Entering and leaving restart its sandbox, which ends what runs there. */
export const planMode = {
  isActive: method('sync', 'agents:list', [], Type.Boolean()),
  /** Makes the sandbox read-only, and refuses every tool but these. */
  enter: method('async', 'agents:drive', [Type.Array(Name)]),
  leave: method('async', 'approvals:answer', []),
}

export const planModeEvents = {
  /** The change waits for the listeners. */
  'plan/change': event('serial', { listen: 'agents:list' }, [Type.Object({ active: Type.Boolean() })]),
}

declare module '../../kernel/index.ts' {
  interface Context {
    planMode: Api<typeof planMode>
  }
  interface Events extends Listeners<typeof planModeEvents> {}
}
