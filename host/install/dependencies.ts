// Installs a package's dependencies. npm sees a manifest of our writing, and none of the package's own settings.
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { suppliedName } from '../../sdk/dsh/names.ts'
import { isMapping } from '../loader/rows.ts'
import { entriesOf } from '../sandbox/files.ts'
import { isBuiltIn, manifestOf, mcpClient, packageNameOf, type Manifest } from './entry.ts'
import { npm, type Surroundings } from './programs.ts'
import { assertSelfContained, filesOf, refusal } from './tree.ts'

export interface NpmLock {
  packages: Record<string, { resolved?: string; hasInstallScript?: boolean; optionalDependencies?: Ranges }>
}

type Ranges = Record<string, string>

const notHostCode =
  /(^|\/)(node_modules|\.[^/]*|client|tests?|__tests__|scripts|docs|examples)$|(^|[./-])(client|test|spec|config|d)\.[cm]?[jt]sx?$/
const loadsByName =
  /(?:^\s*(?:import|export)\s+(?!type\s)[^'"();]*?|\b(?:import|require)\(\s*|\bname:\s*)['"]([@\w][^'"\s]*)['"]/gm
const notFromRegistry =
  /^(file|link|workspace|portal|catalog|git\+?\w*|github|https?):|^[./~]\/|^\.\.|^[\w-]+\/[\w.-]+(#|$)/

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

function onlyDsh(ranges: Ranges = {}): Ranges {
  const isDsh = ([name, range]: [string, string]): boolean =>
    /^@deepseek-ai\/[\w-]+$/.test(name) && !notFromRegistry.test(range)
  return Object.fromEntries(Object.entries(ranges).filter(isDsh))
}

/** DSH's packages name one another as peers, since DSH holds them all. These are imported by an installed one. */
function missingPeers(root: string): Ranges {
  const scope = join(root, 'node_modules', '@deepseek-ai')
  const peers = entriesOf(scope).flatMap(({ name }) => {
    const { peerDependencies } = manifestOf(join(scope, name)) ?? {}
    return peerDependencies ? [wantedBy(join(scope, name), { peerDependencies }, false).optionalDependencies] : []
  })
  const all = Object.entries(onlyDsh(Object.assign({}, ...peers)))
  return Object.fromEntries(all.filter(([name]) => !existsSync(join(root, 'node_modules', name))))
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
  for (const name of ['.npmrc', 'package-lock.json', 'npm-shrinkwrap.json']) {
    rmSync(join(root, name), { force: true, recursive: true })
  }
  renameSync(manifestFile, `${root}.json`)
  if (locked) writeFileSync(lockFile, JSON.stringify(locked))
  const flags = ['--legacy-peer-deps', '--no-install-links', '--package-lock', '--omit-lockfile-registry-resolved']
  const install = (peers: Ranges): Promise<string> => {
    const optionalDependencies = { ...wanted.optionalDependencies, ...peers }
    writeFileSync(manifestFile, JSON.stringify({ name: 'plugin', private: true, ...wanted, optionalDependencies }))
    return npm([locked ? 'ci' : 'install', ...flags, '--include=optional'], root, around)
  }
  await install(onlyDsh((locked as NpmLock | undefined)?.packages?.['']?.optionalDependencies))
  assertSelfContained(root)
  const peers = locked ? {} : missingPeers(root)
  if (Object.keys(peers).length > 0) await install(peers)

  assertSelfContained(root)
  const lock: NpmLock = existsSync(lockFile) ? JSON.parse(readFileSync(lockFile, 'utf8')) : { packages: {} }
  // A dependency's own dependency could name an archive among the user's files.
  const stolen = Object.entries(lock.packages).find(([, { resolved = '' }]) => /^file:(\/|~|.*\.\.)/.test(resolved))
  if (stolen) throw refusal(`The dependency ${stolen[0]} is a file outside the package. Do not trust it.`)
  for (const file of [lockFile, join(root, 'node_modules', '.package-lock.json')]) rmSync(file, { force: true })
  renameSync(`${root}.json`, manifestFile)
  return lock
}
