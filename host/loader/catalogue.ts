// Where profiles, presets and bundles are found. A name is only ever matched against a folder's listing, never joined
// to a path, so it cannot lead anywhere else.
import { existsSync, readdirSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { UserError } from '../errors.ts'
import { packageRoot } from '../paths.ts'
import { oneLine } from '../terminal-text.ts'
import { suggest } from '../text/nearest.ts'
import { readYaml } from '../text/yaml.ts'
import { isMapping, type Layer } from './rows.ts'

export const patchFileName = 'cordis.patch.yml'
const presetFileName = 'agent.cordis.yml'
const shippedProfiles = new Map([
  ['headless', ['base', 'headless']],
  ['web', ['base', 'web']],
])
const dshBundleNames = new Map([
  ['@deepseek-ai/dsh-base', 'base'],
  ['@deepseek-ai/dsh-headless', 'headless'],
  ['@deepseek-ai/dsh-web-app', 'web'],
])

export interface Locations {
  /** `CORDON_HOME` */
  readonly home: string
  /** The folder that holds `bundles/` and `presets/`. Defaults to the package's `plugins/`. */
  readonly shipped?: string
}

export interface PresetInfo {
  readonly id: string
  readonly file: string
  readonly shipped: boolean
  /** From `preset.yml`, where there is one. */
  readonly name: string
  readonly description?: string
  /** Why `preset.yml` could not be read. */
  readonly problem?: string
}

export function listPresets(locations: Locations): PresetInfo[] {
  return [...presetLayers(locations)]
    .map(([id, { file, shipped }]) => ({ id, file, shipped, name: id, ...presetMetadata(file) }))
    .sort((a, b) => (a.order ?? Infinity) - (b.order ?? Infinity) || 0)
    .map(({ order, ...preset }) => preset)
}

function presetMetadata(presetFile: string): Partial<PresetInfo> & { order?: number } {
  const file = presetMetadataFile(presetFile)
  try {
    const value = existsSync(file) ? readYaml(file).value : undefined
    const { name, description, order } = isMapping(value) ? value : {}
    return {
      ...(typeof name === 'string' && { name }),
      ...(typeof description === 'string' && { description }),
      ...(typeof order === 'number' && { order }),
    }
  } catch (error) {
    if (error instanceof UserError) return { problem: error.message }
    throw error
  }
}

/** The preset, after each one that it builds on through `extends` in its preset.yml. */
export function presetChain(locations: Locations, id: string, heirs: string[] = []): Layer[] {
  const layers = presetLayers(locations)
  const layer = choose('preset', id, layers)
  const file = presetMetadataFile(layer.file)
  const yaml = existsSync(file) ? readYaml(file) : undefined
  const base = isMapping(yaml?.value) ? yaml.value.extends : undefined
  if (base === undefined) return [layer]
  if (typeof base !== 'string' || !layers.has(base)) {
    throw yaml!.error(['extends'], `Unknown preset "${String(base)}". ${suggest(String(base), layers.keys())}`)
  }
  if ([...heirs, id].includes(base)) throw yaml!.error(['extends'], `The preset "${base}" would extend itself.`)
  return [...presetChain(locations, base, [...heirs, id]), layer]
}

export function presetMetadataFile(presetFile: string): string {
  return join(dirname(presetFile), 'preset.yml')
}

/** Presets by id. A shipped preset keeps its name, since stored sessions refer to it. */
export function presetLayers(locations: Locations): Map<string, Layer> {
  const layers = new Map<string, Layer>()
  const add = (id: string, file: string, shipped: boolean): void => {
    if (!layers.has(id) && existsSync(file)) layers.set(id, { kind: 'preset', label: `preset ${id}`, file, shipped })
  }
  const folder = shippedFolder(locations, 'presets')
  for (const id of list(folder)) add(id, join(folder, id, presetFileName), true)
  for (const id of list(join(locations.home, '.agent-presets'))) add(id, userPresetFile(locations, id), false)
  return layers
}

export function userPresetFile({ home }: Locations, id: string): string {
  return join(home, '.agent-presets', id, presetFileName)
}

export function shippedBundleLayers(locations: Locations): Map<string, Layer> {
  const folder = shippedFolder(locations, 'bundles')
  const entries = list(folder).filter((entry) => entry.endsWith('.yml'))
  return new Map(
    entries.map((entry) => {
      const name = basename(entry, '.yml')
      return [name, { kind: 'bundle', label: `bundle ${name}`, file: join(folder, entry), shipped: true }]
    }),
  )
}

/** Each profile's own patch, by the profile's name. The file need not exist. */
export function profileLayers({ home }: Locations): Map<string, Layer> {
  const folder = join(home, 'profiles')
  const own = list(folder).filter((name) => name !== 'node_modules' && !name.startsWith('.'))
  return new Map(
    [...shippedProfiles.keys(), ...own].map((name) => [
      name,
      { kind: 'profile', label: `profile ${name}`, file: join(folder, name, patchFileName), shipped: false },
    ]),
  )
}

/** The bundles that a profile stacks, in order, chosen from `available`. */
export function profileBundles(name: string, manifestFile: string, available: Map<string, Layer>): Layer[] {
  const manifest = existsSync(manifestFile) ? readYaml(manifestFile) : undefined
  const path = ['dsh', 'profile', 'bundles']
  const listed = path.reduce((value, key) => (isMapping(value) ? value[key] : undefined), manifest?.value)
  const fail = (index: number, message: string): UserError =>
    manifest?.error([...path, index], message) ?? new UserError(oneLine(`${manifestFile}: ${message}`))
  const names = listed ?? shippedProfiles.get(name)
  if (!Array.isArray(names)) {
    throw fail(0, 'A profile lists its bundles, as in {"dsh": {"profile": {"bundles": ["base", "headless"]}}}.')
  }
  return names.map(String).map((bundle, index) => {
    const layer = available.get(dshBundleNames.get(bundle) ?? bundle)
    if (layer) return layer
    const remedy = `${suggest(bundle, available.keys())} Install a package with "cordon plugin add".`
    throw fail(index, `Unknown bundle "${bundle}". ${remedy}`)
  })
}

export function choose(kind: 'profile' | 'preset', name: string, layers: Map<string, Layer>): Layer {
  const layer = layers.get(name)
  if (layer) return layer
  throw new UserError(oneLine(`Unknown ${kind} "${name}". ${suggest(name, layers.keys())}`))
}

function shippedFolder({ shipped }: Locations, kind: 'bundles' | 'presets'): string {
  return join(shipped ?? join(packageRoot, 'plugins'), kind)
}

function list(folder: string): string[] {
  try {
    return readdirSync(folder).sort()
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException
    if (code === 'ENOENT') return []
    throw new UserError(oneLine(`${folder} cannot be listed (${code}). Check that it is a folder you may read.`))
  }
}
