// Installs a package's dependencies. npm sees a manifest of our writing, and none of the package's own settings.
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { suppliedName } from '../../sdk/dsh/names.ts'
import { isMapping } from '../loader/rows.ts'
import { isBuiltIn, mcpClient, packageNameOf, type Manifest } from './entry.ts'
import { npm, type Surroundings } from './programs.ts'
import { assertSelfContained, filesOf, refusal } from './tree.ts'

interface LockedPackage {
  resolved?: string
  hasInstallScript?: boolean
  dependencies?: Ranges
  optionalDependencies?: Ranges
  peerDependencies?: Ranges
  peerDependenciesMeta?: Record<string, { optional?: boolean }>
}

export interface NpmLock {
  packages: Record<string, LockedPackage>
}

type Ranges = Record<string, string>

const notHostCode =
  /(^|\/)(node_modules|\.[^/]*|client|tests?|__tests__|scripts|docs|examples)$|(^|[./-])(client|test|spec|config|d)\.[cm]?[jt]sx?$/
const loadsByName =
  /(?:^\s*(?:import|export)\s+(?!type\s)[^'"();]*?|\b(?:import|require)\(\s*|\bname:\s*)['"]([@\w][^'"\s]*)['"]/gm
const notFromRegistry = /^(?!npm:)[\w+.@-]+:|^[.~]?\/|^\.\.|^[\w-]+\/[\w.-]+(#|$)/

/** The packages that the host half seems to load. */
function importsOf(root: string): Set<string> {
  const sources = filesOf(root, (name) => notHostCode.test(name)).filter(
    ({ name, stats }) => stats.isFile() && /\.([cm]?[jt]s|ya?ml)$/.test(name),
  )
  const texts = sources.map(({ name }) => readFileSync(join(root, name), 'utf8'))
  return new Set(texts.flatMap((text) => Array.from(text.matchAll(loadsByName), ([, name]) => packageNameOf(name!))))
}

/**
 * DSH supplies a plugin's peers, and a build takes in its development dependencies. Here either is installed if the
 * code imports it and it can be had.
 */
function wantedBy(root: string, manifest: Manifest, forBuild: boolean): Record<string, Ranges> {
  const listed = (field: string): [string, string][] =>
    Object.entries(isMapping(manifest[field]) ? manifest[field] : {})
      .map(([name, range]): [string, string] => [name, String(range)])
      .filter(
        ([name]) =>
          !['cordon-harness', mcpClient].includes(name) && !isBuiltIn(name) && (forBuild || !suppliedName(name)),
      )
  const required = listed('dependencies').filter(([name]) => !name.startsWith('@deepseek-ai/'))
  const foreign = required.find(([, range]) => notFromRegistry.test(range) && !/^file:(?!.*\.\.)[\w.]/.test(range))
  if (foreign) {
    const remedy = 'Publish it to a registry, or put it inside the package as file:./FOLDER.'
    throw refusal(`The dependency ${foreign[0]} is ${foreign[1]}, which Cordon does not install. ${remedy}`)
  }
  const imported = importsOf(root)
  const implied = ['devDependencies', 'peerDependencies', 'dependencies'].flatMap(listed)
  const optional = [
    ...implied.filter(([name]) => forBuild || imported.has(name)),
    ...listed('optionalDependencies'),
  ].filter(([name, range]) => !notFromRegistry.test(range) && !required.some(([other]) => other === name))
  return { dependencies: Object.fromEntries(required), optionalDependencies: Object.fromEntries(optional) }
}

function fromRegistry(ranges: Ranges = {}): Ranges {
  return Object.fromEntries(Object.entries(ranges).filter(([, range]) => !notFromRegistry.test(range)))
}

/** The installed packages that the host half can reach, by their paths. */
function reachable(root: string, { packages }: NpmLock): [string, LockedPackage][] {
  const byName = Map.groupBy(Object.entries(packages), ([path]) => path.split('node_modules/').at(-1)!)
  const names = importsOf(root)
  const found: [string, LockedPackage][] = []
  for (const name of names) {
    for (const entry of byName.get(name) ?? []) {
      found.push(entry)
      for (const next of Object.keys(entry[1].dependencies ?? {})) names.add(next)
    }
  }
  return found
}

/** What those import and leave to their user. npm would add every peer: most of DSH, and a browser half's frameworks. */
function missingPeers(root: string, lock: NpmLock): Ranges {
  const peers = reachable(root, lock).flatMap(([path, { peerDependencies = {}, peerDependenciesMeta }]) => {
    const isMissing = (name: string): boolean =>
      !peerDependenciesMeta?.[name]?.optional &&
      ![root, join(root, path)].some((folder) => existsSync(join(folder, 'node_modules', name)))
    const missing = Object.entries(peerDependencies).filter(([name]) => isMissing(name))
    if (missing.length === 0 || !path.startsWith('node_modules/') || !existsSync(join(root, path))) return []
    const wanted = wantedBy(join(root, path), { peerDependencies: Object.fromEntries(missing) }, false)
    return Object.entries(wanted.optionalDependencies!)
  })
  const ranges = new Map<string, string>()
  for (const [name, range] of peers) ranges.set(name, ranges.has(name) ? both(ranges.get(name)!, range) : range)
  return Object.fromEntries(ranges)
}

/** The versions that are in both ranges, or in a few of the ways to be so. */
function both(first: string, second: string): string {
  if (first === second) return first
  const ways = first.split('||').flatMap((one) => second.split('||').map((other) => `${one.trim()} ${other.trim()}`))
  return [...new Set(ways)].slice(-100).join(' || ')
}

export async function installDependencies(
  root: string,
  manifest: Manifest,
  { locked, forBuild }: { locked?: unknown; forBuild: boolean },
  around: Surroundings,
): Promise<NpmLock | undefined> {
  const wanted = wantedBy(root, manifest, forBuild)
  const count = Object.values(wanted).flatMap(Object.keys).length
  if (count === 0) return undefined
  around.notify(`Installing ${count} ${count === 1 ? 'dependency' : 'dependencies'}, without their scripts`)
  const [manifestFile, lockFile] = [join(root, 'package.json'), join(root, 'package-lock.json')]
  for (const name of ['.npmrc', 'package-lock.json', 'npm-shrinkwrap.json', 'yarn.lock']) {
    rmSync(join(root, name), { force: true, recursive: true })
  }
  renameSync(manifestFile, `${root}.json`)
  if (locked) writeFileSync(lockFile, JSON.stringify(locked))
  const flags = ['--legacy-peer-deps', '--no-install-links', '--package-lock', '--omit-lockfile-registry-resolved']
  const install = async (peers: Ranges): Promise<NpmLock> => {
    const optionalDependencies = { ...wanted.optionalDependencies, ...peers }
    writeFileSync(manifestFile, JSON.stringify({ name: 'plugin', private: true, ...wanted, optionalDependencies }))
    await npm([locked ? 'ci' : 'install', ...flags, '--include=optional'], root, around)
    assertSelfContained(root)
    return existsSync(lockFile) ? JSON.parse(readFileSync(lockFile, 'utf8')) : { packages: {} }
  }
  const first = await install(fromRegistry((locked as NpmLock | undefined)?.packages?.['']?.optionalDependencies))
  const peers = locked ? {} : missingPeers(root, first)
  const lock = Object.keys(peers).length > 0 ? await install(peers) : first

  // A dependency's own dependency could name an archive among the user's files.
  const stolen = Object.entries(lock.packages).find(([, { resolved = '' }]) => /^file:(\/|~|.*\.\.)/.test(resolved))
  if (stolen) throw refusal(`The dependency ${stolen[0]} is a file outside the package. Do not trust it.`)
  for (const file of [lockFile, join(root, 'node_modules', '.package-lock.json')]) rmSync(file, { force: true })
  renameSync(`${root}.json`, manifestFile)
  return lock
}
