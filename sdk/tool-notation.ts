// The short notation for a tool's arguments and output: its types, and its translation to JSON Schema.
import { HarnessError } from './errors.ts'
import { fixedLimits } from './limits.ts'

type Json = null | boolean | number | string | Json[] | { [key: string]: Json }

interface Annotations {
  description?: string
  title?: string
  /** Shown to the model, never applied. */
  default?: unknown
  examples?: unknown
}

interface Scalar<Name, Value> {
  type: Name
  enum?: readonly Value[]
  const?: Value
}

export type ValueSchemaSpec = Annotations &
  (
    | Scalar<'string', string>
    | Scalar<'number' | 'integer', number>
    | Scalar<'boolean', boolean>
    | Scalar<'null', null>
    | { type: 'array'; items?: ValueSchemaSpec }
    | { type: 'object'; properties?: ParameterSchemaSpec; additionalProperties: boolean }
    | { type: 'json' }
    | { oneOf: readonly [ValueSchemaSpec, ValueSchemaSpec, ...ValueSchemaSpec[]] }
  )

export interface ParameterSchemaSpec {
  [name: string]: ValueSchemaSpec & { required?: true }
}

interface ScalarTypes {
  string: string
  number: number
  integer: number
  boolean: boolean
  null: null
}

/** The values that a node accepts. */
export type InferValue<Node> = ValueSchemaSpec extends Node
  ? Json
  : Node extends { const: infer Value } | { enum: readonly (infer Value)[] }
    ? Value
    : Node extends { type: infer Name extends keyof ScalarTypes }
      ? ScalarTypes[Name]
      : Node extends { type: 'array' }
        ? (Node extends { items: infer Item } ? InferValue<Item> : Json)[]
        : Node extends { type: 'object' }
          ? InferObject<Node>
          : Node extends { oneOf: readonly (infer Branch)[] }
            ? InferValue<Branch>
            : Json

type InferObject<Node> = Node extends { properties: infer Properties }
  ? InferArgs<Properties> & (Node extends { additionalProperties: true } ? Record<string, Json> : unknown)
  : Record<string, Node extends { additionalProperties: true } ? Json : never>

type RequiredNames<Spec> = { [Name in keyof Spec]: Spec[Name] extends { required: true } ? Name : never }[keyof Spec]
type Flatten<T> = { [Key in keyof T]: T[Key] } & unknown

/** The object that a map of named nodes accepts. */
export type InferArgs<Spec> = Flatten<
  { [Name in RequiredNames<Spec>]: InferValue<Spec[Name]> } & {
    [Name in Exclude<keyof Spec, RequiredNames<Spec>>]?: InferValue<Spec[Name]>
  }
>

type Schema = Record<string, unknown>

const maxDepth = fixedLimits.toolSchemaDepth
const annotationKeys = ['description', 'title', 'default', 'examples']
const scalarChecks: Record<string, (value: unknown) => boolean> = {
  string: (value) => typeof value === 'string',
  number: (value) => Number.isFinite(value),
  integer: (value) => Number.isInteger(value),
  boolean: (value) => typeof value === 'boolean',
  null: (value) => value === null,
}

export function parameterSchemaSpecToJsonSchema(spec: ParameterSchemaSpec, path = 'parameters'): Schema {
  return { type: 'object', ...translateProperties(spec, path, 0) }
}

export function valueSchemaSpecToJsonSchema(spec: ValueSchemaSpec, path = 'schema'): Schema {
  return translate(spec, path, 0)
}

function refuse(path: string, problem: string): never {
  throw new HarnessError(`${path} ${problem}`, 'UNSUPPORTED_SCHEMA')
}

function asRecord(value: unknown, path: string): Schema {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) refuse(path, 'must be an object')
  return value as Schema
}

function translateProperties(spec: unknown, path: string, depth: number): Schema {
  const required: string[] = []
  const entries = Object.entries(asRecord(spec, path)).map(([name, property]) => {
    const { required: flag, ...node } = asRecord(property, `${path}.${name}`)
    if (flag === true) required.push(name)
    else if (flag !== undefined) refuse(`${path}.${name}.required`, 'must be true, or left out for an optional value')
    return [name, translate(node, `${path}.${name}`, depth + 1)]
  })
  return { properties: Object.fromEntries(entries), ...(required.length > 0 && { required }) }
}

function translate(spec: unknown, path: string, depth: number): Schema {
  if (depth > maxDepth) refuse(path, `is circular, or nested more than ${maxDepth} deep`)
  const node = asRecord(spec, path)
  const schema = translateShape(node, path, depth)
  for (const [key, value] of Object.entries(node)) {
    if (value === undefined || key === 'type') continue
    if (annotationKeys.includes(key)) schema[key] = value
    else if (key === 'required') refuse(`${path}.required`, 'belongs on each property, as `required: true`')
    else if (!Object.hasOwn(schema, key)) refuse(`${path}.${key}`, 'is not part of the notation; remove it')
  }
  return schema
}

function translateShape(node: Schema, path: string, depth: number): Schema {
  const { type, oneOf, items, properties, additionalProperties } = node
  if (oneOf !== undefined) {
    if (type !== undefined) refuse(path, 'takes either type or oneOf')
    if (!Array.isArray(oneOf) || oneOf.length < 2) refuse(`${path}.oneOf`, 'needs two or more alternatives')
    return { oneOf: oneOf.map((branch, index) => translate(branch, `${path}.oneOf[${index}]`, depth + 1)) }
  }
  switch (type) {
    case 'json':
      return {}
    case 'array':
      return items === undefined ? { type } : { type, items: translate(items, `${path}.items`, depth + 1) }
    case 'object':
      if (typeof additionalProperties !== 'boolean') refuse(`${path}.additionalProperties`, 'must be true or false')
      if (properties === undefined) return { type, additionalProperties }
      return { type, additionalProperties, ...translateProperties(properties, `${path}.properties`, depth) }
    default:
      return translateScalar(node, path)
  }
}

function translateScalar(node: Schema, path: string): Schema {
  const { type, enum: choices, const: constant } = node
  if (typeof type !== 'string' || !Object.hasOwn(scalarChecks, type)) {
    refuse(`${path}.type`, 'must be string, number, integer, boolean, null, array, object or json')
  }
  const fits = scalarChecks[type]!
  if (choices !== undefined && !(Array.isArray(choices) && choices.length > 0 && choices.every(fits))) {
    refuse(`${path}.enum`, `must list one or more ${type} values`)
  }
  if (constant !== undefined && !fits(constant)) refuse(`${path}.const`, `must be of type ${type}`)
  return { type, ...(choices !== undefined && { enum: choices }), ...(constant !== undefined && { const: constant }) }
}
