import { LlmError } from '../errors.ts'
import { HarnessError } from './errors.ts'

export const CONTEXT_WINDOW_EXCEEDED_CODE = 'CONTEXT_WINDOW_EXCEEDED'
export const EMPTY_RESPONSE_CODE = 'EMPTY_RESPONSE'
export const INVALID_CREDENTIAL_CODE = 'INVALID_CREDENTIAL'
export const QUOTA_EXCEEDED_CODE = 'QUOTA'

export function isHarnessError(error: unknown): error is HarnessError {
  return error instanceof HarnessError
}

export function isContextWindowExceededError(detail: string): boolean {
  const namesTheLimit = /context.(length|window|size)|\b(prompt|input)\b|model.{0,3}context/i.test(detail)
  return (
    namesTheLimit &&
    /exceed|overflow|too.(long|large)|maximum.context/i.test(detail) &&
    !/rate.limit|quota/i.test(detail)
  )
}

export function isQuotaExceededError(detail: string): boolean {
  return (
    /quota|balance|credit|usage.limit/i.test(detail) &&
    /insufficient|exceed|exhaust|deplet|reached|out.of/i.test(detail)
  )
}

/** An error's message, followed by those of its causes. */
export function errorChain(error: unknown): string {
  const chain = new Set([error])
  for (const link of chain) if (link instanceof Error && link.cause != null) chain.add(link.cause)
  const messages = [...chain].map((link) => String((link as Partial<Error> | undefined)?.message || link))
  return [...new Set(messages)].join(': ')
}

type KeyCheck = { ok: true; value: string } | { ok: false; reason: 'empty' | 'illegalCharacters' }

export function normalizeApiKey(raw: string): KeyCheck {
  const value = raw.trim()
  return /^[!-~]+$/.test(value) ? { ok: true, value } : { ok: false, reason: value ? 'illegalCharacters' : 'empty' }
}

export function assertUsableApiKey(raw: string, plugin: string, reference: string): string {
  const key = normalizeApiKey(raw)
  if (key.ok) return key.value
  const problem = key.reason === 'empty' ? 'is empty' : 'has spaces or characters outside ASCII'
  throw new LlmError(`${plugin}: ${reference} ${problem}; set it to the key alone`, INVALID_CREDENTIAL_CODE)
}
