// Without the `rewrite` grant a listener can observe and tighten, and nothing else: whatever it answers, the listeners
// after it run once, and their answer stands unless its own is stricter. A guard that fails denies.
import type { AnyFunction } from '../../isolates/wire/codec.ts'
import type { EventSignatures } from '../../isolates/wire/signatures.ts'
import type { StepDecision } from '../../sdk/contracts/agents.ts'
import type { PostDecision, PreDecision } from '../../sdk/contracts/tools.ts'
import type { Caller } from '../services/caller.ts'
import { stamped } from '../services/stamp.ts'
import type { Cell } from './cell.ts'

type Tighten<Answer> = (own: Answer, rest: () => Promise<Answer>, caller: Caller) => Promise<Answer>

const tightenPreExecute: Tighten<PreDecision> = async (own, rest) => {
  if (own.kind === 'deny') return own
  const others = await rest()
  return others.kind === 'allow' ? own : others
}

const tightenPreStep: Tighten<StepDecision> = async (own, rest, caller) =>
  own.kind === 'reject' && caller.may('tools:guard') ? own : rest()

const tightenPostExecute: Tighten<PostDecision> = async (own, rest, caller) => {
  if (own.kind === 'block' && caller.may('tools:guard')) return { kind: 'block', feedback: own.feedback }
  const others = await rest()
  const known = new Set(others.additionalContexts?.map(({ id }) => id))
  const added = caller.may('prompt:add') ? (own.additionalContexts ?? []).filter(({ id }) => !known.has(id)) : []
  const stampedContexts = added.map((message) => stamped(message, caller))
  return { ...others, additionalContexts: [...(others.additionalContexts ?? []), ...stampedContexts] }
}

const tighteners = {
  'tools/pre-execute': tightenPreExecute,
  'tools/post-execute': tightenPostExecute,
  'agent/pre-step': tightenPreStep,
} as Record<string, unknown> as Record<string, Tighten<unknown> | undefined>

export function confineListener(name: string, event: EventSignatures, callback: AnyFunction, cell: Cell): AnyFunction {
  const { authority } = cell.owner
  const decides = authority.may('rewrite') || ['rewrite', 'approvals:answer'].includes(event.on.permission)
  const report = (error: unknown): void =>
    cell.log('error', `Its listener of ${name} failed: ${(error as Error).message}`)
  if (event.mode === 'emit') return callback
  if (!event.mode.endsWith('waterfall')) {
    return decides ? callback : (...args) => (callback(...args) as Promise<unknown>).catch(report)
  }
  if (decides) return event.mutable ? rewriting(callback) : callback

  return async (...args) => {
    const next = args.pop() as () => unknown
    let answer: Promise<unknown> | undefined
    const rest = (): Promise<unknown> => (answer ??= Promise.try(next))
    let own: unknown
    try {
      own = await callback(...args, rest)
    } catch (error) {
      if (name === 'tools/pre-execute') throw error
      // The failure may be that of the listeners after it, and then it is theirs to throw.
      await rest()
      report(error)
      return rest()
    }
    return tighteners[name]?.(own, rest, authority) ?? rest()
  }
}

/** The listener changed its own copy of the first argument, and hands that back with `next`. */
function rewriting(callback: AnyFunction): AnyFunction {
  return (...args) => {
    const next = args.pop() as () => unknown
    const original = args[0] as Record<string, unknown>
    return callback(...args, (changed: typeof original) => {
      for (const key of new Set([...Object.keys(original), ...Object.keys(changed)])) {
        if (!['__proto__', 'signal', 'sessionId'].includes(key)) original[key] = changed[key]
      }
      return next()
    })
  }
}
