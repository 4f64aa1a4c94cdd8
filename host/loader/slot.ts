// One enabled row in a running tree. It has at most one fiber, which runs `current`. `wanted` is what the files last asked
// for, and differs from `current` exactly while `rejection` says why.
import { FiberState, type Context, type Fiber } from '../../kernel/index.ts'
import { DeadlineError } from './deadline.ts'
import { asError, sameDefinition, type Definition, type Known, type Plan } from './plan.ts'
import { ResolveError } from './resolved.ts'
import type { Row } from './rows.ts'

const slotKey = Symbol('cordon.row')

/** The row that a plugin's context, or any context made from it, belongs to. */
export function rowOf(ctx: Context): Row | undefined {
  return (ctx as Context & { [slotKey]?: Slot })[slotKey]?.current?.row
}

/** What the slots of one tree share. */
export interface Ground {
  readonly ctx: Context
  /** The label of a named realm. */
  realm(name: string): symbol
}

export class Slot implements Known {
  readonly isGroup: boolean
  parent: Slot | undefined
  children: Slot[] = []
  wanted: Definition
  current: Definition | undefined
  rejection: Error | undefined
  /** The definition to go back to, for as long as a change is under way. */
  fallback: Definition | undefined
  files: readonly string[] = []
  /** The problem that the user has been told about. */
  reported: string | undefined
  readonly #ground: Ground
  #fiber: Fiber | undefined
  #scope: Context | undefined
  #mountError: Error | undefined
  #intercept: Record<string, unknown> = {}

  constructor(ground: Ground, definition: Definition) {
    this.#ground = ground
    this.wanted = definition
    this.isGroup = definition.row.children !== undefined
  }

  /** Absent while the row's group is not running. */
  get fiber(): Fiber | undefined {
    return this.#fiber?.uid === null ? undefined : this.#fiber
  }

  get active(): boolean {
    return this.fiber?.state === FiberState.ACTIVE
  }

  /** Why `current` is not running, unless it is only waiting. */
  get failure(): Error | undefined {
    const { fiber } = this
    const failed = fiber && (fiber.error !== undefined || fiber.state === FiberState.FAILED)
    return failed ? asError(fiber.error) : this.#mountError
  }

  /** A row that hung would only hold up the next change too. */
  get worthRetrying(): boolean {
    return this.failure !== undefined && !(this.failure instanceof DeadlineError)
  }

  get required(): boolean {
    const { resolved, error } = this.wanted
    return Boolean(this.#declaredRequired || resolved?.required || (error instanceof ResolveError && error.required))
  }

  get #declaredRequired(): boolean {
    return Boolean(this.wanted.row.required || (this.parent && this.parent.#declaredRequired))
  }

  /** Takes what a plan says, and tells whether the row must restart for it. */
  adopt({ definition, intercept, files }: Plan): boolean {
    const { current } = this
    this.files = files
    if (intercept) this.#setIntercept(intercept)
    if (current && sameDefinition(definition, current)) {
      this.wanted = this.current = { ...current, row: definition.row }
      this.rejection = undefined
      return false
    }
    // Trying a rejected definition again would interrupt the working one at every unrelated edit.
    const alreadyRejected = this.rejection && sameDefinition(definition, this.wanted)
    this.wanted = definition
    if (alreadyRejected) return false
    this.reported = undefined
    this.rejection = definition.error
    if (definition.error) return false
    this.fallback = this.failure ? undefined : current
    this.current = definition
    return true
  }

  /** Starts the previous definition of a row that has been stopped. */
  rollBack(cause: Error): void {
    this.current = this.fallback
    this.fallback = undefined
    this.rejection = cause
    this.start()
  }

  /** Mounts `current`. In a group that is not running this does nothing: the group mounts its rows as it starts. */
  start(): void {
    if (!this.parent) this.#mount(this.#ground.ctx)
    else if (this.parent.active) this.#mount(this.parent.fiber!.ctx)
  }

  async stop(): Promise<void> {
    this.#mountError = undefined
    const fiber = this.#fiber
    if (!fiber) return
    const disposal = fiber.dispose()
    // Every later change waits for this one, so the plugin's code runs against the kernel's deadline.
    fiber.lifecycle.hurry()
    await disposal
    await fiber.lifecycle.idle()
  }

  #mount(parent: Context): void {
    if (!this.current || this.fiber) return
    const { row, resolved, config, inject = {} } = this.current
    let scope: Context = parent.extend({ [slotKey]: this })
    for (const [service, realm] of Object.entries(row.isolate ?? {})) {
      scope = scope.isolate(service, realm === true ? undefined : this.#ground.realm(realm))
    }
    this.#scope = scope
    this.#setIntercept(this.#intercept)
    const group = { name: row.id, apply: (ctx: Context) => this.children.forEach((child) => child.#mount(ctx)) }
    this.#mountError = undefined
    let stopObserving: (() => unknown) | undefined
    try {
      const addInject = (fiber: Fiber): void => {
        if (fiber.parent !== scope) return
        for (const [service, settings] of Object.entries(inject)) {
          fiber.inject[service] = settings ?? fiber.inject[service] ?? null
        }
      }
      stopObserving = scope.on('internal/plugin', addInject, { global: true })
      // The plugin gets a copy, so that what it does to its config cannot look like an edit.
      this.#fiber = scope.registry.plugin(resolved?.plugin ?? group, structuredClone(config))
    } catch (error) {
      this.#mountError = asError(error)
    } finally {
      stopObserving?.()
    }
  }

  #setIntercept(intercept: Record<string, unknown>): void {
    for (const service of Object.keys({ ...this.#intercept, ...intercept })) {
      this.#scope?.reflect.setIntercept(service, intercept[service] ?? undefined)
    }
    this.#intercept = intercept
  }
}
