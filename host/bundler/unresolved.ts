// Node fails an import that leads nowhere only when its file is loaded, while esbuild fails the whole build. So a build
// that failed for nothing else is tried again, with a module that throws in the place of each such import.
import { dirname, resolve } from 'node:path'
import type { Message, Metafile, Plugin } from 'esbuild'
import { entryIn } from '../install/entry.ts'
import { missingModule } from './imports.ts'
import type { Sources } from './sources.ts'

export interface Unresolved {
  importer: string
  specifier: string
  error: Message
}

/** Undefined if something else is wrong too. */
export function unresolvedIn(errors: Message[], root: string): Unresolved[] | undefined {
  const found = errors.flatMap((error) => {
    const specifier = /^Could not resolve "([^"\\]+)"$/.exec(error.text)?.[1]
    return specifier && error.location ? [{ importer: resolve(root, error.location.file), specifier, error }] : []
  })
  return found.length === errors.length ? found : undefined
}

/** A package that was never built, as in a monorepo, is taken from its TypeScript. */
function sourceOf(specifier: string, root: string): string | undefined {
  return /^[./]/.test(specifier) ? undefined : entryIn(root, specifier)
}

export function failWhenLoaded(unresolved: Unresolved[], sources: Sources, root: string): Plugin {
  return {
    name: 'unresolved',
    setup(build) {
      build.onResolve({ filter: /./, namespace: 'file' }, ({ path, importer, kind }) => {
        if (!unresolved.some((each) => each.importer === importer && each.specifier === path)) return undefined
        const unbuilt = sourceOf(path, root)
        if (unbuilt) return { path: unbuilt }
        // The bundle is stale once the file appears.
        if (path.startsWith('.')) sources.dependOnFolder(dirname(resolve(dirname(importer), path)))
        return missingModule(path, kind)
      })
    },
  }
}

/** One that would stop the plugin from loading at all, which is better said now, with its file and line. */
export function neededAtStart(
  unresolved: Unresolved[],
  { inputs }: Metafile,
  start: string,
  root: string,
): Unresolved | undefined {
  const loaded = new Set([start])
  for (const name of loaded) {
    for (const { kind, path, original } of inputs[name]?.imports ?? []) {
      if (kind !== 'import-statement') continue
      const needed = unresolved.find((each) => each.specifier === original && each.importer === resolve(root, name))
      if (needed && !sourceOf(needed.specifier, root)) return needed
      loaded.add(path)
    }
  }
}
