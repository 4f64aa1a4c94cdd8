// A provider that works inside a session's sandbox. The service is on offer at once, for every session; the provider
// behind it starts for each session while its first model request is in flight, or else at its first call.
import type { ObjectSchema } from '../../isolates/guest/describe.ts'
import { catalogue } from '../../isolates/wire/catalogue.ts'
import type { AnyFunction } from '../../isolates/wire/codec.ts'
import { FiberState, Service, ValidationError, type Context, type Fiber, type Plugin } from '../../kernel/index.ts'
import type { SubprocessProvider } from '../../sdk/contracts/subprocess.ts'
import { HarnessError } from '../../sdk/errors.ts'
import type { CellKeeper } from '../cells/keeper.ts'
import { checkRealm } from '../cells/provided-services.ts'
import { UserError } from '../errors.ts'
import { SavedOutputs } from '../secrets/index.ts'
import { callerOf, covers, scopeOf, withScope, type Scope } from '../services/caller.ts'
import { parents, rootOf } from '../services/lineage.ts'
import { isPlanning } from '../services/plan-mode.ts'
import type { Builtin } from './builtins.ts'
import { cellPlugin, checkKeys } from './cell-plugin.ts'
import { OwnSandbox, ownSandboxes, ownSandboxServices } from './own-sandbox.ts'

declare module '../../kernel/index.ts' {
  interface Events {
    /** Whatever works for the session stops before its sandbox does. */
    'internal/session-ending'(session: Scope): Promise<void>
    /** The session goes on, and gets another sandbox when it next needs one. */
    'internal/sandbox-ending'(session: Scope): Promise<void>
    /** Starts what a session would otherwise start when it first needs it. */
    'internal/session-wanted'(session: Scope): void
    /** Awaited before each call into a session's sandbox that does more than read. */
    'internal/workspace-changing'(): Promise<void>
  }
}

/** A sandbox that started at once would take the processor from the adapter before its request had left. */
const headStartMs = 50

type Provider = Record<string, AnyFunction>

export function perSessionPlugin(builtin: Builtin, keeperFor: (session: Scope) => CellKeeper): Plugin<unknown> {
  const { name, description, provides = [] } = builtin

  function apply(ctx: Context, config: unknown): void {
    checkKeys(builtin, config)
    checkTypes(builtin, config)
    for (const service of provides) checkRealm(ctx, service)
    const started = new Map<Scope, { fiber: Fiber; keeper: CellKeeper; saved: SavedOutputs }>()
    const ended = new WeakSet<Scope>()

    function start(session: Scope): Fiber {
      if (ended.has(session)) throw new HarnessError('The session has ended', 'NO_SESSION')
      if (started.get(session)?.fiber.state === FiberState.FAILED) void stop(session)
      if (!started.has(session)) {
        const keeper = keeperFor(session)
        const realm = provides.reduce((outer, service) => outer.isolate(service), withScope(ctx, session))
        started.set(session, {
          keeper,
          saved: new SavedOutputs(keeper.owner.core),
          fiber: realm.registry.plugin(cellPlugin({ keeper, description, provides }), config),
        })
      }
      return started.get(session)!.fiber
    }

    async function stop(session: Scope): Promise<void> {
      const { fiber, keeper, saved } = started.get(session) ?? {}
      started.delete(session)
      // One that is still starting has nothing to put away, and is not worth waiting for.
      if (fiber?.state !== FiberState.ACTIVE) keeper?.release()
      await saved?.discardUnchecked()
      await fiber?.dispose()
      keeper?.release()
    }

    async function providerFor(session: Scope, service: string): Promise<Provider> {
      const fiber = start(session)
      const { saved } = started.get(session)!
      try {
        await fiber.await()
      } catch (error) {
        const isFatal = error instanceof UserError && error !== started.get(session)?.keeper.quarantine
        if (isFatal && !(session instanceof OwnSandbox)) ctx.emit('internal/fatal', error)
        throw error
      }
      const provider = fiber.ctx.get(service) as Provider | undefined
      if (!provider) throw new HarnessError(`The session's ${service} is not running`, 'UNAVAILABLE')
      return service === 'subprocess' ? (saved.checking(provider as SubprocessProvider) as Provider) : provider
    }

    for (const service of provides) ctx.provide(service, router(ctx, service, providerFor))
    const isWanting = (session: Scope): boolean =>
      covers(ctx, session) && !started.has(rootOf(session)) && !ended.has(rootOf(session))
    const prepare = (session: Scope): void => void (isWanting(session) && start(rootOf(session)))
    ctx.on('internal/request-sent', (session) => {
      if (!builtin.onDemand && isWanting(session)) ctx.setTimeout(() => prepare(session), headStartMs)
    })
    ctx.on('internal/session-wanted', prepare)
    ctx.on('internal/sandbox-ending', stop)
    ctx.on('internal/session-ending', (session) => (ended.add(session), stop(session)))
    ctx.effect(() => () => started.forEach(({ keeper }) => keeper.release()), 'cell of each session')
  }
  return { name, inject: description.inject, provide: provides, apply }
}

/** The schema itself runs only when a session starts the provider, which is too late to refuse a patch. */
function checkTypes({ Config }: Builtin, config: unknown): void {
  const issues = Object.entries((Config as ObjectSchema).dict ?? {}).flatMap(([key, { type = '' }]) => {
    const value: unknown = Object(config)[key]
    const isWrong = ['string', 'number', 'boolean'].includes(type) && value != null && typeof value !== type
    return isWrong ? { message: `expected a ${type}`, path: [key] } : []
  })
  if (issues.length > 0) throw new ValidationError(issues)
}

function router(
  ctx: Context,
  service: string,
  providerFor: (sandbox: Scope, service: string) => Promise<Provider>,
): object {
  const methods = Object.entries(catalogue.services[service]!).map(([method, { mode, permission }]) => {
    const mayChangeFiles = permission === 'workspace:write' || method === 'run' || method === 'launch'
    async function call(this: { ctx: Context }, ...args: unknown[]): Promise<unknown> {
      const sandbox = sandboxFor(this.ctx, service)
      if (sandbox instanceof OwnSandbox && mayChangeFiles) refuseWhilePlanning(ctx, `${service}.${method}`)
      const provider = await providerFor(sandbox, service)
      if (permission !== 'workspace:read') await ctx.serial('internal/workspace-changing')
      return provider[method]!(...args)
    }
    function stream(this: { ctx: Context }, ...args: unknown[]): AsyncIterable<unknown> {
      let opened: Promise<AsyncIterator<unknown>> | undefined
      const iterator: AsyncIterator<unknown> = {
        next: async () => (await (opened ??= call.apply(this, args) as NonNullable<typeof opened>)).next(),
        return: async () => (await opened)?.return?.() ?? { done: true, value: undefined },
      }
      return { [Symbol.asyncIterator]: () => iterator }
    }
    return [method, mode === 'stream' ? stream : call]
  })
  return { ...Object.fromEntries(methods), [Service.tracker]: { property: 'ctx' }, ctx }
}

/** A call for no session may yet be work for one that plans, and a plugin's own sandbox is not read-only. */
function refuseWhilePlanning(ctx: Context, call: string): void {
  if (!ctx.root.get('sessions')?.list().some(isPlanning)) return
  const remedy = "Leave plan mode, or make the call through agent.ctx or with a tool call's signal."
  throw new HarnessError(`${call} is refused outside a session while one is in plan mode. ${remedy}`, 'PLAN_MODE')
}

function sandboxFor(caller: Context, service: string): Scope {
  const session = scopeOf(caller)
  if (session) return rootOf(session)
  const own = ownSandboxServices.includes(service) && ownSandboxes.get(callerOf(caller))
  if (own) return own
  const open = (caller.get('sessions')?.list() ?? []).filter((each) => !parents.has(each))
  if (open.length === 1) return open[0]!
  const remedy = "Call it through agent.ctx, or pass a tool call's signal."
  throw new HarnessError(
    `${service} works in a session's sandbox, and ${open.length} sessions are open. ${remedy}`,
    'NO_SESSION',
  )
}
