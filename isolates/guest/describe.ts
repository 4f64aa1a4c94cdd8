// What a module says about its plugin before the plugin runs.
import { Inject, type Plugin } from '../../kernel/index.ts'
import type { Description } from '../wire/control.ts'
import { isLocal } from './dsh/load.ts'
import { isUnsupported } from './unsupported.ts'

export interface ObjectSchema {
  type?: string
  dict?: Record<string, ObjectSchema>
  /** The items of an array or a dictionary. */
  inner?: ObjectSchema
  /** The members of an intersection or a union. */
  list?: ObjectSchema[]
  /** Present when the schema is Zod's and not Schemastery's. */
  _zod?: { def: ZodDefinition }
}

interface ZodDefinition {
  type: string
  shape?: Record<string, ObjectSchema>
  catchall?: ObjectSchema
  element?: ObjectSchema
  valueType?: ObjectSchema
  innerType?: ObjectSchema
}

export function pluginOf(namespace: unknown): Plugin {
  const exported = Object(namespace).default ?? namespace
  // A module that was compiled to CommonJS keeps its default export one level down.
  const plugin = exported.__esModule ? (exported.default ?? exported) : exported
  if (typeof plugin === 'function' || typeof plugin?.apply === 'function') return plugin
  throw new TypeError('It exports no plugin. Export a function named apply, or a default function or class.')
}

export function describe({ name, inject, provide = [] }: Plugin): Description {
  const services = Object.keys(Inject.resolve(inject))
  const unsupported = services.filter(isUnsupported)
  const awaited = services.filter((service) => !unsupported.includes(service) && !isLocal(service))
  return {
    name: name || undefined,
    inject: awaited,
    ...(unsupported.length > 0 && { unsupported }),
    provide: [provide].flat(),
  }
}

/** The first key that the plugin's schema does not know, then the keys that it does. The schema would ignore it. */
export function unknownKey(plugin: { Config?: object }, config: unknown): string[] | undefined {
  const search = (schema: ObjectSchema | undefined, value: unknown, prefix: string): string[] | undefined => {
    if (!schema || typeof value !== 'object' || value === null) return undefined
    const { fields, items } = partsOf(schema)
    for (const [key, item] of Object.entries(value)) {
      if (fields && !Object.hasOwn(fields, key)) return [key, ...Object.keys(fields)].map((name) => prefix + name)
      const found = search(fields ? fields[key] : items, item, `${prefix}${key}.`)
      if (found) return found
    }
    return undefined
  }
  return search(plugin.Config as ObjectSchema | undefined, config, '')
}

/** `fields` are all the keys that a value may have, and `items` is the schema under any key. */
function partsOf(schema: ObjectSchema): { fields?: Record<string, ObjectSchema | undefined>; items?: ObjectSchema } {
  if (schema._zod) {
    const { shape, catchall, element, valueType, innerType } = schema._zod.def
    if (innerType) return partsOf(innerType)
    const isOpen = catchall !== undefined && catchall._zod?.def.type !== 'never'
    return { fields: isOpen ? undefined : shape, items: element ?? valueType }
  }
  const { type, dict, inner, list = [] } = schema
  if (type === 'object') return { fields: dict }
  if (type === 'array' || type === 'dict') return { items: inner }
  const members = type === 'intersect' || type === 'union' ? list.map((member) => partsOf(member).fields) : []
  if (members.length === 0 || members.includes(undefined)) return {}
  const fields = new Map<string, ObjectSchema | undefined>()
  // What lies under a key that several members have is left to the schema.
  for (const [key, field] of members.flatMap((member) => Object.entries(member!))) {
    fields.set(key, fields.has(key) ? undefined : field)
  }
  return { fields: Object.fromEntries(fields) }
}
