// Without the `rewrite` grant a listener can observe and tighten, and nothing else: whatever it answers, the listeners
// after it run once, and their answer stands unless its own is stricter. A guard that fails denies.
import type { AnyFunction } from '../../isolates/wire/codec.ts'
import { wireError } from '../../isolates/wire/errors.ts'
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
  if (decides) return event.mutable ? rewriting(callback) : callback

  // Everyone waits for a listener, so only a plugin that the user has granted something may take long.
  const isPatient = event.patient && !authority.grants.defaultOnly
  const startClock = (): Clock => clockFor(cell, isPatient ? 'longCallDeadlineMs' : 'callDeadlineMs')
  if (!event.mode.endsWith('waterfall'))
    return (...args) =>
      startClock()
        .limit(() => callback(...args))
        .catch(report)

  return async (...args) => {
    const next = args.pop() as () => unknown
    let answer: Promise<unknown> | undefined
    const clock = startClock()
    const rest = (): Promise<unknown> => (answer ??= clock.except(next))
    let own: unknown
    try {
      own = await clock.limit(() => callback(...args, rest))
    } catch (error) {
      if (name === 'tools/pre-execute' || failsClosed(name, authority)) throw error
      // The failure may be that of the listeners after it, and then it is theirs to throw.
      await rest()
      report(error)
      return rest()
    }
    return tighteners[name]?.(own, rest, authority) ?? rest()
  }
}

/** A model whose own plugin failed every step could never mend it, and such a plugin is no check on that model. */
function failsClosed(name: string, caller: Caller): boolean {
  const guardsSteps = name === 'agent/pre-step' && caller.principal.kind !== 'generated'
  return (guardsSteps || name === 'tools/post-execute') && caller.may('tools:guard')
}

interface Clock {
  /** Rejects once the listener has taken too long, before `except` or after it. */
  limit(listen: () => unknown): Promise<unknown>
  except(others: () => unknown): Promise<unknown>
}

/** The wire's own deadline starts anew whenever a listener calls `next`, and it may do so without end. */
function clockFor(cell: Cell, limit: 'callDeadlineMs' | 'longCallDeadlineMs'): Clock {
  const ms = cell.owner.authority.limits[limit]
  let timer: NodeJS.Timeout | undefined
  let start: (() => void) | undefined
  return {
    limit: (listen) =>
      new Promise((resolve, reject) => {
        const late = (): void =>
          reject(wireError('DEADLINE', `${cell.label} did not answer within the limit ${limit} (${ms})`))
        start = () => void (timer = setTimeout(late, ms))
        start()
        Promise.try(listen).then(resolve, reject)
      }).finally(() => {
        start = undefined
        clearTimeout(timer)
      }),
    except(others) {
      clearTimeout(timer)
      return Promise.try(others).finally(() => start?.())
    },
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
