// Which file of a package a row's name means. A package that was never built is run from its TypeScript.
import { readFileSync, statSync } from 'node:fs'
import { join, relative, resolve } from 'node:path'
import { isMapping, skillFolders } from '../loader/rows.ts'
import { isWithin, realPath } from '../sandbox/files.ts'

export type Manifest = Record<string, unknown>

export function manifestOf(folder: string, onInvalid?: (error: SyntaxError) => void): Manifest | undefined {
  try {
    const manifest: unknown = JSON.parse(new TextDecoder().decode(readFileSync(join(folder, 'package.json'))))
    return isMapping(manifest) ? manifest : undefined
  } catch (error) {
    if (error instanceof SyntaxError) onInvalid?.(error)
    return undefined
  }
}

/** `@scope/name/sub` gives `@scope/name`. */
export function packageNameOf(specifier: string): string {
  return specifier.split('/', specifier.startsWith('@') ? 2 : 1).join('/')
}

/** DSH's own providers, which a plugin mounts beside itself in case they are missing. Cordon has those services. */
export function isBuiltIn(specifier: string): boolean {
  return /^@deepseek-ai\/dsh-(storage|settings|credentials|fs|shell|subprocess|attachment)(-(json|sqlite|domain|file|local))?$/.test(
    specifier,
  )
}

export const mcpClient = '@deepseek-ai/dsh-mcp-client'

/** A package may mount these. The built-in then runs as part of that package, and holds only its grants. */
export const standIns: ReadonlyMap<string, string> = new Map([
  [mcpClient, 'mcp-client'],
  [skillFolders, 'package-skills'],
])

/** Whether a package's row has code to run. */
export function isMountable(root: string, { name, baseDir }: { name: string; baseDir: string }): boolean {
  return standIns.has(name) || entryIn(root, name, baseDir) !== undefined
}

/** Undefined unless the name means a file inside the package: its own, or one of its dependencies'. */
export function entryIn(root: string, specifier: string, baseDir: string = root): string | undefined {
  const name = packageNameOf(specifier)
  const folder = /^\.\.?$/.test(name) || name === manifestOf(root)?.name ? root : join(root, 'node_modules', name)
  const targets = /^\.\.?$/.test(name)
    ? [resolve(baseDir, specifier)]
    : exported(manifestOf(folder), `.${specifier.slice(name.length)}`).map((target) => resolve(folder, target))
  const built = targets.flatMap((target) => ['', '.js', '/index.js'].map((ending) => target + ending))
  const file = [...built, ...built.flatMap((target) => sourcesOf(folder, target))].find(isFile)
  return file && isWithin(realPath(file), realPath(root)) ? realPath(file) : undefined
}

function exported(manifest: Manifest | undefined, subpath: string): string[] {
  if (!manifest) return []
  const { exports, main, module } = manifest
  const hasSubpaths = isMapping(exports) && Object.keys(exports).some((key) => key.startsWith('.'))
  const listed = Object.entries(hasSubpaths ? exports : { '.': exports }).flatMap(([key, value]) => {
    const [before = '', after] = key.split('*')
    if (after === undefined) return key === subpath ? targetsOf(value) : []
    if (!subpath.startsWith(before) || !subpath.endsWith(after)) return []
    const matched = subpath.slice(before.length, subpath.length - after.length)
    return targetsOf(value).map((target) => target.replaceAll('*', matched))
  })
  if (listed.length > 0) return listed
  return subpath === '.' ? [...targetsOf([main, module]), 'index.js'] : [subpath]
}

function targetsOf(value: unknown): string[] {
  if (typeof value === 'string') return [value]
  if (Array.isArray(value)) return value.flatMap(targetsOf)
  return isMapping(value) ? targetsOf([value.node, value.import, value.default, value.require]) : []
}

/** `lib/a/b.js` may have been built from `src/a/b.ts`, or from a folder or a file of that name at the top. */
function sourcesOf(folder: string, built: string): string[] {
  const stem = relative(folder, built).replace(/\.[cm]?js$/, '')
  const inner = stem.replace(/^(lib|dist|build|out)\/((esm|cjs|src|types)\/)?/, '')
  const stems = [stem, `src/${inner}`, inner].flatMap((each) => [each, `${each}/index`])
  return stems.flatMap((each) => ['.ts', '.mts', '.tsx', '.js', '.mjs'].map((ending) => join(folder, each + ending)))
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile()
  } catch {
    return false
  }
}
