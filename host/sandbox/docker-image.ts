import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import type Docker from 'dockerode'
import { packageRoot } from '../paths.ts'
import { oneLine } from '../terminal-text.ts'
import type { BackendOptions } from './types.ts'

const shippedImages = ['base', 'developer', 'remote']

interface ProgressEvent {
  stream?: string
  status?: string
  progress?: string
  error?: string
}

async function inspect(docker: Docker, name: string): Promise<Docker.ImageInspectInfo | undefined> {
  try {
    return await docker.getImage(name).inspect()
  } catch (error) {
    if ((error as { statusCode?: number }).statusCode === 404) return undefined
    throw error
  }
}

function follow(docker: Docker, stream: NodeJS.ReadableStream, options: BackendOptions): Promise<void> {
  return new Promise((resolve, reject) => {
    const onEvent = (event: ProgressEvent): void => {
      if (event.error) reject(new Error(event.error))
      const line = oneLine(event.stream ?? event.status ?? '', 120)
      if (/^(Step |Pulling from|Pull complete|Fetched )/.test(line)) options.progress?.(line)
    }
    docker.modem.followProgress(stream, (error) => (error ? reject(error) : resolve()), onEvent)
  })
}

/** How to get an image, and its name afterwards. A shipped image's tag changes with its Dockerfile and its base. */
function recipe(docker: Docker, name: string, base?: string): { tag: string; make(): Promise<NodeJS.ReadableStream> } {
  if (!shippedImages.includes(name)) {
    // Without a tag the engine would pull every one.
    const tag = /[:@][^/]*$/.test(name) ? name : `${name}:latest`
    return { tag, make: () => docker.pull(tag) }
  }
  const context = join(packageRoot, 'sandbox-images', name)
  const digest = createHash('sha256')
    .update(readFileSync(join(context, 'Dockerfile')))
    .update(base ?? '')
  const tag = `cordon-sandbox:${name}-${digest.digest('hex').slice(0, 12)}`
  const buildargs: Record<string, string> = base ? { CORDON_BASE_IMAGE: base } : {}
  return { tag, make: () => docker.buildImage({ context, src: ['Dockerfile'] }, { t: tag, buildargs, forcerm: true }) }
}

/** Finds the image that the options name, building or pulling it on first use. */
export async function ensureImage(docker: Docker, options: BackendOptions): Promise<Docker.ImageInspectInfo> {
  const name = options.image ?? 'base'
  const { tag, make } = recipe(docker, name, options.env.CORDON_BASE_IMAGE)
  const present = await inspect(docker, tag)
  if (present) return present
  options.progress?.(`Preparing the sandbox image ${tag}. This happens once.`)
  try {
    await follow(docker, await make(), options)
    return await docker.getImage(tag).inspect()
  } catch (error) {
    throw new Error(`cannot get the image ${name}: ${(error as Error).message}`, { cause: error })
  }
}
