// The one place where layers are applied, for start-up, reloads and --dump-config alike. An id names at most one row
// across both trees, and a patch item either applies whole or changes nothing.
import { UserError } from '../errors.ts'
import { oneLine } from '../terminal-text.ts'
import { suggest } from '../text/nearest.ts'
import type { LayerFile, PatchItem } from './layer-file.ts'
import { flatten, isMapping, type Layer, type Row } from './rows.ts'

export interface PatchRules {
  /** Rows of others that a third-party bundle may change. */
  readonly mayEdit?: readonly string[]
  /** Makes every row that the layer inserts required. */
  readonly required?: boolean
  /** Receives the error of a row or an item that is then left out. Without it the error is thrown. */
  readonly skip?: (error: UserError) => void
}

export class Patcher {
  readonly host: Row[] = []
  readonly preset: Row[] = []
  /** Items aimed at a row that only another preset or profile has. */
  readonly unused: { id: string; position: string }[] = []
  readonly #byId = new Map<string, Row>()
  /** Rows that unused items would have added. */
  readonly #unusedIds = new Set<string>()
  readonly #idsElsewhere: (layer: Layer) => ReadonlySet<string>

  constructor(presetRows: Row[], idsElsewhere: (layer: Layer) => ReadonlySet<string>) {
    this.#idsElsewhere = idsElsewhere
    for (const row of presetRows) this.#insert(this.preset, row, {})
  }

  apply(file: LayerFile, rules: PatchRules = {}): void {
    for (const item of file.patchItems()) {
      attempt(rules, item.insert ?? [], () => {
        if (item.id === undefined) return this.#insertAll(this.host, item.insert!, rules)
        const target = this.#byId.get(item.id)
        if (!target) return this.#miss(file, item, item.id)
        checkTarget(file, item, target, rules)
        if (item.insert) this.#insertAll(target.children!, item.insert, rules)
        else this.#edit(file, item, target, rules)
      })
    }
  }

  #insertAll(siblings: Row[], rows: Row[], rules: PatchRules): void {
    for (const row of rows) attempt(rules, [row], () => this.#insert(siblings, row, rules))
  }

  #insert(siblings: Row[], row: Row, rules: PatchRules): void {
    this.#register([row], [], rules)
    siblings.push(row)
  }

  #edit(file: LayerFile, item: PatchItem, target: Row, rules: PatchRules): void {
    const { fields, setBy } = file.fields(item.raw, item.path, target.children !== undefined)
    if (fields.children) this.#register(fields.children, target.children!, rules)
    Object.assign(target, fields)
    Object.assign(target.setBy, setBy)
  }

  #register(rows: Row[], replaced: Row[], rules: PatchRules): void {
    const leaving = new Set(flatten(replaced))
    const arriving = new Map<string, Row>()
    for (const row of flatten(rows)) {
      const holder = arriving.get(row.id) ?? this.#byId.get(row.id)
      if (holder && !leaving.has(holder)) {
        const cause = `The id "${row.id}" is already used at ${holder.insertedBy.position}.`
        throw new UserError(oneLine(`${row.insertedBy.position}: ${cause} Give this row another id.`))
      }
      arriving.set(row.id, row)
    }
    for (const row of leaving) this.#byId.delete(row.id)
    for (const row of arriving.values()) {
      if (rules.required) row.required = true
      this.#byId.set(row.id, row)
    }
  }

  /** One patch serves sessions of every preset, so an id is a mistake only when none of them has it. */
  #miss(file: LayerFile, item: PatchItem, id: string): void {
    const elsewhere = this.#idsElsewhere(file.layer)
    if (!elsewhere.has(id) && !this.#unusedIds.has(id)) {
      const hint = item.name ? ' To add a row, list it under "- insert:".' : ''
      const match = suggest(id, new Set([...this.#byId.keys(), ...elsewhere]))
      throw file.error([...item.path, 'id'], `No row has the id "${id}". ${match}${hint}`)
    }
    file.fields(item.raw, item.path, false)
    for (const added of idsAddedBy(item)) this.#unusedIds.add(added)
    this.unused.push({ id, position: file.position(item.path) })
  }
}

/** The ids of the rows that an item inserts, or gives to a group as its new children. */
export function idsAddedBy(item: PatchItem): string[] {
  const listed = (rows: unknown): string[] =>
    (Array.isArray(rows) ? rows : [])
      .filter(isMapping)
      .flatMap((row) => (typeof row.id === 'string' ? [row.id, ...listed(row.config)] : []))
  return item.insert ? flatten(item.insert).map((row) => row.id) : listed(item.raw.config)
}

function checkTarget(file: LayerFile, item: PatchItem, target: Row, rules: PatchRules): void {
  const { owner } = file.layer
  const fail = (key: string, message: string): UserError => file.error([...item.path, key], message)
  const isGroup = target.children !== undefined
  if (owner !== undefined && target.insertedBy.layer.owner !== owner && !rules.mayEdit?.includes(target.id)) {
    throw fail('id', `${owner} may change only its own rows, not "${target.id}". To allow it, copy this to your patch.`)
  }
  if (item.insert && !isGroup)
    throw fail('id', `"${target.id}" is not a group. Remove "id" to insert at the top level.`)
  if (item.name !== undefined && item.name !== target.name) {
    const remedy = 'To swap the plugin, disable this row and insert another.'
    throw fail('name', `Row "${target.id}" is ${target.name}, not ${item.name}. ${remedy}`)
  }
  if ((item.group ?? isGroup) !== isGroup) {
    throw fail('group', `A patch cannot change whether "${target.id}" is a group. Disable it and insert another row.`)
  }
}

/** Runs one change. It may be left out on failure only if the rules say so and it adds no required row. */
function attempt(rules: PatchRules, rows: Row[], change: () => void): void {
  try {
    change()
  } catch (error) {
    if (!rules.skip || !(error instanceof UserError)) throw error
    const mustRun = rules.required || flatten(rows).some((row) => row.required)
    if (rows.length > 0 && mustRun) throw error
    rules.skip(error)
  }
}
