// Who is calling a service, and for which session. Both are marks on the caller's context that only the supervisor
// sets, so a service method reads them from `this.ctx` and never from its arguments.
import { Context } from '../../kernel/index.ts'
import type { Capability, Principal } from '../../policies/index.ts'
import type { Permission } from '../../sdk/contracts/permissions.ts'

export interface Caller {
  readonly principal: Principal
  may(permission: Permission): boolean
  /** Throws, and audits, unless the permission is held. `what` completes "to ...". */
  require(permission: Permission, what: string): void
  /** Rejects, and audits, unless the policy allows the capability or the user approves it when asked. */
  obtain(capability: Capability, occasion?: { sessionId?: string; signal?: AbortSignal }): Promise<void>
}

/** The part of a session that scopes need. */
export interface Scope {
  readonly id: string
}

/** An object that cells hold by handle. Each holder gets its own view, which knows who is calling. */
export interface Exposed<View> {
  view(caller: Caller): View
  /** Aborts when the object is gone, which revokes every handle to it. */
  readonly ended: AbortSignal
}

const callerMark = Symbol('caller')
const scopeMark = Symbol('scope')

interface Marks {
  [callerMark]?: Caller
  [scopeMark]?: Scope
}

/** The supervisor itself, or a program that embeds it. */
export const supervisor: Caller = {
  principal: { kind: 'builtin', name: 'cordon' },
  may: () => true,
  require() {},
  async obtain() {},
}

export function callerOf(ctx: Context): Caller {
  return (ctx as Marks)[callerMark] ?? supervisor
}

export function withCaller(ctx: Context, caller: Caller): Context {
  return ctx.extend({ [callerMark]: caller })
}

/** The one session that a context belongs to. A context without one serves them all. */
export function scopeOf(ctx: Context): Scope | undefined {
  return (ctx as Marks)[scopeMark]
}

export function withScope(ctx: Context, scope: Scope): Context {
  return ctx.extend({ [scopeMark]: scope })
}

/** Whether what was registered through `ctx` applies to the session. */
export function covers(ctx: Context, session: Scope | undefined): boolean {
  const scope = scopeOf(ctx)
  return scope === undefined || scope === session
}

/** Whether there is a session that both contexts apply to. */
export function overlaps(a: Context, b: Context): boolean {
  return covers(a, scopeOf(b)) || covers(b, scopeOf(a))
}

/** Whether a caller may see the session at all. */
export function sees(ctx: Context, session: Scope): boolean {
  return covers(ctx, session) || callerOf(ctx).may('sessions:other')
}

/** Whether a caller may be told of what was registered through `owner`. Another's takes one of the permissions. */
export function mayList(ctx: Context, owner: Context, permissions: readonly Permission[]): boolean {
  const caller = callerOf(ctx)
  return (
    caller.principal.kind === 'builtin' || caller === callerOf(owner) || permissions.some((each) => caller.may(each))
  )
}

/** The `this` of an event about one session: other sessions' listeners do not hear it. */
export function about(session: Scope | undefined): object {
  return { [Context.filter]: (listener: Context) => covers(listener, session) }
}

/** Whose work a call is. It travels with the call's signal, which a cell can hand back but cannot make. */
export interface Origin {
  session?: Scope
  /** A nested call cannot do more than its originator may. */
  originator: Caller
}

export const origins = new WeakMap<AbortSignal, Origin>()
