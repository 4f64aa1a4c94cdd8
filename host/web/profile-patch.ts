// What the user changes in the web app is written to the profile's patch, where it can be read and undone by hand.
import { join } from 'node:path'
import { isMap, isSeq, parseDocument, type Document, type YAMLMap } from 'yaml'
import { UserError } from '../errors.ts'
import { withFileLock } from '../files/lock.ts'
import { readIfPresent, writePrivateFile } from '../files/private-file.ts'
import { patchFileName } from '../loader/catalogue.ts'
import type { Places } from './places.ts'

/** Sets one value of a row, keeping the rest of the file, and resolves when every workspace has taken it in. */
export async function patchRow(
  places: Places,
  profile: string,
  id: string,
  path: string[],
  value: unknown,
): Promise<void> {
  const file = join(places.home, 'profiles', profile, patchFileName)
  await withFileLock(`${file}.lock`, async () => {
    const document: Document = parseDocument(readIfPresent(file) ?? '')
    if (document.errors.length === 0 && document.toJS() === null) document.contents = document.createNode([])
    const { contents, errors } = document
    if (errors.length > 0 || !isSeq(contents)) throw new UserError(`${file} is not a list of patches. Repair it first.`)
    let item = contents.items.findLast((each): each is YAMLMap => isMap(each) && each.get('id') === id)
    if (!item) contents.add((item = document.createNode({ id }) as YAMLMap))
    item.setIn(path, document.createNode(value))
    await writePrivateFile(file, document.toString({ lineWidth: 0 }))
  })
  await Promise.all(places.running().map(({ compositions }) => compositions.reload([file])))
}
