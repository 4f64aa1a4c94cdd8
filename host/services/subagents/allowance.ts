// Bounds what subagents cost. All that descend from one turn draw on the same count and the same tokens.
import type { SubagentLimits } from '../../../sdk/contracts/subagents.ts'
import { HarnessError } from '../../../sdk/errors.ts'
import type { Scope } from '../caller.ts'
import { ancestorsOf, rootOf } from '../lineage.ts'
import type { LiveAgent } from '../live-agent.ts'

const defaults = { maxDepth: 2, maxSteps: 50, maxSubagents: 20, maxTokens: 10_000_000 }

export interface Allowance {
  maxSteps: number
  /** Gives the reason to stop, once the tokens are used up. */
  spend(tokens: number): string | undefined
}

export class Allowances {
  readonly #used = new WeakMap<Scope, { turn: number; subagents: number; tokens: number }>()

  /** Throws unless the parent may start one more. */
  take({ session, options }: LiveAgent, limits: SubagentLimits): Allowance {
    const { maxDepth, maxSteps, maxSubagents, maxTokens } = { ...defaults, ...limits }
    const root = rootOf(session)
    const turn = root.lastTurn
    if (this.#used.get(root)?.turn !== turn) this.#used.set(root, { turn, subagents: 0, tokens: 0 })
    const used = this.#used.get(root)!
    const spend = (tokens: number): string | undefined =>
      (used.tokens += tokens) < maxTokens
        ? undefined
        : `This turn's subagents have used their ${maxTokens} tokens (maxTokens).`

    const refusal =
      (ancestorsOf(session).length >= maxDepth && `Subagents may be nested ${maxDepth} deep (maxDepth).`) ||
      (used.subagents >= maxSubagents && `This turn has started its ${maxSubagents} subagents (maxSubagents).`) ||
      spend(0)
    if (refusal) throw new HarnessError(`${refusal} Do the work yourself.`, 'SUBAGENT_LIMIT')
    used.subagents++
    return { maxSteps: Math.min(maxSteps, options.maxSteps ?? Infinity), spend }
  }
}
