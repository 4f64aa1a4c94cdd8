// DSH's "surface" is the events that carry a message. Cordon's only ever append: it compacts by `history/replace`.
import type { Message } from '../contracts/messages.ts'
import type { AssistantMessage, SessionEvent } from '../contracts/sessions.ts'

type SurfaceEvent = SessionEvent & { surfaceOp?: unknown }

export function isSurfaceEligibleType(type: string): boolean {
  return type === 'user/message' || type === 'assistant/message' || type === 'tool/result'
}

export function isSurfaceEvent({ type }: SurfaceEvent): boolean {
  return isSurfaceEligibleType(type)
}

export function isAppendSurfaceEvent({ type, surfaceOp = 'append' }: SurfaceEvent): boolean {
  return isSurfaceEligibleType(type) && surfaceOp === 'append'
}

export function isReplacementSurfaceEvent(event: SurfaceEvent): boolean {
  return isSurfaceEvent(event) && !isAppendSurfaceEvent(event)
}

export function deriveEventMessage({ type, data }: SessionEvent): Message | null {
  if (!isSurfaceEligibleType(type)) return null
  return type === 'user/message' ? (data as Message) : (data as AssistantMessage).message
}
