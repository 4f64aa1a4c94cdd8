// Which tools and guards apply to a session.
import type { Context } from '../../../kernel/index.ts'
import { describePrincipal, type Principal } from '../../../policies/index.ts'
import { fixedLimits } from '../../../sdk/limits.ts'
import type { Awaitable, Off } from '../../../sdk/contracts/define.ts'
import type { HostedTool, Restriction, ToolExecution } from '../../../sdk/contracts/tools.ts'
import { callerOf, covers, overlaps, type Scope } from '../caller.ts'
import { givesWay } from '../shadowing.ts'

export interface Owned<T> {
  ctx: Context
  item: T
}

export type ToolGuard = (exec: ToolExecution) => Awaitable<string | undefined>

/** A plugin that holds a guard's grant. While it is not up, nothing that it would have seen may run. */
export interface ExpectedGuard {
  principal: Principal
  session?: Scope
  isUp(): boolean
  /** Why it will not come back, if it will not. */
  failure?(): unknown
}

/** Policies and other plugins know these by name, whether or not the session's preset has them. */
const reservedNames =
  /^(bash|read|read_image|write|edit|glob|grep|str_replace_editor|request_access|run_code|cordis_\w+|job_(output|list|kill)|terminal_\w+)$/

const maxSchemaCharacters = fixedLimits.toolSchemaCharacters

export class ToolRegistry {
  readonly tools = new Set<Owned<HostedTool>>()
  readonly guards = new Set<Owned<ToolGuard>>()
  readonly restrictions = new Set<Owned<Restriction>>()
  readonly expectedGuards = new Set<ExpectedGuard>()
  /** Each step asks several times, and the answer takes a pass over every session's tools. */
  #available = new WeakMap<object, readonly Owned<HostedTool>[]>()

  add<T>(to: Set<Owned<T>>, ctx: Context, item: T, label: string, changed?: () => void): Off {
    const entry = { ctx, item }
    const announce = (): void => {
      this.#available = new WeakMap()
      changed?.()
    }
    return ctx.effect(() => {
      to.add(entry)
      announce()
      return () => {
        to.delete(entry)
        announce()
      }
    }, label)
  }

  checkNew(ctx: Context, { name, description, parameters, outputSchema }: HostedTool, maxTools: number): void {
    const caller = callerOf(ctx)
    const count = this.tools.values().reduce((sum, known) => sum + Number(callerOf(known.ctx) === caller), 0)
    if (count >= maxTools && caller.principal.kind !== 'builtin') {
      throw new Error(`The tool ${name} would pass the limit tools (${maxTools}).`)
    }
    if (reservedNames.test(name) && caller.principal.kind !== 'builtin') {
      caller.require('services:reserved', `take the name of the built-in tool ${name}`)
    }
    if (JSON.stringify([description, parameters, outputSchema]).length > maxSchemaCharacters) {
      throw new Error(`The description and schema of ${name} are over ${maxSchemaCharacters} characters. Shorten them.`)
    }
    const rivals = [...this.tools].filter((known) => known.item.name === name && overlaps(known.ctx, ctx))
    const other = rivals.find((known) => !givesWay(known.ctx, ctx))
    if (!other) {
      for (const rival of rivals) rival.ctx.logger.warn(`Its tool ${name} is hidden by the built-in one. Rename it.`)
      return
    }
    const owner = describePrincipal(callerOf(other.ctx).principal)
    throw new Error(`The tool ${name} is already registered by ${owner}. Choose another name.`)
  }

  /** By name, so that a request does not depend on the order in which plugins happened to load. */
  available(session: Scope | undefined): readonly Owned<HostedTool>[] {
    const key = session ?? this
    if (!this.#available.has(key)) this.#available.set(key, this.#gather(session))
    return this.#available.get(key)!
  }

  /** A guard that is dead or reloading: any, or the one that is named. */
  missingGuard(session: Scope | undefined, named?: Principal): ExpectedGuard | undefined {
    const applies = (guard: ExpectedGuard): boolean =>
      (guard.session ?? session) === session && (named ?? guard.principal) === guard.principal
    return this.expectedGuards.values().find((guard) => applies(guard) && !guard.isUp())
  }

  #gather(session: Scope | undefined): Owned<HostedTool>[] {
    const restrictions = applying(this.restrictions, session)
    const isLeft = (name: string): boolean =>
      restrictions.every(({ item: { allow, deny } }) => (allow?.includes(name) ?? true) && !deny?.includes(name))
    const byName = Map.groupBy(applying(this.tools, session), ({ item }) => item.name)
    return Array.from(byName.values(), (rivals) => rivals.at(-1)!)
      .filter(({ item }) => isLeft(item.name))
      .sort((a, b) => (a.item.name < b.item.name ? -1 : 1))
  }
}

export function applying<T>(entries: Set<Owned<T>>, session: Scope | undefined): Owned<T>[] {
  return [...entries].filter(({ ctx }) => covers(ctx, session))
}
