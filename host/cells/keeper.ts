// Keeps one plugin supplied with a cell. A cell that dies is replaced after a growing wait, and one that keeps dying is
// quarantined.
import { setTimeout as sleep } from 'node:timers/promises'
import { describePrincipal } from '../../policies/index.ts'
import { exitCodes, UserError } from '../errors.ts'
import type { Cell, CellOwner, Death } from './cell.ts'

export class CellKeeper {
  readonly owner: CellOwner
  quarantine: UserError | undefined
  /** Each is told once, when the quarantine is lifted. */
  readonly onPardon = new Set<() => void>()
  readonly #start: (alone: boolean) => Cell
  readonly #released = new AbortController()
  #cell: Cell | undefined
  #deaths: number[] = []
  #backOff: Promise<unknown> | undefined
  #alone = false

  /** `alone` asks for a runner with no other plugin in it. */
  constructor(owner: CellOwner, start: (alone: boolean) => Cell) {
    this.owner = owner
    this.#start = start
  }

  get cell(): Cell | undefined {
    return this.#cell
  }

  async running(): Promise<Cell> {
    while (this.#backOff) await this.#backOff
    if (this.quarantine) throw this.quarantine
    this.#released.signal.throwIfAborted()
    if (!this.#cell) {
      this.#cell = this.#start(this.#alone)
      this.#cell.onDeath.add((death) => this.#mourn(death))
    }
    return this.#cell
  }

  /** Whether a plugin whose cell died like this as it was loading deserves another try. */
  mayBeInnocent(death: Death): boolean {
    // A built-in's one cell serves every session, and one late mounting must not cost the others their tools.
    const isShared = this.owner.authority.principal.kind === 'builtin' && !this.owner.session
    return Boolean(death.hadNeighbours || death.isPlanned || isShared) && !death.cause && !this.quarantine
  }

  /** Gives a quarantined plugin a fresh start. */
  pardon(): void {
    if (!this.quarantine) return
    this.quarantine = undefined
    this.#deaths = []
    for (const listener of this.onPardon) listener()
    this.onPardon.clear()
  }

  release(): void {
    this.#released.abort(new Error('The plugin has been unloaded'))
    this.#cell?.onDeath.clear()
    this.#cell?.kill('it has been unloaded')
    this.#cell = undefined
  }

  #mourn({ reason, hadNeighbours, error, cause, isPlanned }: Death): void {
    const { core, authority, session } = this.owner
    const { principal, limits } = authority
    this.#cell = undefined
    if (cause || isPlanned) return
    core.audit.record({ type: 'crash', principal, sessionId: session?.id, reason })
    core.notify(error.message)
    // Once it runs alone, whatever happens to its runner is its own doing.
    const isExcused = hadNeighbours && !this.#alone && principal.kind !== 'builtin'
    this.#alone ||= hadNeighbours === true
    if (isExcused) return

    const now = performance.now()
    this.#deaths = [...this.#deaths.filter((time) => now - time < limits.quarantineWindowMs), now]
    const count = this.#deaths.length
    if (count >= limits.quarantineCrashes) {
      const message = `${describePrincipal(principal)} is quarantined: it was stopped ${count} times, last because ${reason}. Fix it, or disable its row.`
      this.quarantine = new UserError(message, exitCodes.failed)
      return core.notify(message)
    }
    const delayMs = Math.min(limits.restartBackoffMs * 2 ** (count - 1), limits.restartBackoffMaxMs)
    const over = (): void => (this.#backOff = undefined)
    this.#backOff = sleep(delayMs, undefined, { signal: this.#released.signal }).then(over, over)
  }
}
