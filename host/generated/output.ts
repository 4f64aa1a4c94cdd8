// What generated code says reaches the model bounded, and without secrets.
import { fixedLimits } from '../../sdk/limits.ts'
import type { Redactor } from '../secrets/index.ts'

/** Logs and a result together stay below the size at which a tool's result is cut. */
const maxCharacters = fixedLimits.generatedOutputCharacters

export function bounded(text: string, redactor: Redactor): string {
  // Secrets go before the cut, which could otherwise leave half of one.
  const masked = redactor.text(redactor.startOf(text, 4 * maxCharacters))
  if (text.length <= maxCharacters) return masked
  return `${masked.slice(0, maxCharacters).toWellFormed()}\n[Cut at ${maxCharacters} of ${text.length} characters.]`
}

/** Keeps the first lines, and counts the rest. */
export class Logs {
  readonly #redactor: Redactor
  readonly #kept: string[] = []
  #room = maxCharacters
  #dropped = 0

  constructor(redactor: Redactor) {
    this.#redactor = redactor
  }

  get lines(): string[] {
    return this.#dropped === 0 ? [...this.#kept] : [...this.#kept, `[${this.#dropped} more lines were left out.]`]
  }

  add(text: string): void {
    if (this.#room <= 0) return void this.#dropped++
    const line = bounded(text, this.#redactor)
    this.#kept.push(line.length > this.#room ? `${line.slice(0, this.#room).toWellFormed()} [cut]` : line)
    this.#room -= line.length + 1
  }
}
