// What two peers say to each other, as JSON. A call's `id` is the caller's, and every later message about it repeats it.
import type { ErrorData } from './errors.ts'

export interface Call {
  type: 'call'
  /** 0 when no answer is expected. */
  id: number
  /** A name, or the handle of a callback. */
  to: string | number
  method?: string
  /** By position. An array could not tell `undefined` from `null`. */
  args: Record<number, unknown>
  /** The handle of the agent whose context the call was made through. */
  scope?: number
}

export type Message =
  | Call
  | { type: 'ok'; id: number; value?: unknown }
  | { type: 'error'; id: number; error: ErrorData }
  | { type: 'items'; id: number; items: unknown[] }
  /** The reader of a stream has taken a batch, or has left. */
  | { type: 'more' | 'stop'; id: number }
  | { type: 'undo'; id: number }
  /** Here `id` is the handle of a signal. */
  | { type: 'abort'; id: number; reason: ErrorData }

export function isMessage(value: unknown): value is Message {
  const message = value as Message | null
  if (!Number.isSafeInteger(message?.id)) return false
  switch (message!.type) {
    case 'call': {
      const { to, method, args, scope } = message as Call
      const isAddressed = typeof to === 'number' || (typeof to === 'string' && typeof method === 'string')
      return (
        isAddressed && typeof args === 'object' && args !== null && (scope === undefined || Number.isInteger(scope))
      )
    }
    case 'items':
      return Array.isArray((message as { items: unknown }).items)
    default:
      return ['ok', 'error', 'more', 'stop', 'undo', 'abort'].includes(message!.type)
  }
}
