import type { Principal } from '../../../policies/index.ts'
import { fixedLimits } from '../../../sdk/limits.ts'
import { LlmError } from '../../../sdk/errors.ts'

/** What one third party may spend through `llm.stream` in an hour. */
export interface Budget {
  requests: number
  tokens: number
}

export const defaultBudget: Budget = fixedLimits.modelUsePerHour

const hourMs = 3_600_000

export class Budgets {
  readonly #limit: Budget
  readonly #spent = new Map<string, Budget & { since: number }>()

  constructor(limit: Budget) {
    this.#limit = limit
  }

  /**
   * Pays for a request before it is sent, so that neither parallel nor abandoned streams escape the count. The result
   * pays for output as it arrives. Text is counted at four characters a token, since servers need not report usage.
   */
  open({ kind, name }: Principal, characters: number): (characters: number) => void {
    // Generated code picks its own names, so all of it shares one budget.
    const key = kind === 'generated' ? kind : `${kind} ${name}`
    const earlier = this.#spent.get(key)
    const spent =
      earlier && Date.now() - earlier.since < hourMs ? earlier : { requests: 0, tokens: 0, since: Date.now() }
    this.#spent.set(key, spent)

    const { requests, tokens } = this.#limit
    const pay = (count: number): void => {
      if (spent.tokens + count / 4 > tokens || spent.requests > requests) {
        const message = `${name} is past its budget of ${requests} model requests and ${tokens} tokens an hour. Try again later.`
        throw new LlmError(message, 'BUDGET_EXCEEDED')
      }
      spent.tokens += count / 4
    }
    spent.requests++
    pay(characters)
    return pay
  }
}
