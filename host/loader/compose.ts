import { existsSync, lstatSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { UserError } from '../errors.ts'
import { oneLine } from '../terminal-text.ts'
import { choose, patchFileName, presetLayers, profileBundles, profileLayers } from './catalogue.ts'
import { presetChain, presetMetadataFile, shippedBundleLayers, userPresetFile, type Locations } from './catalogue.ts'
import { LayerFile } from './layer-file.ts'
import { idsAddedBy, Patcher } from './patch.ts'
import { flatten, type Layer, type Row } from './rows.ts'

/** The patch file of an installed package. */
export interface ExtraBundle {
  readonly file: string
  readonly owner: string
  /** Ids of others' rows that the user has let this bundle change. */
  readonly mayEdit?: readonly string[]
  /** For a package that must not be left out, such as a guard: its rows are required and its file must be sound. */
  readonly required?: boolean
}

export interface ComposeOptions extends Locations {
  readonly profile: string
  readonly preset: string
  /** `--patch` files, in order. */
  readonly patches?: readonly string[]
  readonly extraBundles?: readonly ExtraBundle[]
}

export interface Composition {
  /** Mounted once per supervisor. */
  readonly host: Row[]
  /** Mounted once per session. */
  readonly preset: Row[]
  /** Every file whose change, or creation, changes the composition. */
  readonly files: string[]
  /** One line for each thing that was left out so that the rest can start. The caller shows them. */
  readonly warnings: string[]
  /** Patch items aimed at a row that only another preset or profile has. */
  readonly unused: { id: string; position: string }[]
}

/** Reads every layer and applies them in order: bundles, the profile's patch, the home patch, `--patch` files. */
export function compose(options: ComposeOptions): Composition {
  const presets = presetChain(options, options.preset)
  const preset = presets.at(-1)!
  const profile = choose('profile', options.profile, profileLayers(options))
  const manifestFile = join(dirname(profile.file), 'package.json')
  const extras = new Map((options.extraBundles ?? []).map((bundle) => [extraLayer(bundle), bundle]))
  const installed = [...extras].map(([layer, { owner }]) => [owner, layer] as const)
  const listed = profileBundles(options.profile, manifestFile, new Map([...installed, ...shippedBundleLayers(options)]))
  const layers: Layer[] = [
    ...new Set([...listed, ...extras.keys()]),
    profile,
    { kind: 'home', label: 'home patch', file: join(options.home, patchFileName), shipped: false },
    ...(options.patches ?? []).map(patchLayer),
  ]

  const warnings: string[] = []
  const shadowed = userPresetFile(options, options.preset)
  if (preset.shipped && existsSync(shadowed)) {
    warnings.push(oneLine(`${shadowed} is not used: "${options.preset}" is a shipped preset. Rename its folder.`))
  }
  const patcher = new Patcher(
    presets.flatMap((layer) => new LayerFile(layer).rows()),
    idsElsewhere(options),
  )
  for (const layer of layers) {
    const extra = extras.get(layer)
    if (extra) applyExtra(patcher, layer, extra, warnings)
    else if (!isAbsent(layer)) patcher.apply(new LayerFile(layer))
  }
  const presetFiles = presets.flatMap(({ file }) => [file, presetMetadataFile(file)])
  const files = [...new Set([...presetFiles, manifestFile, ...layers.map((layer) => layer.file)])]
  return { host: patcher.host, preset: patcher.preset, files, warnings, unused: patcher.unused }
}

function extraLayer({ file, owner }: ExtraBundle): Layer {
  return { kind: 'bundle', label: `bundle ${owner}`, file: resolve(file), shipped: false, owner }
}

function patchLayer(file: string): Layer {
  return { kind: 'patch', label: '--patch', file: resolve(file), shipped: false }
}

/** Only a file that is certainly not there is optional: a dangling link or a closed folder may hide a real patch. */
function isAbsent({ kind, file }: Layer): boolean {
  if (kind !== 'profile' && kind !== 'home') return false
  try {
    return lstatSync(file, { throwIfNoEntry: false }) === undefined
  } catch {
    return false
  }
}

function applyExtra(patcher: Patcher, layer: Layer, bundle: ExtraBundle, warnings: string[]): void {
  const warn = (what: string, error: UserError): void => {
    warnings.push(oneLine(`Skipped ${what} of ${bundle.owner}: ${error.message}`))
  }
  let file: LayerFile
  try {
    file = new LayerFile(layer)
    file.patchItems()
  } catch (error) {
    if (bundle.required || !(error instanceof UserError)) throw error
    return warn('the bundle', error)
  }
  patcher.apply(file, { ...bundle, skip: (error) => warn('a part', error) })
}

/** The ids that a layer could meet in another run. They are read only once an id has not been found. */
function idsElsewhere(locations: Locations): (layer: Layer) => ReadonlySet<string> {
  let ofPresets: Set<string> | undefined
  let ofAll: Set<string> | undefined
  return (layer) => {
    ofPresets ??= new Set([...presetLayers(locations).values()].flatMap(idsOf))
    if (layer.kind !== 'home' && layer.owner === undefined) return ofPresets
    const others = (): Layer[] => [...shippedBundleLayers(locations).values(), ...profileLayers(locations).values()]
    return (ofAll ??= new Set([...ofPresets, ...others().flatMap(idsOf)]))
  }
}

/** The ids that go when this package does. It may have listed one that is another's, and that one stays. */
export function idsOnlyIn(bundle: ExtraBundle, others: ExtraBundle[], locations: Locations): string[] {
  const layer = extraLayer(bundle)
  const kept = new Set([...idsElsewhere(locations)(layer), ...others.map(extraLayer).flatMap(idsOf)])
  return idsOf(layer).filter((id) => !kept.has(id))
}

function idsOf(layer: Layer): string[] {
  try {
    const file = new LayerFile(layer)
    return layer.kind === 'preset' ? flatten(file.rows()).map((row) => row.id) : file.patchItems().flatMap(idsAddedBy)
  } catch (error) {
    // A missing or broken file that this run does not use is reported by the run that does.
    if (error instanceof UserError) return []
    throw error
  }
}
