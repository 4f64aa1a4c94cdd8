import { dirname } from 'node:path'

export function* selfAndAncestors(folder: string): Generator<string> {
  yield folder
  if (dirname(folder) !== folder) yield* selfAndAncestors(dirname(folder))
}
