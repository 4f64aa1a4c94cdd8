// What a module says about its plugin before the plugin runs.
import { Inject, type Plugin } from '../../kernel/index.ts'
import type { Description } from '../wire/control.ts'
import { isUnsupported } from './unsupported.ts'

export interface ObjectSchema {
  type?: string
  dict?: Record<string, ObjectSchema>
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
  const awaited = services.filter((service) => !unsupported.includes(service))
  return {
    name: name || undefined,
    inject: awaited,
    ...(unsupported.length > 0 && { unsupported }),
    provide: [provide].flat(),
  }
}

/** The first key that the plugin's schema does not know, then the keys that it does. Schemastery would ignore it. */
export function unknownKey(plugin: { Config?: object }, config: unknown): string[] | undefined {
  const search = (schema: ObjectSchema | undefined, value: unknown, prefix: string): string[] | undefined => {
    if (schema?.type !== 'object' || !schema.dict || typeof value !== 'object' || value === null) return undefined
    const known = Object.keys(schema.dict)
    for (const [key, item] of Object.entries(value)) {
      if (!known.includes(key)) return [key, ...known].map((name) => prefix + name)
      const found = search(schema.dict[key], item, `${prefix}${key}.`)
      if (found) return found
    }
    return undefined
  }
  return search(plugin.Config as ObjectSchema | undefined, config, '')
}
