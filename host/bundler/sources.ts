// Bundling runs with the user's authority, and what it reads ends up in the plugin's hands. So every file's content
// enters a bundle through `readSources`, which judges the real path, however the import was spelled or resolved.
import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs'
import { dirname, extname, join, relative, resolve } from 'node:path'
import type { Loader, OnLoadResult, Plugin } from 'esbuild'
import { isWithin, realPath } from '../sandbox/files.ts'
import { selfAndAncestors } from './ancestors.ts'
import { fingerprint, sha256 } from './fingerprint.ts'
import type { Fingerprints } from './fingerprint.ts'
import { withOwnLocation } from './location.ts'

export const maxSourceBytes = 64 * 2 ** 20

const loaders: Record<string, Loader | undefined> = {
  '.js': 'js',
  '.mjs': 'js',
  '.cjs': 'js',
  '.jsx': 'jsx',
  '.ts': 'ts',
  '.mts': 'ts',
  '.cts': 'ts',
  '.tsx': 'tsx',
  '.json': 'json',
}

function isCode(path: string): boolean {
  return extname(path) in loaders || extname(path) === '.node'
}

/** Reads one plugin's files, and remembers what it saw. */
export class Sources {
  readonly fingerprints: Fingerprints = {}
  readonly files = new Set<string>()
  /** The files that an import names by their path. */
  readonly named = new Set<string>()
  readonly #contents = new Map<string, string>()
  readonly #root: string
  readonly #shipped: boolean
  readonly #allowedFolders: string[]
  readonly #isPackage: boolean
  #bytes = 0

  constructor(root: string, shipped: boolean, sealed = false) {
    this.#root = root
    this.#shipped = shipped
    this.#allowedFolders = [
      root,
      ...(sealed ? [] : selfAndAncestors(root)).map((folder) => join(folder, 'node_modules')),
    ]
    this.#isPackage = existsSync(join(root, 'package.json'))
  }

  /** Notes a file or folder whose change could change the bundle. */
  #dependOn(path: string): void {
    this.fingerprints[path] ??= fingerprint(path)
  }

  /** Notes everything that decides how an import from this folder resolves. */
  dependOnFolder(start: string): void {
    for (const folder of selfAndAncestors(start)) {
      if (this.#allowedFolders.some((allowed) => isWithin(folder, allowed))) this.#dependOn(folder)
      this.#dependOn(join(folder, 'package.json'))
      this.#dependOn(join(folder, 'node_modules'))
    }
  }

  /** A file is read once, so that every pass over the plugin sees the same text. */
  read(path: string): string {
    const known = this.#contents.get(path)
    if (known !== undefined) return known
    const bytes = readFileSync(path)
    this.fingerprints[path] = sha256(bytes)
    const text = new TextDecoder().decode(bytes)
    this.#contents.set(path, text)
    return text
  }

  load(requested: string, entry: string): OnLoadResult {
    const path = realpathSync(requested)
    // A computed import takes in every file that it might mean, code or not.
    const isSweptIn = !isCode(path) && path !== entry && !this.named.has(path)
    if (isSweptIn) return { contents: 'throw new TypeError("Only JavaScript, TypeScript and JSON can be imported")' }
    const refusal = this.#refusal(path, entry)
    if (refusal) return { errors: [{ text: refusal }] }
    this.files.add(path)
    this.dependOnFolder(dirname(path))
    const name = relative(this.#root, path)
    if (extname(path) === '.node' || (!this.#shipped && this.#isLoaderOfAddon(path))) {
      return { contents: withOwnLocation('module.exports = require(__filename)', name), loader: 'js' }
    }
    const loader = loaders[extname(path)]
    if (loader === 'json') return { contents: this.read(path), loader }
    // esbuild would read whatever file a source map comment names. The last such comment counts.
    return { contents: withOwnLocation(this.read(path), name) + '\n//# sourceMappingURL=none:', loader }
  }

  /** Such a package finds its binary from where its own files lie, so Node loads it in place. */
  #isLoaderOfAddon(path: string): boolean {
    const folder = /^.*\/node_modules\/(@[^/]+\/)?[^/]+(?=\/.*\.c?js$)/.exec(path)?.[0]
    return !!folder && existsSync(join(folder, 'binding.gyp')) && !/^(import|export)\b/m.test(this.read(path))
  }

  #refusal(path: string, entry: string): string | undefined {
    const name = relative(this.#root, path)
    if (!this.#shipped && !this.#allowedFolders.some((folder) => isWithin(path, folder))) {
      return `${path} is outside the plugin's folder; move it into ${this.#root}, or install it as a dependency`
    }
    // A lone file may lie in a home folder, where the hidden files are other programs' settings and credentials.
    const isHidden = /(^|\/)\.(?!\.\/)/.test(name.split('node_modules')[0]!)
    if (!this.#shipped && !this.#isPackage && isHidden && path !== entry) {
      return `${name} is hidden, and a plugin without a package.json cannot import hidden files; rename it`
    }
    const stats = statSync(path)
    if (!stats.isFile() || !isCode(path)) {
      return `${name} is not JavaScript, TypeScript or JSON, so it cannot be imported; read it with node:fs`
    }
    if (!this.#contents.has(path) && (this.#bytes += stats.size) > maxSourceBytes) {
      return `the plugin's sources exceed ${maxSourceBytes / 2 ** 20} MiB at ${name}; read large data with node:fs`
    }
  }
}

export function readSources(sources: Sources, entry: string): Plugin {
  return {
    name: 'sources',
    setup(build) {
      build.onResolve(
        { filter: /^[./]/ },
        ({ path, resolveDir }) => void sources.named.add(realPath(resolve(resolveDir, path))),
      )
      build.onLoad({ filter: /./, namespace: 'file' }, ({ path }) => sources.load(path, entry))
    },
  }
}
