// Installs a package's dependencies. npm sees a manifest of our writing, and none of the package's own settings.
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { suppliedManifest, suppliedName } from '../../sdk/dsh/names.ts'
import { findBuiltin } from '../plugins/builtins.ts'
import { isBuiltIn, manifestOf, mcpClient, standIns, type Manifest } from './entry.ts'
import { importsOf, rangesIn, type Loads, type Ranges } from './imports.ts'
import { packageName } from './lockfile.ts'
import { npm, type Surroundings } from './programs.ts'
import { assertSelfContained, refusal } from './tree.ts'

export interface LockedPackage {
  resolved?: string
  link?: boolean
  os?: string[]
  cpu?: string[]
  /** Ours: it was installed, and is not for some platforms only. */
  isExpected?: boolean
  hasInstallScript?: boolean
  dependencies?: Ranges
  optionalDependencies?: Ranges
  peerDependencies?: Ranges
  peerDependenciesMeta?: Record<string, { optional?: boolean }>
}

export interface NpmLock {
  packages: Record<string, LockedPackage>
}

export interface Needs {
  loads: Loads
  /** The folders of the packages that were copied in, by name. */
  siblings: Ranges
  forBuild: boolean
  locked?: unknown
}

const notFromRegistry = /^(?!npm:)[\w+.@-]+:|^[.~]?\/|^\.\.|^[\w-]+\/[\w.-]+(#|$)/
const inPackage = /^file:(?!.*\.\.)[\w.]/

/** Cordon has its own, or no use for one. */
function isLeftOut(name: string): boolean {
  return name === 'cordon-harness' || standIns.has(name) || isBuiltIn(name) || findBuiltin(name) !== undefined
}

/** Not every package of DSH's was published at every release. */
function rangeInDsh(name: string): string {
  return name.startsWith('@deepseek-ai/dsh-') ? `${suppliedManifest.version} || ^0.1.0-rc.0` : '*'
}

/**
 * DSH supplies a plugin's peers, and a build takes in its development dependencies. Here either is installed if the
 * code imports it. Only the lack of what the plugin needs to start is a failure.
 */
function wantedBy(root: string, manifest: Manifest, { loads, forBuild }: Partial<Needs> = {}): Record<string, Ranges> {
  const isDsh = (name: string): boolean => name.startsWith('@deepseek-ai/')
  // A built-in takes the place of such a package's row, but not of its exports.
  const isLibrary = (name: string): boolean => isDsh(name) && name !== mcpClient && loads?.byCode.has(name) === true
  const isWanted = (name: string): boolean => (isLibrary(name) || !isLeftOut(name)) && (forBuild || !suppliedName(name))
  const listed = (field: string): [string, string][] => rangesIn(manifest, field).filter(([name]) => isWanted(name))
  const canBeHad = ([, range]: [string, string]): boolean => !notFromRegistry.test(range) || inPackage.test(range)
  const own = listed('dependencies').filter(([name]) => !isDsh(name))
  const required = own.filter(([name]) => loads?.atStart.has(name))
  const foreign = required.find((each) => !canBeHad(each))
  if (foreign) {
    const remedy = 'Publish it to a registry, or put it inside the package as file:./FOLDER.'
    throw refusal(`The dependency ${foreign[0]} is ${foreign[1]}, which Cordon does not install. ${remedy}`)
  }
  const imported = importsOf(root)
  // DSH gives a plugin the release that it has, whichever one the plugin names as its peer. Beside an open range, npm
  // drops the others, and then finds no prerelease.
  const asInDsh = ([name, range]: [string, string]): [string, string] =>
    !forBuild && name.startsWith('@deepseek-ai/dsh-') && !notFromRegistry.test(range)
      ? [name, `${range.replace(/^(\*|x|latest|>=0(\.0){0,2})?$/, '>=0.0.1')} || ${rangeInDsh(name)}`]
      : [name, range]
  const implied = [...['devDependencies', 'peerDependencies'].flatMap(listed).map(asInDsh), ...listed('dependencies')]
  const ofDsh = [...(loads?.ever ?? [])].filter((name) => isDsh(name) && isWanted(name) && !/dsh-client-/.test(name))
  const optional = [
    ...ofDsh.filter((name) => packageName.test(name)).map((name): [string, string] => [name, rangeInDsh(name)]),
    ...implied.filter(([name]) => forBuild || imported.has(name) || loads?.ever.has(name)),
    ...own,
    ...listed('optionalDependencies'),
  ].filter((each) => canBeHad(each) && !required.some(([name]) => name === each[0]))
  return { dependencies: Object.fromEntries(required), optionalDependencies: Object.fromEntries(optional) }
}

export function notInstalled(root: string, manifest: Manifest): string[] {
  const names = rangesIn(manifest, 'dependencies').map(([name]) => name)
  return names.filter(
    (name) => !isLeftOut(name) && !suppliedName(name) && !existsSync(join(root, 'node_modules', name)),
  )
}

function fromRegistry(ranges: Ranges = {}): Ranges {
  return Object.fromEntries(Object.entries(ranges).filter(([, range]) => !notFromRegistry.test(range)))
}

/** The installed packages that these lead to, by their paths. */
export function reachable(from: Set<string>, { packages }: NpmLock): [string, LockedPackage][] {
  const byName = Map.groupBy(Object.entries(packages), ([path]) => path.split('node_modules/').at(-1)!)
  const names = new Set(from)
  const found: [string, LockedPackage][] = []
  for (const name of names) {
    for (const entry of byName.get(name) ?? []) {
      found.push(entry)
      const { dependencies, optionalDependencies } = (entry[1].link && packages[entry[1].resolved!]) || entry[1]
      for (const next of Object.keys({ ...dependencies, ...optionalDependencies })) names.add(next)
    }
  }
  return found
}

/** What those import and leave to their user. npm would add every peer: most of DSH, and a browser half's frameworks. */
function missingPeers(root: string, lock: NpmLock, { ever }: Loads): Ranges {
  const peers = reachable(importsOf(root).union(ever), lock).flatMap(
    ([path, { peerDependencies = {}, peerDependenciesMeta }]) => {
      const isMissing = (name: string): boolean =>
        !peerDependenciesMeta?.[name]?.optional &&
        ![root, join(root, path)].some((folder) => existsSync(join(folder, 'node_modules', name)))
      const missing = Object.entries(peerDependencies).filter(([name]) => isMissing(name))
      if (missing.length === 0 || !path.startsWith('node_modules/') || !existsSync(join(root, path))) return []
      const wanted = wantedBy(join(root, path), { peerDependencies: Object.fromEntries(missing) })
      return Object.entries(fromRegistry(wanted.optionalDependencies))
    },
  )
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

/** npm passes over an optional package that it cannot fetch, and most are optional here. Notes what a restore must find. */
function assertRestored(root: string, { name }: Manifest, { packages }: NpmLock): void {
  for (const [path, each] of Object.entries(packages)) {
    const isThere = existsSync(join(root, path))
    if (each.isExpected && !isThere) {
      const remedy = `Check your registry and try again, or run: cordon plugin update ${name}`
      throw refusal(`npm could not fetch ${path.split('node_modules/').at(-1)}, which the lockfile records. ${remedy}`)
    }
    if (path && isThere && !each.os && !each.cpu) each.isExpected = true
  }
}

export async function installDependencies(
  root: string,
  manifest: Manifest,
  needs: Needs,
  around: Surroundings,
): Promise<NpmLock | undefined> {
  const { locked, loads, siblings } = needs
  const wanted = wantedBy(root, manifest, needs)
  for (const [name, folder] of Object.entries(siblings)) {
    const sibling = manifestOf(join(root, folder))!
    const unused = { scripts: undefined, devDependencies: undefined, peerDependencies: undefined }
    const ever = importsOf(join(root, folder))
    const itsLoads = { atStart: new Set<string>(), ever, byCode: ever }
    const ours = { ...sibling, ...unused, ...wantedBy(join(root, folder), sibling, { loads: itsLoads }) }
    writeFileSync(join(root, folder, 'package.json'), JSON.stringify(ours))
    wanted.dependencies![name] = `file:${folder}`
    delete wanted.optionalDependencies![name]
  }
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
  const peers = locked ? {} : missingPeers(root, first, loads)
  const lock = Object.keys(peers).length > 0 ? await install(peers) : first
  assertRestored(root, manifest, lock)
  for (const file of [lockFile, join(root, 'node_modules', '.package-lock.json')]) rmSync(file, { force: true })
  renameSync(`${root}.json`, manifestFile)
  return lock
}
