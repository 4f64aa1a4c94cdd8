import type { FsLocation, FsProvider, FsTarget } from '../../../sdk/contracts/fs.ts'
import { isInside } from '../../../sdk/paths.ts'

export const fsFacade = {
  processPath: (_remote: FsProvider, target: FsTarget): string => target.targetKey,
  fileUrl: (_remote: FsProvider, target: FsTarget): string =>
    `file://${target.targetKey.split('/').map(encodeURIComponent).join('/')}`,
  contains: (_remote: FsProvider, parent: FsTarget, child: FsTarget): boolean =>
    isInside(parent.targetKey, child.targetKey),
  /** The text comes in one piece, within the limit of `readText`. */
  async streamText(remote: FsProvider, location: FsLocation, signal?: AbortSignal): Promise<AsyncIterable<string>> {
    const text = await remote.readText(location, signal)
    return (async function* () {
      yield text
    })()
  },
}
