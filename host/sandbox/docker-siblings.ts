// When Cordon is itself in a container of the engine that it uses, the engine knows Cordon's files by other paths. This
// only works out what they should be; the probe's marker file proves them.
import { join, relative } from 'node:path'
import type Docker from 'dockerode'
import { isWithin, realPath, textOf } from './files.ts'

/** A folder in Cordon's container, and where the engine has it, if anywhere. */
export interface SharedFolder {
  inside: string
  onEngine?: string
}

/** Docker and Podman both mount /etc/hostname from a folder that is named after the container. */
export function ownContainerId(): string | undefined {
  return /containers\/([0-9a-f]{64})\/\S* \/etc\/hostname /.exec(textOf('/proc/self/mountinfo') ?? '')?.[1]
}

/** The innermost first. None if Cordon is in no container, or in another engine's. */
export async function sharedFolders(docker: Docker): Promise<SharedFolder[]> {
  const id = ownContainerId()
  const own =
    id &&
    (await docker
      .getContainer(id)
      .inspect()
      .catch(() => undefined))
  if (!own) return []
  const root = { inside: '/', onEngine: Object(own.GraphDriver?.Data).MergedDir as string | undefined }
  const mounts = own.Mounts.map(({ Destination, Source }) => ({ inside: realPath(Destination), onEngine: Source }))
  return [...mounts, root].sort((a, b) => b.inside.length - a.inside.length)
}

export function pathOnEngine(path: string, folders: readonly SharedFolder[] = []): string {
  if (folders.length === 0) return path
  const real = realPath(path)
  const { inside, onEngine } = folders.find((folder) => isWithin(real, folder.inside))!
  if (onEngine) return join(onEngine, relative(inside, real))
  throw new Error(`the engine has no source path for ${real}; put it on a volume of Cordon's container`)
}
