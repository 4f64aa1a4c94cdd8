import type { ResultBlock } from '../../sdk/index.ts'

export const requiredString = { type: 'string', required: true } as const
export const requiredInteger = { type: 'integer', required: true } as const
export const requiredBoolean = { type: 'boolean', required: true } as const

/** The schema of an object with exactly these properties. */
export function record<const Properties>(properties: Properties): {
  type: 'object'
  additionalProperties: false
  properties: Properties
} {
  return { type: 'object', additionalProperties: false, properties }
}

/** One text block, with a line for each part that is not empty. */
export function lines(...parts: (string | false | undefined)[]): ResultBlock[] {
  return [{ type: 'text', text: parts.filter(Boolean).join('\n') }]
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`
}
