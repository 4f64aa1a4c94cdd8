// A plugin in a monorepo leans on the packages beside it. Those are copied into it, so that one digest covers them.
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { basename, dirname, join, matchesGlob, normalize, relative, resolve } from 'node:path'
import { suppliedName } from '../../sdk/dsh/names.ts'
import { selfAndAncestors } from '../bundler/ancestors.ts'
import { isMapping } from '../loader/rows.ts'
import { isWithin, realPath } from '../sandbox/files.ts'
import { readYaml } from '../text/yaml.ts'
import { copyFolder } from './archive.ts'
import { manifestOf, type Manifest } from './entry.ts'
import { importsOf, rangesIn, type Ranges } from './imports.ts'
import { packageName } from './lockfile.ts'
import { assertSelfContained, filesOf } from './tree.ts'

export interface Repository {
  top: string
  /** The plugin's place in it. */
  folder: string
  /** Where not all of it came with the plugin, the patterns of the folders that did, or with `!` did not. */
  members?: string[]
}

export const siblingsFolder = 'cordon-siblings'

const fields = ['dependencies', 'optionalDependencies', 'peerDependencies', 'devDependencies']
/** The user named the plugin and not its siblings, whose folders may hold their keys. */
const keyFiles = /(^|\/)\.(env(rc|\..*)?|npmrc)$/
const inRepository = /^(workspace|link|portal):|^(file:)?\.\.(\/|$)/

function pnpmSettings(top: string): Record<string, unknown> {
  const file = join(top, 'pnpm-workspace.yaml')
  const value = existsSync(file) && isWithin(realPath(file), realPath(top)) && readYaml(file).value
  return isMapping(value) ? value : {}
}

function isMember(folder: string, { top, members }: Repository): boolean {
  if (!members) return true
  const place = relative(top, folder)
  const matches = (pattern: string): boolean => matchesGlob(place, normalize(`${pattern}/.`))
  // `!a/**` leaves out `a` itself too.
  const leavesOut = (pattern: string): boolean => matches(pattern) || matches(pattern.replace(/\/\*\*$/, ''))
  const { listed = [], excluded = [] } = Object.groupBy(members, (each) => (each[0] === '!' ? 'excluded' : 'listed'))
  return place !== '' && listed.some(matches) && !excluded.some((pattern) => leavesOut(pattern.slice(1)))
}

/** Around a folder on this machine are the user's own files, so only a workspace that lists it counts. */
export function workspaceAround(folder: string): Repository {
  for (const top of [...selfAndAncestors(folder)].slice(1)) {
    const { workspaces } = manifestOf(top) ?? {}
    const listed = [pnpmSettings(top).packages, Object(workspaces).packages ?? workspaces].flat()
    const members = listed.filter((each) => typeof each === 'string')
    if (isMember(folder, { top, folder, members })) return { top, folder, members }
  }
  return { top: folder, folder }
}

/** By folder, the shallowest first. */
export function packagesIn(repository: Repository): [folder: string, manifest: Manifest][] {
  return filesOf(repository.top, (name) => /(^|\/)(node_modules|\.[^/]*|fixtures)$/.test(name))
    .filter(({ name, stats }) => stats.isFile() && basename(name) === 'package.json')
    .map(({ name }) => dirname(join(repository.top, name)))
    .filter((folder) => isMember(folder, repository))
    .sort((a, b) => a.split('/').length - b.split('/').length)
    .map((folder) => [folder, manifestOf(folder) ?? {}])
}

/**
 * Copies in the packages of its repository that the plugin depends on, and those in `mounted` that it does not declare.
 * Gives their folders by name, their places in the repository, and its manifest with the ranges that `catalog:` means.
 */
export async function takeSiblings(
  root: string,
  manifest: Manifest,
  mounted: string[],
  open: () => Promise<Repository>,
  home: string,
): Promise<{ manifest: Manifest; siblings: Ranges; places: string[] }> {
  const ranges = fields.flatMap((field) => rangesIn(manifest, field))
  const undeclared = mounted.filter(
    (name) =>
      packageName.test(name) &&
      name !== manifest.name &&
      !name.startsWith('@deepseek-ai/') &&
      !ranges.some(([other]) => other === name),
  )
  const leans = ranges.some(
    ([name, range]) => !suppliedName(name) && (inRepository.test(range) || range.startsWith('catalog:')),
  )
  if (!leans && undeclared.length === 0) return { manifest, siblings: {}, places: [] }
  const repository = await open()
  const packages = packagesIn(repository)
  const { catalog, catalogs } = pnpmSettings(repository.top)
  const taken = new Map<string, [string, Manifest]>()

  function take(name: string, place?: string): boolean {
    if (name === manifest.name || suppliedName(name) || !packageName.test(name)) return false
    const found = packages.find(([folder]) => folder === place) ?? packages.find(([, each]) => each.name === name)
    if (found && !taken.has(name)) taken.set(name, found)
    return found !== undefined
  }

  /** The manifest of `copy`, which came from `folder`, without the siblings that it has made us take. */
  function settled(original: Manifest, folder: string, copy: string): Manifest {
    const imported = importsOf(copy)
    const settle = (field: string): [string, string][] =>
      rangesIn(original, field).flatMap(([name, range]): [string, string][] => {
        const listName = /^catalog:(.*)/.exec(range)?.[1]
        const list = { default: catalog, ...Object(catalogs) }[listName || 'default']
        if (listName !== undefined) return [[name, String(Object(list)[name] ?? range)]]
        const isWanted = inRepository.test(range) && (field === 'dependencies' || imported.has(name))
        return isWanted && take(name, resolve(folder, range.replace(/^\w+:/, ''))) ? [] : [[name, range]]
      })
    return { ...original, ...Object.fromEntries(fields.map((field) => [field, Object.fromEntries(settle(field))])) }
  }

  const own = settled(manifest, repository.folder, root)
  for (const name of undeclared) take(name)
  const siblings: Ranges = {}
  rmSync(join(root, siblingsFolder), { recursive: true, force: true })
  for (const [name, [folder, original]] of taken) {
    const copy = join(root, (siblings[name] = join(siblingsFolder, name)))
    mkdirSync(dirname(copy), { recursive: true })
    copyFolder(folder, copy, home, keyFiles)
    assertSelfContained(copy)
    writeFileSync(join(copy, 'package.json'), JSON.stringify(settled(original, folder, copy)))
  }
  const places = Array.from(taken.values(), ([folder]) => relative(repository.top, folder) || '.')
  return { manifest: own, siblings, places }
}
