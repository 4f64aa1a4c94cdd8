// A guard's `agent/pre-step` listener ends with its cell. This one stays, and lets no step begin until the guard is back.
import type { Context } from '../../../kernel/index.ts'
import { describePrincipal } from '../../../policies/index.ts'
import type { Off } from '../../../sdk/contracts/define.ts'
import { HarnessError } from '../../../sdk/errors.ts'
import { callerOf } from '../caller.ts'
import type { ExpectedGuard } from './registry.ts'

/** It begins when the guard first listens, since most guards never do, and a listener costs every step a message. */
export function coverForStepGuard(ctx: Context, guard: ExpectedGuard): Off {
  const cover = (): Off =>
    ctx.on(
      'agent/pre-step',
      ({ agent: { session } }, next) => {
        if ((guard.session ?? session) !== session || guard.isUp()) return next()
        const who = describePrincipal(guard.principal)
        throw new HarnessError(`${who} guards each step and is not running. Try again shortly.`, 'UNAVAILABLE')
      },
      { prepend: true },
    )
  function notice(this: Context, name: string): void {
    if (name !== 'agent/pre-step' || callerOf(this).principal !== guard.principal) return
    stop()
    stop = cover()
  }
  let stop: Off = ctx.on('internal/listener', notice, { global: true })
  return () => stop()
}
