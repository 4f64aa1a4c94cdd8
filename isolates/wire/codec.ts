// Converts between values and JSON by their shapes. Only a position that the contract marks can hold a handle, so no
// data can pass for one.
import { wireError } from './errors.ts'
import type { Shape, Signature } from './signatures.ts'

export type AnyFunction = (...args: unknown[]) => unknown

/** What one direction of one call does with the things that JSON cannot hold. */
export interface Converter {
  callback(value: unknown, signature: Signature, holder: unknown): unknown
  signal(value: unknown): unknown
  object(value: unknown, kind: string): unknown
  bytes(value: unknown): unknown
  history(value: unknown): unknown
}

export function convert(shape: Shape | null, value: unknown, converter: Converter, holder?: unknown): unknown {
  if (shape === null || value === undefined) return value
  switch (shape.is) {
    case 'nothing':
      return undefined
    case 'record': {
      if (typeof value !== 'object' || value === null) return value
      const record: Record<string, unknown> = {}
      for (const [name, field] of shape.fields) {
        const converted = convert(field, (value as typeof record)[name], converter, value)
        if (converted !== undefined) record[name] = converted
      }
      return record
    }
    case 'list':
      return Array.isArray(value) ? value.map((item) => convert(shape.item, item, converter)) : value
    case 'callback':
      if (shape.orData && typeof value !== 'function' && typeof value !== 'object') return value
      return converter.callback(value, shape.signature, holder)
    case 'object':
      return converter.object(value, shape.kind)
    default:
      return converter[shape.is](value)
  }
}

export function idOf(reference: unknown): number {
  const id = (reference as { $?: unknown } | null)?.$
  if (!Number.isSafeInteger(id)) throw wireError('BAD_HANDLE', 'A handle was expected')
  return id as number
}

export function isDeeperThan(limit: number, value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false
  if (limit === 0) return true
  for (const item of Array.isArray(value) ? value : Object.values(value)) if (isDeeperThan(limit - 1, item)) return true
  return false
}

// An isolate loads Buffer on first use.
export function toBase64(bytes: unknown): string {
  if (!ArrayBuffer.isView(bytes)) throw wireError('BAD_ARGUMENTS', 'A Uint8Array was expected')
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString('base64')
}

export function fromBase64(text: unknown): Uint8Array {
  if (typeof text !== 'string') throw wireError('BAD_ARGUMENTS', 'Bytes were expected')
  return Buffer.from(text, 'base64')
}
