// The supervisor's side of bundling. A cache hit only reads and hashes files; esbuild and piscina load on a miss.
import { existsSync, readFileSync, realpathSync } from 'node:fs'
import { mkdir } from 'node:fs/promises'
import { availableParallelism } from 'node:os'
import { join } from 'node:path'
import type { Piscina } from 'piscina'
import { UserError } from '../errors.ts'
import { distPath, packageRoot } from '../paths.ts'
import { fingerprint, sha256 } from './fingerprint.ts'
import { pluginRoot } from './root.ts'
import type { Bundle, BundleOptions } from './types.ts'
import type { BundleOutcome } from './worker.ts'

type CacheEntry = Exclude<BundleOutcome, { refusal: string }>

/** esbuild expands a computed import such as `../../${name}` by walking folders, and nothing else bounds that. */
const deadlineSeconds = 60

const workerFile = import.meta.filename.endsWith('.ts')
  ? join(import.meta.dirname, 'worker.ts')
  : distPath('host', 'bundler-worker.js')

export class Bundler {
  readonly #cache: string
  readonly #libraries: string | undefined
  #pool?: Promise<Piscina<BundleOptions, BundleOutcome>>

  constructor(home: string, libraries?: string) {
    this.#cache = join(home, 'cache', 'bundles')
    this.#libraries = libraries
  }

  /** Bundles a third-party plugin. `root` defaults to the entry's package, or to its folder for a lone file. */
  async bundle(
    path: string,
    { root, cell, sealed }: Partial<Pick<BundleOptions, 'root' | 'cell' | 'sealed'>> = {},
  ): Promise<Bundle> {
    if (!existsSync(path)) throw new UserError(`The plugin ${path} does not exist; check the path`)
    const entry = realpathSync(path)
    const options = { entry, root: realpathSync(root ?? pluginRoot(entry)), cell, sealed, libraries: this.#libraries }
    const file = join(this.#cache, `${sha256(JSON.stringify([options, packageRoot]))}.json`)
    return readIfFresh(file) ?? this.#build(options, file)
  }

  async close(): Promise<void> {
    const pool = this.#pool
    this.#pool = undefined
    await (await pool)?.destroy()
  }

  async #build(options: BundleOptions, file: string): Promise<Bundle> {
    this.#pool ??= import('piscina').then(
      ({ Piscina }) =>
        new Piscina({
          filename: workerFile,
          minThreads: 0,
          maxThreads: Math.min(4, availableParallelism()),
          // A task talks to esbuild's process, so its thread must keep its event loop.
          atomics: 'disabled',
          idleTimeout: 5_000,
        }),
    )
    const signal = AbortSignal.timeout(deadlineSeconds * 1000)
    const outcome = await (await this.#pool).run(options, { signal }).catch((error: unknown) => {
      if (!signal.aborted) throw error
      return { refusal: `Bundling ${options.entry} took over ${deadlineSeconds} s; narrow its computed imports` }
    })
    if ('refusal' in outcome) throw new UserError(outcome.refusal)
    // Another version of Cordon may bundle the same files differently.
    for (const own of [workerFile, join(packageRoot, 'package.json')]) outcome.fingerprints[own] = fingerprint(own)
    const { default: writeFileAtomic } = await import('write-file-atomic')
    await mkdir(this.#cache, { recursive: true, mode: 0o700 })
    await writeFileAtomic(file, JSON.stringify(outcome), { fsync: false })
    return outcome.bundle
  }
}

function readIfFresh(file: string): Bundle | undefined {
  try {
    const { bundle, fingerprints } = JSON.parse(readFileSync(file, 'utf8')) as CacheEntry
    return Object.entries(fingerprints).every(([path, known]) => fingerprint(path) === known) ? bundle : undefined
  } catch {
    // A missing or damaged entry is a miss.
    return undefined
  }
}
