// What the user changes in the web app is written to the profile's patch, where it can be read and undone by hand.
import { join } from 'node:path'
import { isMap, isSeq, parseDocument, type Document, type YAMLMap, type YAMLSeq } from 'yaml'
import { UserError } from '../errors.ts'
import { withFileLock } from '../files/lock.ts'
import { readIfPresent, writePrivateFile } from '../files/private-file.ts'
import { patchFileName } from '../loader/catalogue.ts'
import type { Row } from '../loader/index.ts'
import type { Places } from './places.ts'

/** Whether the profile's patch comes after the row, and has the last word on this field. */
export function canPatch({ insertedBy, setBy }: Row, field: 'disabled' | 'config'): boolean {
  return [insertedBy, setBy[field]].every((origin) => !['home', 'patch'].includes(origin?.layer.kind ?? ''))
}

/** Each change keeps the rest of the file, and resolves when every workspace has taken it in. */
export class ProfilePatch {
  readonly #places: Places
  readonly #file: string

  constructor(places: Places, profile: string) {
    this.#places = places
    this.#file = join(places.home, 'profiles', profile, patchFileName)
  }

  /** Gives the function that puts back what was there. Undefined as the value removes it. */
  async set(id: string, path: string[], value: unknown): Promise<() => Promise<unknown>> {
    let before: unknown
    await this.#edit((patches, document) => {
      let item = patches.items.findLast((each) => isFor([id], each))
      if (!item) patches.add((item = document.createNode({ id }) as YAMLMap))
      before = item.getIn(path, true)
      if (value === undefined) item.deleteIn(path)
      else item.setIn(path, document.createNode(value))
      patches.items = patches.items.filter((each) => each !== item || item!.items.length > 1)
    })
    return () => this.set(id, path, before)
  }

  /** A patch for a row that is gone would stop the next start. */
  forget(ids: string[]): Promise<void> {
    return this.#edit((patches) => (patches.items = patches.items.filter((each) => !isFor(ids, each))))
  }

  async #edit(change: (patches: YAMLSeq, document: Document) => unknown): Promise<void> {
    const file = this.#file
    await withFileLock(`${file}.lock`, async () => {
      const document: Document = parseDocument(readIfPresent(file) ?? '')
      if (document.errors.length === 0 && document.toJS() === null) document.contents = document.createNode([])
      const { contents, errors } = document
      if (errors.length > 0 || !isSeq(contents))
        throw new UserError(`${file} is not a list of patches. Repair it first.`)
      change(contents, document)
      await writePrivateFile(file, document.toString({ lineWidth: 0 }))
    })
    await Promise.all(this.#places.running().map(({ compositions }) => compositions.reload([file])))
  }
}

function isFor(ids: string[], item: unknown): item is YAMLMap {
  return isMap(item) && ids.includes(item.get('id') as string)
}
