// Turns one patch or preset file into checked values. Nothing that a user typed is dropped: a key or a value that has no
// meaning is an error with its position.
import { dirname } from 'node:path'
import type { UserError } from '../errors.ts'
import { suggest } from '../text/nearest.ts'
import { readYaml, type YamlFile, type YamlPath } from '../text/yaml.ts'
import { fieldNames, groupName, isMapping, JsExpression, jsTag, skillFolders } from './rows.ts'
import type { Layer, Origin, Row, RowFields } from './rows.ts'

const rowKeys = ['id', 'name', 'group', ...fieldNames]
const groupNames = [groupName, '@deepseek-ai/cordis-plugin-group']

/** An item of a patch list. What `config` means depends on the row that it is aimed at, so that is read later. */
export interface PatchItem {
  readonly path: YamlPath
  readonly id?: string
  readonly name?: string
  readonly group?: boolean
  readonly insert?: Row[]
  readonly raw: Record<string, unknown>
}

export class LayerFile {
  readonly layer: Layer
  readonly #yaml: YamlFile

  constructor(layer: Layer) {
    this.layer = layer
    this.#yaml = readYaml(layer.file, { tags: [{ tag: jsTag, resolve: (source) => new JsExpression(source, layer) }] })
  }

  position(path: YamlPath): string {
    return this.#yaml.position(path)
  }

  error(path: YamlPath, message: string): UserError {
    return this.#yaml.error(path, message)
  }

  /** The file as a list of rows. */
  rows(): Row[] {
    return this.#rows(this.#yaml.value, [])
  }

  /** The file as a patch list. */
  patchItems(): PatchItem[] {
    return this.#list(this.#yaml.value, []).map((value, index) => {
      const path = [index]
      const raw = this.#keyed(value, path, [...rowKeys, 'insert'])
      const id = this.#text(raw, path, 'id')
      if (!('insert' in raw)) {
        const { owner } = this.layer
        const { customSkillDirs, bundledSkillDir } = Object(raw.config)
        // This is how a package adds skills to DSH. Here it gets a row of its own for them.
        if (owner !== undefined && id === 'skill-filesystem' && (customSkillDirs || bundledSkillDir)) {
          const row = {
            id: `${owner.replace(/^@/, '').replace('/', '-')}-skills`,
            name: skillFolders,
            config: raw.config,
          }
          return { path, insert: [this.#row(row, path)], raw }
        }
        if (id === undefined) throw this.error(path, 'Give the "id" of the row to change, or "insert" to add rows.')
        return { path, id, name: this.#text(raw, path, 'name'), group: this.#flag(raw, path, 'group'), raw }
      }
      const stray = Object.keys(raw).find((key) => key !== 'id' && key !== 'insert')
      if (stray) throw this.error([...path, stray], `"${stray}" cannot stand beside "insert". Indent it under a row.`)
      return { path, id, insert: this.#rows(raw.insert, [...path, 'insert']), raw }
    })
  }

  /** The fields that a row or a patch item sets. An empty value is present and `undefined`, so that it clears. */
  fields(raw: Record<string, unknown>, path: YamlPath, isGroup: boolean): { fields: RowFields; setBy: Row['setBy'] } {
    const fields: RowFields = {}
    const setBy: Row['setBy'] = {}
    for (const key of fieldNames) {
      if (!(key in raw)) continue
      const at = [...path, key]
      const value = raw[key] ?? undefined
      setBy[key] = this.#origin(at)
      if (key === 'config' && isGroup) fields.children = this.#rows(value, at)
      else if (key === 'config' || value === undefined) fields[key] = value as undefined
      else if (key === 'disabled' && value instanceof JsExpression) fields.disabled = value
      else if (key === 'disabled' || key === 'required') fields[key] = this.#flag(raw, path, key)
      else if (key === 'inject') fields.inject = this.#inject(value, at)
      else if (key === 'isolate') fields.isolate = this.#isolate(value, at)
      else if (isMapping(value)) fields.intercept = value
      else throw this.error(at, '"intercept" maps service names to settings, as in "fs: { readOnly: true }".')
    }
    return { fields, setBy }
  }

  #rows(list: unknown, listPath: YamlPath): Row[] {
    return this.#list(list, listPath).map((value, index) => this.#row(value, [...listPath, index]))
  }

  #row(value: unknown, path: YamlPath): Row {
    const raw = this.#keyed(value, path, rowKeys)
    const group = this.#flag(raw, path, 'group')
    const name = this.#text(raw, path, 'name') ?? (group ? groupName : undefined)
    if (name === undefined) throw this.error(path, 'This row has no "name". Give a package or a path such as ./x.ts.')
    const isGroup = groupNames.includes(name)
    if ((group ?? isGroup) !== isGroup) {
      throw this.error([...path, 'group'], `"group: true" and "name: ${groupName}" go together. Set both or neither.`)
    }
    const { fields, setBy } = this.fields(raw, path, isGroup)
    return {
      id: this.#text(raw, path, 'id') ?? name,
      name,
      ...(isGroup && { children: [] }),
      ...fields,
      baseDir: dirname(this.layer.file),
      insertedBy: this.#origin(path),
      setBy,
    }
  }

  #inject(value: unknown, path: YamlPath): Record<string, unknown> {
    if (isMapping(value)) return value
    if (Array.isArray(value) && value.every((name) => typeof name === 'string' && name !== '')) {
      return Object.fromEntries(value.map((name) => [name, null]))
    }
    throw this.error(path, '"inject" takes a list of service names, as in "inject: [tools, fs]".')
  }

  #isolate(value: unknown, path: YamlPath): Record<string, true | string> {
    const usage = '"isolate" maps each service to true or to the name of a realm, as in "fs: true".'
    if (!isMapping(value)) throw this.error(path, usage)
    const realms = Object.entries(value).filter(([, realm]) => realm !== false)
    for (const [service, realm] of realms) {
      if (realm !== true && (typeof realm !== 'string' || realm === '')) throw this.error([...path, service], usage)
    }
    return Object.fromEntries(realms) as Record<string, true | string>
  }

  #list(value: unknown, path: YamlPath): unknown[] {
    if (value == null) return []
    if (!Array.isArray(value)) throw this.error(path, 'Expected a list. Start each item with "- ".')
    return value
  }

  #keyed(value: unknown, path: YamlPath, keys: string[]): Record<string, unknown> {
    if (!isMapping(value)) throw this.error(path, 'Expected keys with values, as in "- id: my-row".')
    const unknown = Object.keys(value).find((key) => !keys.includes(key))
    if (unknown === undefined) return value
    throw this.error([...path, unknown], `Unknown key "${unknown}". ${suggest(unknown, keys)}`)
  }

  #text(raw: Record<string, unknown>, path: YamlPath, key: string): string | undefined {
    const value = raw[key]
    if (value === undefined || (typeof value === 'string' && value !== '')) return value
    const problem =
      value === null || value === '' ? 'is empty. Give it a value.' : 'must be plain text. Put it in quotes.'
    throw this.error([...path, key], `"${key}" ${problem}`)
  }

  #flag(raw: Record<string, unknown>, path: YamlPath, key: string): boolean | undefined {
    const value = raw[key] ?? undefined
    if (value === undefined || typeof value === 'boolean') return value
    throw this.error([...path, key], `"${key}" must be true or false, without quotes.`)
  }

  #origin(path: YamlPath): Origin {
    return { layer: this.layer, position: this.position(path) }
  }
}
