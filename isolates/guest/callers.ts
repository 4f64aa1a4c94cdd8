// What a service's method registers belongs to its caller, even one in another cell. So each call names the calling
// fiber, and the provider's cell is told when that fiber unloads.
import type { Context } from '../../kernel/index.ts'
import type { Api } from '../../sdk/contracts/define.ts'
import type { Control } from '../wire/control.ts'

export class Callers {
  readonly #host: Api<Control['mountHost']>
  readonly #known = new Set<string>()

  constructor(host: Api<Control['mountHost']>) {
    this.#host = host
  }

  /** A fiber that is already unloading can own nothing, so its calls count as the whole mounting's: number 0. */
  numberOf({ fiber }: Context, service: string): number {
    const { uid } = fiber
    if (!uid || !fiber.lifecycle.acceptsEffects) return 0
    const key = `${uid} ${service}`
    const release = (): void => {
      this.#known.delete(key)
      this.#host.release(service, uid)
    }
    if (!this.#known.has(key)) fiber.effect(() => release, `cell's calls to ${service}`)
    this.#known.add(key)
    return uid
  }
}
