// What the supervisor's end of every channel checks.
import type { Guard } from '../../isolates/wire/peer.ts'
import type { Slot } from '../../isolates/wire/signatures.ts'
import { validatorOf } from '../../isolates/wire/validators.ts'
import type { Limits } from '../../policies/index.ts'

function check({ schema, optional }: Slot, value: unknown): string | undefined {
  if (optional && value === undefined) return undefined
  const validate = validatorOf(schema)
  if (validate(value)) return undefined
  const { instancePath, message } = validate.errors!.at(-1)!
  return `${instancePath.slice(1, 200).replaceAll('/', '.') || 'it'} ${message}`
}

export function guardFor(label: string, limits: Limits, violated: (reason: string) => void): Guard {
  return { label, limits, check, violated }
}

/** Counts what is used in windows of a fixed length. */
export class Meter {
  readonly #limit: number
  readonly #windowMs: number
  #used = 0
  #windowStart = 0

  constructor(limit: number, windowMs: number) {
    this.#limit = limit
    this.#windowMs = windowMs
  }

  /** False once the window's limit has been passed. */
  add(amount: number): boolean {
    const now = performance.now()
    if (now - this.#windowStart > this.#windowMs) [this.#windowStart, this.#used] = [now, 0]
    return (this.#used += amount) <= this.#limit
  }
}
