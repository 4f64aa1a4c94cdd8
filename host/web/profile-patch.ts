// What the user changes in the web app is written to the profile's patch, where it can be read and undone by hand.
import { join } from 'node:path'
import type { YAMLMap } from 'yaml'
import { UserError } from '../errors.ts'
import { patchFileName } from '../loader/catalogue.ts'
import { everyEntry } from '../loader/entries.ts'
import type { Row } from '../loader/index.ts'
import { editPatchFile, isEditOf } from '../loader/patch-file.ts'
import type { Places } from './places.ts'

/** Whether the profile's patch comes after the row, and has the last word on this field. */
export function canPatch({ insertedBy, setBy }: Row, field: 'disabled' | 'config'): boolean {
  return [insertedBy, setBy[field]].every((origin) => !['home', 'patch'].includes(origin?.layer.kind ?? ''))
}

export function requirePatchable(row: Row, field: 'disabled' | 'config'): void {
  if (canPatch(row, field)) return
  throw new UserError(`${(row.setBy[field] ?? row.insertedBy).position} has the last word. Change it there.`)
}

/** Each change keeps the rest of the file, and resolves when every workspace has taken it in. */
export class ProfilePatch {
  readonly #places: Places
  readonly #file: string

  constructor(places: Places, profile: string) {
    this.#places = places
    this.#file = join(places.home, 'profiles', profile, patchFileName)
  }

  /** Throws if a later file sets this host row's config, which would hide whatever is written here. */
  requireConfigurable(id: string): void {
    const entries = this.#places.running().flatMap(({ compositions }) => everyEntry(compositions.host.entries()))
    for (const { row } of entries) if (row.id === id) requirePatchable(row, 'config')
  }

  /** Gives the function that puts back what was there. Undefined as the value removes it. */
  async set(id: string, path: string[], value: unknown): Promise<() => Promise<unknown>> {
    let before: unknown
    await editPatchFile(this.#file, (patches, document) => {
      let item = patches.items.findLast((each) => isEditOf([id], each))
      if (!item) patches.add((item = document.createNode({ id }) as YAMLMap))
      before = item.getIn(path, true)
      if (value === undefined) item.deleteIn(path)
      else item.setIn(path, document.createNode(value))
      patches.items = patches.items.filter((each) => each !== item || item!.items.length > 1)
    })
    await Promise.all(this.#places.running().map(({ compositions }) => compositions.reload([this.#file])))
    return () => this.set(id, path, before)
  }
}
