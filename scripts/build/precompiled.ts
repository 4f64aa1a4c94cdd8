// Puts what the contracts compile to in place of the modules that compile them.
import { Ajv } from 'ajv'
import standalone from 'ajv/dist/standalone/index.js'
import type { Plugin } from 'esbuild'
import { catalogue, schemas } from '../../isolates/wire/compile.ts'

/** A smaller schema costs less to repeat than to call. */
const sharedFromCharacters = 120

/** A schema that many others hold, as they do `Message`, becomes one function: far less code to load and to warm up. */
function validatorsModule(): string {
  const ajv = new Ajv({ strictTypes: false, inlineRefs: false, code: { source: true, esm: true } })
  const ids = new Map<string, string>()
  const idOf = (schema: object): string => {
    const text = JSON.stringify(schema)
    if (!ids.has(text)) {
      const whole = withReferences(schema)
      ids.set(text, `schema${ids.size}`)
      ajv.addSchema(whole, ids.get(text))
    }
    return ids.get(text)!
  }
  const refer = (schema: object): object =>
    JSON.stringify(schema).length < sharedFromCharacters ? schema : { $ref: idOf(schema) }
  function withReferences(schema: { properties?: Record<string, object>; items?: object; anyOf?: object[] }): object {
    const { properties, items, anyOf } = schema
    const fields = properties && Object.entries(properties).map(([name, field]) => [name, refer(field)])
    return {
      ...schema,
      ...(fields && { properties: Object.fromEntries(fields) }),
      ...(items && { items: refer(items) }),
      ...(anyOf && { anyOf: anyOf.map(refer) }),
    }
  }
  const names = schemas.map(idOf)
  const code = standalone.default(ajv, Object.fromEntries(names.map((name) => [`is${name}`, name])))
  return `${code}\nconst all = [${names.map((name) => `is${name}`)}]\nexport const validatorOf = (schema) => all[schema]`
}

/** Each entry is parsed when it is first used, since a cell uses few of them. */
function catalogueModule(): string {
  const tables = Object.entries(catalogue).map(([name, table]) => {
    const texts = Object.entries(table).map(([key, entry]) => [key, JSON.stringify(entry)])
    return `${name}: lazy(${JSON.stringify(texts)})`
  })
  return `function lazy(texts) {
    const table = {}
    for (const [key, text] of texts) {
      let entry
      Object.defineProperty(table, key, { enumerable: true, get: () => (entry ??= JSON.parse(text)) })
    }
    return table
  }
  export const catalogue = { ${tables} }`
}

export const precompiled: Plugin = {
  name: 'precompiled',
  setup(build) {
    build.onLoad({ filter: /isolates\/wire\/catalogue\.ts$/ }, () => ({ contents: catalogueModule() }))
    build.onLoad({ filter: /isolates\/wire\/control-signatures\.ts$/ }, () => ({
      contents: `export const control = JSON.parse(${JSON.stringify(JSON.stringify(catalogue.control))})`,
    }))
    build.onLoad({ filter: /isolates\/wire\/validators\.ts$/ }, () => ({ contents: validatorsModule() }))
  },
}
