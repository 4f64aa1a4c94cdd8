// Changing one of the user's patch files, with its comments and its other items kept.
import { isMap, isSeq, parseDocument, type Document, type YAMLMap, type YAMLSeq } from 'yaml'
import { UserError } from '../errors.ts'
import { withFileLock } from '../files/lock.ts'
import { readIfPresent, writePrivateFile } from '../files/private-file.ts'

export function editPatchFile(file: string, change: (patches: YAMLSeq, document: Document) => unknown): Promise<void> {
  return withFileLock(`${file}.lock`, async () => {
    const document: Document = parseDocument(readIfPresent(file) ?? '')
    if (document.errors.length === 0 && document.toJS() === null) document.contents = document.createNode([])
    const { contents, errors } = document
    if (errors.length > 0 || !isSeq(contents)) throw new UserError(`${file} is not a list of patches. Repair it first.`)
    change(contents, document)
    await writePrivateFile(file, document.toString({ lineWidth: 0 }))
  })
}

/** Whether the item sets fields of one of these rows. One that inserts holds rows of the user's own. */
export function isEditOf(ids: string[], item: unknown): item is YAMLMap {
  return isMap(item) && ids.includes(item.get('id') as string) && !item.has('insert')
}
