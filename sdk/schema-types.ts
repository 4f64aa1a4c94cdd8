// Writes a JSON Schema as a TypeScript type, for a model to read. What TypeScript cannot say becomes `unknown`.

export type Schema = Record<string, unknown>

/** Gives a schema's type where the caller knows a better one, such as its name. */
export type Naming = (schema: Schema) => string | undefined

const maxDepth = 24

export function typeOf(schema: unknown, named: Naming = () => undefined, depth = 0): string {
  if (typeof schema !== 'object' || schema === null || depth > maxDepth) return 'unknown'
  const { type, enum: values, anyOf, oneOf, allOf, items } = schema as Schema
  const inner = (part: unknown): string => typeOf(part, named, depth + 1)
  const options = oneOf ?? anyOf
  const name = named(schema as Schema)
  if (name) return name
  if ('const' in schema) return JSON.stringify(schema.const)
  if (Array.isArray(values)) return values.map((value) => JSON.stringify(value)).join(' | ') || 'never'
  if (Array.isArray(options) && !('properties' in schema)) return options.map(inner).join(' | ') || 'never'
  if (Array.isArray(allOf) && !type) return allOf.map((part) => `(${inner(part)})`).join(' & ') || 'unknown'
  if (Array.isArray(type)) return type.map((each) => inner({ ...schema, type: each })).join(' | ') || 'never'
  if (type === 'array') return `Array<${inner(items)}>`
  if (type === 'object' || 'properties' in schema) return objectType(schema as Schema, inner)
  if (type === 'integer') return 'number'
  return ['string', 'number', 'boolean', 'null'].includes(type as string) ? (type as string) : 'unknown'
}

function objectType(schema: Schema, inner: (part: unknown) => string): string {
  const { properties, required, additionalProperties, patternProperties } = schema
  const members = Object.entries(Object(properties)).map(([key, part]) => {
    const mark = Array.isArray(required) && required.includes(key) ? '' : '?'
    return `${docComment(Object(part).description)}${propertyKey(key)}${mark}: ${inner(part)}`
  })
  if (members.length === 0) {
    const rest = Object.values(Object(patternProperties))[0] ?? additionalProperties
    return rest === false ? '{}' : `Record<string, ${inner(rest)}>`
  }
  const oneLine = `{ ${members.join('; ')} }`
  return oneLine.includes('\n') ? `{\n${indent(members.join('\n'))}\n}` : oneLine
}

export function propertyKey(name: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(name) ? name : JSON.stringify(name)
}

/** With its line break, or nothing. */
export function docComment(text: unknown): string {
  return typeof text === 'string' && text ? `/** ${text.replaceAll('*/', '*\\/')} */\n` : ''
}

export function indent(text: string): string {
  return text.replace(/^(?=.)/gm, '  ')
}
