import { existsSync, realpathSync } from 'node:fs'
import { isAbsolute, join, relative, resolve } from 'node:path'
import { build } from 'esbuild'
import type { BuildFailure, Message, Metafile } from 'esbuild'
import { bundleName } from '../../isolates/guest/stacks.ts'
import { exitCodes, UserError } from '../errors.ts'
import { distPath } from '../paths.ts'
import { oneLine } from '../terminal-text.ts'
import { chooseCell } from './cell-kind.ts'
import { sha256 } from './fingerprint.ts'
import type { Fingerprints } from './fingerprint.ts'
import { resolveImports } from './imports.ts'
import { kernelShim } from './kernel-shim.ts'
import { lineTable } from './line-table.ts'
import { addedColumns, locateFunction, locationDefines, quotedUrl, rootUrl, withOwnRequires } from './location.ts'
import { readSources, Sources } from './sources.ts'
import type { Bundle, BundleOptions, CellKind } from './types.ts'
import { failWhenLoaded, neededAtStart, unresolvedIn, type Unresolved } from './unresolved.ts'

interface Job {
  entry: string
  root: string
  sources: Sources
  prebuilt: string | undefined
  /** The imports that an earlier pass found to lead nowhere. */
  unresolved?: Unresolved[]
}

interface Output {
  code: string
  sourceMap?: string
  /** What is left for Node to load. */
  imports: string[]
}

export async function bundlePlugin(options: BundleOptions): Promise<Bundle> {
  return (await bundleWithFingerprints(options)).bundle
}

export async function bundleWithFingerprints(
  options: BundleOptions,
): Promise<{ bundle: Bundle; fingerprints: Fingerprints }> {
  const { shipped = false, libraries = distPath('libraries') } = options
  if (!existsSync(options.entry)) throw new UserError(`The plugin ${options.entry} does not exist; check the path`)
  const root = realpathSync(options.root)
  const sources = new Sources(root, shipped, options.sealed)
  const entry = realpathSync(options.entry)
  const job: Job = { entry, root, sources, prebuilt: shipped ? undefined : join(libraries, 'modules') }

  const asWorker = options.cell === 'isolate' ? undefined : await compile(job, 'worker')
  const cell = options.cell ?? (await chooseCell(asWorker!.code, asWorker!.imports))
  const output = cell === 'worker' ? asWorker! : await compile(job, 'isolate')
  const body = cell === 'worker' ? workerModule(output, job) : isolateScript(output, job)
  const place = `${cell === 'worker' ? 'const' : '{ const'} __cordon_root = ${rootUrl(shipped ? undefined : root)};`
  const code = output.sourceMap ? withLineTable(place, body, output) : `${place}\n${body}`
  return {
    bundle: { cell, code, files: [...sources.files].sort(), digest: `sha256:${sha256(body)}` },
    fingerprints: sources.fingerprints,
  }
}

/** Like the folder's place, the table is left out of the digest, so a new comment does not void a plugin's grants. */
function withLineTable(firstLine: string, body: string, { code, sourceMap }: Output): string {
  const table = lineTable(sourceMap!, body.slice(0, body.lastIndexOf(code)).split('\n').length)
  const handOver = `globalThis.__cordon?.useLineTable?.(${JSON.stringify(JSON.stringify(table))});`
  return `${firstLine}${handOver}\n${body}//# sourceURL=${bundleName}\n`
}

/** Closes the block that the first line opens, so that two bundles can run in one isolate. */
function isolateScript({ code, imports }: Output, { entry }: Job): string {
  if (imports.length > 0) {
    throw new UserError(
      `${entry}: an isolate has no ${oneLine(imports[0]!)}; run the plugin in a worker, or drop the import`,
    )
  }
  const locate = code.includes('__cordon_locate') ? `${locateFunction}\n` : ''
  return `${locate}(async () => { "use strict"; let __cordon_namespace;\n${code}return __cordon_namespace })() }\n`
}

function workerModule({ code }: Output, { entry, root }: Job): string {
  const entryUrl = `new globalThis.URL(${quotedUrl(relative(root, entry))}, __cordon_root).href`
  const lines = [
    'import { createRequire as __cordon_createRequire, registerHooks as __cordon_hooks } from "node:module";',
    `const __cordon_entry = ${entryUrl}, require = __cordon_createRequire(__cordon_entry);`,
  ]
  if (code.includes('__cordon_locate')) lines.push(locateFunction)
  // An import whose name is computed could not be bundled. It resolves as it would have from the plugin's entry.
  if (/\bimport\((?!"node:)/.test(code)) {
    lines.push(`__cordon_hooks({ resolve: (id, context, next) =>
  next(id, context.parentURL === import.meta.url ? { ...context, parentURL: __cordon_entry } : context) });`)
  }
  return `${lines.join('\n')}\n${code}`
}

async function compile(job: Job, cell: CellKind, ignoreAnnotations = false): Promise<Output> {
  const { entry, root, sources, prebuilt, unresolved } = job
  // A script cannot export, so for an isolate one more module hands the namespace to the function around it.
  const handOver = `import * as namespace from ${JSON.stringify(entry)}; __cordon_namespace = namespace`
  const built = await build({
    ...(cell === 'worker' ? { entryPoints: [entry] } : { stdin: { contents: handOver, resolveDir: root } }),
    bundle: true,
    write: false,
    metafile: true,
    logLevel: 'silent',
    format: 'esm',
    platform: 'node',
    target: 'node24',
    ignoreAnnotations,
    legalComments: 'inline',
    // A built-in is parsed at every start, and has no line table to keep true.
    minifyWhitespace: !prebuilt,
    minifySyntax: !prebuilt,
    define: locationDefines,
    // These two keep the folder's place and name out of the code.
    absWorkingDir: root,
    outbase: root,
    ...(prebuilt && { sourcemap: 'external', sourcesContent: false, outdir: root }),
    // No tsconfig.json is read: its `extends` and `paths` may point anywhere.
    tsconfigRaw: {},
    plugins: [
      ...(prebuilt ? [] : [kernelShim()]),
      ...(unresolved ? [failWhenLoaded(unresolved, sources, root)] : []),
      resolveImports({ cell, root, sources, prebuilt }),
      readSources(sources, entry),
    ],
  }).catch((failure: Partial<BuildFailure>) => {
    if (!failure.errors?.[0]) throw failure
    // A package that is taken from its sources brings imports of its own, so there may be several passes.
    const isKnown = ({ importer, specifier }: Unresolved): boolean =>
      !!unresolved?.some((each) => each.importer === importer && each.specifier === specifier)
    const found = prebuilt ? unresolvedIn(failure.errors, root) : undefined
    if (!found || found.some(isKnown)) throw describe(failure.errors[0], entry, root)
    job.unresolved = [...(unresolved ?? []), ...found]
  })
  if (!built) return compile(job, cell, ignoreAnnotations)
  const { outputFiles, metafile } = built
  const needed = unresolved && neededAtStart(unresolved, metafile, relative(root, entry), root)
  if (needed) throw describe(needed.error, entry, root)
  const output = Object.entries(metafile.outputs).find(([name]) => !name.endsWith('.map'))![1]
  const textOf = (isMap: boolean): string | undefined =>
    outputFiles.find(({ path }) => path.endsWith('.map') === isMap)?.text
  // A dependency's module that is also imported lazily is never initialised for those who reach it through an index
  // file that esbuild drops as free of side effects.
  const isLazy = /__esm\(\{\s*(async )?"[^"]*node_modules\//.test(textOf(false)!)
  if (isLazy && prebuilt && cell === 'worker' && !ignoreAnnotations) return compile(job, cell, true)
  if (!prebuilt) assertNoTypeBox(output, entry)
  return {
    code: withoutHoisting(withOwnRequires(textOf(false)!.replace(/^#!.*/, '')), Object.keys(output.inputs)),
    sourceMap: textOf(true),
    imports: output.imports.map(({ path }) => path),
  }
}

/** esbuild labels each module with its path. How far up a dependency was installed must not change the digest. */
function withoutHoisting(code: string, inputs: string[]): string {
  const hoisted = new Set(inputs.filter((name) => name.startsWith('../')))
  return code.replace(
    /^( *(?:\/\/ |(?:async )?"))((?:\.\.\/)+)([^"\n]+)/gm,
    (label, start: string, up: string, name: string) => (hoisted.has(up + name) ? start + name : label),
  )
}

function assertNoTypeBox(output: Metafile['outputs'][string], entry: string): void {
  if (Object.keys(output.inputs).some((name) => name.includes('@sinclair/typebox/'))) {
    throw new UserError(`${entry} pulls in the contracts' schemas; import from sdk/contracts with \`import type\``)
  }
}

function describe({ text, location }: Message, entry: string, root: string): UserError {
  const isInFile =
    location && location.file !== '<stdin>' && (isAbsolute(location.file) || !/^\w+:/.test(location.file))
  const place = isInFile
    ? `${resolve(root, location.file)}:${location.line}:${location.column - addedColumns(location.lineText) + 1}`
    : entry
  const remedy = text.startsWith('Could not resolve') ? "; check the name, or install the plugin's dependencies" : ''
  return new UserError(oneLine(`${place}: ${text}${remedy}`), exitCodes.usage)
}
