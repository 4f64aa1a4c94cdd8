// Takes a source to a folder that is ready to run: fetched, checked, with its dependencies and, by consent, its scripts.
import { existsSync, writeFileSync } from 'node:fs'
import { join, relative, resolve } from 'node:path'
import { stringify } from 'yaml'
import type { McpServerConfig } from '../../sdk/mcp.ts'
import type { UserError } from '../errors.ts'
import { LayerFile, type PatchItem } from '../loader/layer-file.ts'
import { flatten, mapExpressions, type Row } from '../loader/rows.ts'
import { isWithin } from '../sandbox/files.ts'
import type { SandboxBackend } from '../sandbox/index.ts'
import { installDependencies, notInstalled, reachable } from './dependencies.ts'
import { isBuiltIn, isMountable, manifestOf, mcpClient, packageNameOf, type Manifest } from './entry.ts'
import { loadsOf } from './imports.ts'
import { packageName, type LockEntry } from './lockfile.ts'
import type { Surroundings } from './programs.ts'
import { declaredGrants } from './requests.ts'
import { runNpmConfined, scriptNamed, withInstallScripts } from './scripts.ts'
import { packagesIn, takeSiblings } from './siblings.ts'
import { noManifest, type PackageSource } from './sources.ts'
import { assertSelfContained, refusal, treeDigest } from './tree.ts'

export interface StageOptions {
  /** Asked before any of the package's scripts runs. `what` completes "It wants to ...". Without it, none does. */
  allowScripts?(what: string): Promise<boolean>
  /** The entry that a restore must reproduce. */
  locked?: LockEntry
  /** Runs the build even if the package seems to need none. */
  build?: boolean
  backend(): Promise<SandboxBackend>
}

export interface Staged {
  entry: LockEntry
  declared: string[]
  /** By id, what its patch would set in rows that are not its own. */
  edits: Map<string, string>
  willNotWork: string[]
  /** The packages that it loads whose install scripts have not run. */
  unscripted: string[]
  /** The settings of the MCP servers that it mounts, as it wrote them. */
  servers: Partial<McpServerConfig>[]
  /** The other folders of its repository that it now holds. */
  siblings: string[]
}

const generatedPatch = 'cordon-generated.patch.yml'

export async function stage(
  source: PackageSource,
  root: string,
  options: StageOptions,
  around: Surroundings,
): Promise<Staged> {
  const { locked, allowScripts = async () => false } = options
  const resolved = await source.fetch(root)
  assertSelfContained(root)
  const fetched = treeDigest(root)
  const manifest = manifestOf(root, ({ message }) => {
    throw refusal(`The package.json of ${source.spec} is not JSON: ${message}. Correct it, and save it as UTF-8.`)
  })
  if (!manifest) throw elsewhere(root, source, 'has no readable package.json') ?? noManifest(source.spec)
  const { name, version } = manifest
  if (typeof name !== 'string' || !packageName.test(name)) {
    const unnamed = refusal(
      `The package.json of ${source.spec} needs a "name" that npm would accept, such as "my-plugin".`,
    )
    throw elsewhere(root, source, 'is not a plugin') ?? unnamed
  }
  const declared = declaredGrants(manifest, around.env)
  const patch = patchOf(root, manifest)
  const items = new LayerFile({
    kind: 'bundle',
    label: name,
    file: join(root, patch),
    shipped: false,
    owner: name,
  }).patchItems()
  const rows = flatten(items.flatMap((item) => item.insert ?? []))
  const pluginRows = rows.filter((row) => !row.children && !isBuiltIn(row.name))
  const isAbsent = (row: Row): boolean => !isMountable(root, row)
  const isOwn = (row: Row): boolean => [name, '.', '..'].includes(packageNameOf(row.name))

  if (patch === generatedPatch && pluginRows.every(isAbsent)) {
    const advice = elsewhere(root, source, 'is not a plugin')
    if (advice) throw advice
    if (manifest.workspaces && !manifest.main && !manifest.exports) {
      throw refusal(`${name} is a workspace, and no package in it has "dsh.bundle". Give the folder of the plugin.`)
    }
  }

  const loads = loadsOf(root, pluginRows)
  const {
    manifest: settled,
    siblings,
    places,
  } = await takeSiblings(
    root,
    manifest,
    pluginRows.map((row) => packageNameOf(row.name)),
    async () => (await source.repository?.()) ?? { top: root, folder: root },
    around.home,
  )
  const content = places.length > 0 ? treeDigest(root) : fetched
  if (locked && (content !== locked.content || name !== locked.name)) {
    const remedy = `To review what it holds now, run: cordon plugin update ${locked.name}`
    throw refusal(`${source.spec} is no longer what the lockfile records. ${remedy}`)
  }

  const buildScript = scriptNamed(manifest, 'build', 'prepare', 'prepack')
  const lacksBuild = options.build || pluginRows.some((row) => isOwn(row) && isAbsent(row))
  const builds = Boolean(buildScript && lacksBuild && (await allowScripts(`run its "${buildScript}" script`)))
  const dependencies = await installDependencies(
    root,
    settled,
    { loads, siblings, locked: locked?.dependencies, forBuild: builds },
    around,
  )
  const scripted = withInstallScripts(root, manifest, Object.entries(dependencies?.packages ?? {}))
  const installs =
    scripted.length > 0 && (builds || (await allowScripts(`run the install scripts of ${scripted.join(', ')}`)))
  if (installs) await runNpmConfined(['rebuild'], root, await options.backend(), around)
  if (builds) await runNpmConfined(['run', buildScript!], root, await options.backend(), around)

  const unbuilt = pluginRows.find((row) => isOwn(row) && isAbsent(row) && row.disabled !== true)
  if (unbuilt) {
    const remedy =
      buildScript && !builds ? 'To build it in a sandbox, add --allow-scripts.' : 'Check "main" and "exports".'
    throw refusal(`${name} has no file for "${unbuilt.name}". ${remedy}`)
  }
  const edits = editsOf(items, rows)
  if (pluginRows.length > 0 && pluginRows.every(isAbsent)) {
    const names = pluginRows.map((row) => row.name).join(', ')
    throw refusal(`${name} has nothing to run: it mounts ${names}, which it neither holds nor depends on.`)
  }
  const unscripted = installs
    ? []
    : withInstallScripts(root, manifest, dependencies ? reachable(loads.ever, dependencies) : [])
  const lacking = notInstalled(root, settled).filter((name) => loads.ever.has(name))
  const willNotWork = [
    ...(Object(manifest.dsh).client ? ['Its browser half, which Cordon does not load'] : []),
    ...pluginRows.filter(isAbsent).map((row) => `The row "${row.id}": ${row.name} is not part of this package`),
    ...pluginRows
      .filter((row) => row.disabled === true)
      .map(({ id }) => `The row "${id}", until you put "- { id: ${id}, disabled: false }" in your cordis.patch.yml`),
    ...(lacking.length > 0
      ? [`Whatever loads ${lacking.join(', ')}, which could not be had from your registries`]
      : []),
    ...(unscripted.length > 0
      ? [`Whatever needs the install scripts of ${unscripted.join(', ')}: --allow-scripts runs them in a sandbox`]
      : []),
  ]
  const entry: LockEntry = {
    ...{ name, version: typeof version === 'string' ? version.slice(0, 100) : undefined },
    ...{ source: locked?.source ?? source.spec, resolved, content, digest: treeDigest(root), patch },
    ...{ cells: [], requests: [], ranScripts: installs || builds, dependencies },
  }
  const servers = pluginRows.filter((row) => row.name === mcpClient).map((row) => Object(row.config))
  return {
    entry,
    declared: [...declared, ...servers.flatMap(hostOfServer)],
    edits,
    willNotWork,
    unscripted,
    servers,
    siblings: places,
  }
}

/** Points to the plugins in its subfolders, if it has any. */
function elsewhere(root: string, { spec }: PackageSource, problem: string): UserError | undefined {
  const found = packagesIn({ top: root, folder: root })
    .filter(([folder, { dsh, cordon }]) => folder !== root && (Object(dsh).bundle || cordon))
    .map(([folder]) => relative(root, folder))
  if (found.length === 0) return undefined
  const joint = !spec.startsWith('git+') || spec.includes('path:') ? '/' : spec.includes('#') ? '&path:' : '#path:'
  const others = found.length > 1 ? ` Others are in ${found.slice(1, 12).join(', ')}.` : ''
  return refusal(`${spec} ${problem}, but holds one.${others} Run: cordon plugin add '${spec}${joint}${found[0]}'`)
}

function hostOfServer({ url }: Partial<McpServerConfig>): string[] {
  const { hostname, port, protocol } = (typeof url === 'string' && URL.parse(url)) || {}
  if (!hostname || !/^[\w.-]+$/.test(hostname)) return []
  return [`host:${hostname}${port ? `:${port}` : protocol === 'http:' ? ':80' : ''}`]
}

/** A package that declares no bundle is one plugin, and gets a patch that mounts it. */
function patchOf(root: string, { name, dsh }: Manifest): string {
  const declared: unknown = Object(dsh).bundle?.patch
  if (declared === undefined) {
    const id = String(name).replace(/^@[^/]+\//, '')
    writeFileSync(join(root, generatedPatch), stringify([{ insert: [{ id, name }] }]))
    return generatedPatch
  }
  const file = resolve(root, String(declared))
  if (isWithin(file, root) && existsSync(file)) return relative(root, file)
  throw refusal(`${name} has no file ${String(declared)}, which "dsh.bundle.patch" names. Add it to the package.`)
}

function editsOf(items: PatchItem[], ownRows: Row[]): Map<string, string> {
  const edits = new Map<string, string>()
  for (const { id, raw } of items) {
    if (id === undefined || ownRows.some((row) => row.id === id)) continue
    const { id: _, name: __, ...fields } = raw
    const text = JSON.stringify(mapExpressions(fields, ({ source }) => `!!js ${source}`))
    edits.set(id, [edits.get(id), text].filter(Boolean).join(', then '))
  }
  return edits
}
