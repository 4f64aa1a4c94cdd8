// Where a package can come from. To add a kind of source, add an entry to `sourceKinds`: the rest is the same for all.
import { createReadStream, existsSync, mkdirSync, readdirSync, statSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import parseSpec from 'npm-package-arg'
import { UserError } from '../errors.ts'
import { sessionSource } from '../generated/keep.ts'
import { realPath } from '../sandbox/files.ts'
import { oneLine } from '../terminal-text.ts'
import { copyFolder, unpack } from './archive.ts'
import { git, npm, type Surroundings } from './programs.ts'
import { workspaceAround, type Repository } from './siblings.ts'
import { refusal } from './tree.ts'

export interface PackageSource {
  /** Means the same from any folder. */
  spec: string
  /** The spec without its version. Grants carry over only to a package of the same origin. */
  origin: string
  /** Makes the folder `target`, and gives the spec that would fetch the same content. Beside it is scratch space. */
  fetch(target: string): Promise<string>
  /** After `fetch`: what the package was a part of, if it was. */
  repository?(): Promise<Repository | undefined>
}

/** Gives undefined for text that is not its kind. */
type SourceKind = (text: string, around: Surroundings) => PackageSource | undefined

const sourceKinds: SourceKind[] = [sessionSource, repository, download, local, registry]

export function parseSource(text: string, around: Surroundings): PackageSource {
  for (const kind of sourceKinds) {
    const source = kind(text, around)
    if (source) return source
  }
  throw new UserError(oneLine(`"${text}" is not a folder, a tarball, a Git URL or an npm name. Check its spelling.`))
}

function specOf(text: string): parseSpec.Result | undefined {
  try {
    return parseSpec(text)
  } catch {
    return undefined
  }
}

function pathOf(text: string, { cwd, env }: Surroundings): string {
  if (text.startsWith('file://')) return fileURLToPath(text)
  return resolve(cwd, text.replace(/^(file|link):/, '').replace(/^~(?=\/|$)/, env.HOME ?? homedir()))
}

function local(text: string, around: Surroundings): PackageSource | undefined {
  const path = pathOf(text, around)
  const isCertain = /^([./~]|file:|link:)|\.(tgz|tar|tar\.gz)$/.test(text)
  if (!isCertain && !existsSync(join(path, 'package.json'))) return undefined
  async function fetch(target: string): Promise<string> {
    if (!existsSync(path)) throw new UserError(oneLine(`${path} does not exist. Check the path.`))
    if (statSync(path).isDirectory()) {
      // Before a mistyped path has a whole home folder copied.
      if (!existsSync(join(path, 'package.json'))) throw noManifest(path)
      copyFolder(path, target, around.home)
    } else if (/\.[cm]?[jt]s$/.test(path)) throw noManifest(path)
    else await unpack(createReadStream(path), target, path)
    return path
  }
  const repository = async (): Promise<Repository | undefined> =>
    statSync(path).isDirectory() ? workspaceAround(realPath(path)) : undefined
  return { spec: path, origin: withoutVersion(path), fetch, repository }
}

export function noManifest(source: string): UserError {
  const remedy = 'Give the folder that holds one (URL#path:FOLDER in a repository), or make one: cordon plugin new NAME'
  return new UserError(oneLine(`${source} has no readable package.json. ${remedy}`))
}

function withoutVersion(place: string): string {
  return place.replace(/-\d+\.\d+\.\d+[\w.-]*\.(tgz|tar\.gz)$/, '')
}

function download(url: string, { signal }: Surroundings): PackageSource | undefined {
  if (!/^https?:\/\//.test(url)) return undefined
  async function fetchArchive(target: string): Promise<string> {
    const deadline = AbortSignal.any([AbortSignal.timeout(600_000), ...(signal ? [signal] : [])])
    const response = await fetch(url, { signal: deadline }).catch((error: Error) => {
      throw refusal(`${url} cannot be fetched: ${(error.cause as Error)?.message ?? error.message}. Check the URL.`)
    })
    if (!response.ok || !response.body) throw refusal(`${url} answered ${response.status}. Check the URL.`)
    await unpack(response.body, target, url)
    return url
  }
  return { spec: url, origin: withoutVersion(url), fetch: fetchArchive }
}

function registry(text: string, around: Surroundings): PackageSource | undefined {
  const { name, type } = specOf(text.replace(/^npm:/, '')) ?? {}
  if (!name || name.startsWith('-') || !['tag', 'version', 'range'].includes(type!)) return undefined
  const spec = text.replace(/^npm:/, '')
  async function fetch(target: string): Promise<string> {
    const folder = join(dirname(target), 'download')
    mkdirSync(folder)
    const [{ version }] = JSON.parse(await npm(['pack', '--json', '--', spec], folder, around))
    await unpack(createReadStream(join(folder, readdirSync(folder)[0]!)), target, spec)
    return `npm:${name}@${version}`
  }
  return { spec: `npm:${spec}`, origin: `npm:${name}`, fetch }
}

/** `URL#REF`, `URL#path:FOLDER` and `URL#REF&path:FOLDER`, or the address of a folder's page on GitHub. */
function repository(text: string, around: Surroundings): PackageSource | undefined {
  const spelled = text.replace(/^(https:\/\/github\.com\/[^/]+\/[^/]+)\/tree\/([^/]+)\/?(.*)/, '$1#$2&path:$3')
  const [address = '', fragment] = spelled.split('#')
  const url = gitUrl(address, fragment !== undefined, around)
  if (!url) return undefined
  const parts = (fragment ?? '').split(/&|::/).filter(Boolean)
  const ref = parts.find((part) => !part.startsWith('path:'))
  const folder = (parts.find((part) => part.startsWith('path:')) ?? '').replace(/^path:\/*|\/+$/g, '')
  const specAt = (at?: string): string =>
    `git+${url}#${[at, folder && `path:${folder}`].filter(Boolean).join('&')}`.replace(/#$/, '')

  let whole: (() => Promise<Repository>) | undefined
  async function fetch(target: string): Promise<string> {
    const bare = join(dirname(target), 'repository')
    const archive = join(dirname(target), 'repository.tar')
    const run = (...args: string[]): Promise<string> => git(args, bare, around)
    mkdirSync(bare)
    await run('init', '--quiet', '--bare')
    const wanted = await run('fetch', '--quiet', '--depth=1', '--', url!, ref ?? 'HEAD').then(
      () => 'FETCH_HEAD',
      // Not every server gives out a commit by its id, and none by a short one.
      async (error: unknown) => {
        if (!ref || !/^[0-9a-f]{7,64}$/.test(ref)) throw error
        await run('fetch', '--quiet', '--', url!, '+refs/heads/*:refs/heads/*', '+refs/tags/*:refs/tags/*')
        return ref
      },
    )
    const commit = await run('rev-parse', '--verify', `${wanted}^{commit}`)
    const extract = async (part: string, place: string): Promise<void> => {
      await run('archive', '--prefix=package/', `--output=${archive}`, `${commit}:${part}`)
      await unpack(createReadStream(archive), place, text)
    }
    await run('rev-parse', '--verify', `${commit}:${folder}`).catch(() => {
      throw refusal(`${url} has no folder "${folder}" at ${commit.slice(0, 7)}. Check the path and the ref.`)
    })
    await extract(folder, target)
    const top = join(dirname(target), 'whole')
    if (folder) whole = () => extract('', top).then(() => ({ top, folder: join(top, folder) }))
    return specAt(commit)
  }
  return { spec: specAt(ref), origin: specAt(), fetch, repository: async () => whole?.() }
}

function gitUrl(address: string, hasFragment: boolean, around: Surroundings): string | undefined {
  if (address.startsWith('git+')) return address.slice('git+'.length)
  if (/^(git|ssh):\/\/|^\w[\w.-]*@[\w.-]+:(?!\/\/)./.test(address) && !/@(npm|file|github):/.test(address))
    return address
  const isRepository = hasFragment || /\.git\/?$/.test(address)
  if (/^https?:/.test(address) && isRepository) return address
  const path = pathOf(address, around)
  if (existsSync(path) || address.startsWith('file:')) return isRepository ? pathToFileURL(path).href : undefined
  if (/\.(tgz|tar|tar\.gz)$/.test(address)) return undefined
  const { hosted } = specOf(address) ?? {}
  return hosted ? `https://${hosted.domain}/${hosted.user}/${hosted.project}.git` : undefined
}
