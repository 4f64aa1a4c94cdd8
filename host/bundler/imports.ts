// What a bare import resolves to: a Node module, a module that Cordon supplies, or an installed dependency.
import { isBuiltin } from 'node:module'
import { basename, join } from 'node:path'
import type { ImportKind, OnResolveArgs, OnResolveResult, Plugin, PluginBuild } from 'esbuild'
import { suppliedManifest, suppliedName } from '../../sdk/dsh/names.ts'
import { entryIn } from '../install/entry.ts'
import { packageRoot } from '../paths.ts'
import { suppliedModules } from './aliases.ts'
import { pureModuleName } from './cell-kind.ts'
import type { Sources } from './sources.ts'
import type { CellKind } from './types.ts'

interface ImportOptions {
  cell: CellKind
  root: string
  sources: Sources
  /** The folder of the prebuilt supplied modules. Without it they come from the source tree. */
  prebuilt: string | undefined
}

const quote = JSON.stringify
const secondAttempt = Symbol('second attempt')

/** A module written here. Its name appears in the bundle, so it never holds a path of this machine. */
const generated = (path: string, contents: string): OnResolveResult => ({
  path,
  namespace: 'generated',
  pluginData: contents,
})

export function resolveImports(options: ImportOptions): Plugin {
  const { sources, prebuilt } = options
  return {
    name: 'imports',
    setup(build) {
      build.onResolve({ filter: /./, namespace: 'cordon' }, ({ path }) =>
        path.startsWith('./') ? { path: basename(path), namespace: 'cordon', sideEffects: false } : undefined,
      )
      build.onResolve({ filter: /^[^./]/ }, (args) =>
        args.pluginData === secondAttempt ? undefined : resolveBare(build, args, options),
      )
      build.onLoad({ filter: /./, namespace: 'cordon' }, ({ path }) => ({
        contents: sources.read(join(prebuilt!, path)),
      }))
      build.onLoad({ filter: /./, namespace: 'generated' }, ({ pluginData }) => ({
        contents: String(pluginData),
        resolveDir: packageRoot,
      }))
    },
  }
}

async function resolveBare(
  build: PluginBuild,
  args: OnResolveArgs,
  { cell, root, prebuilt }: ImportOptions,
): Promise<OnResolveResult | undefined> {
  const { path: specifier, kind, namespace, resolveDir } = args
  if (isBuiltin(specifier)) return resolveBuiltin(specifier, cell)

  const supplied = suppliedName(specifier)
  if (supplied && specifier.endsWith('/package.json')) {
    return generated(`${specifier}.cjs`, `module.exports = ${JSON.stringify(suppliedManifest)}`)
  }
  if (supplied) {
    const isWrapper = namespace === 'generated'
    if (!isWrapper && supplied === 'schemastery' && kind === 'require-call') {
      return generated(`${specifier}.cjs`, `module.exports = require(${quote(specifier)}).default`)
    }
    const isForeign = !specifier.startsWith('cordon-harness/') && supplied !== 'schemastery'
    if (!isWrapper && isForeign && kind === 'import-statement') {
      return generated(specifier, failingOnUse(specifier, `require(${quote(specifier)})`))
    }
    if (prebuilt) return { path: `${supplied}.js`, namespace: 'cordon', sideEffects: false }
    // For shipped code, schemastery is an ordinary dependency.
    if (supplied !== 'schemastery') return build.resolve(suppliedModules[supplied]!, { kind, resolveDir })
  }

  const isDsh = specifier.startsWith('@deepseek-ai/')
  if (kind === 'import-statement' && !isDsh) return undefined
  const installed = await build.resolve(specifier, { kind, resolveDir, pluginData: secondAttempt })
  if (installed.errors.length === 0) return undefined
  const unbuilt = entryIn(root, specifier)
  if (unbuilt) return { path: unbuilt }
  if (kind === 'import-statement') return generated(specifier, failingOnUse(specifier, '{}'))
  // Node fails such an import only when it is reached, and plugins rely on that for optional dependencies.
  return missingModule(specifier, kind)
}

export function missingModule(specifier: string, kind: ImportKind): OnResolveResult {
  const isDsh = specifier.startsWith('@deepseek-ai/')
  const problem = isDsh ? `Cordon does not provide ${specifier}` : `Cannot find module '${specifier}'`
  const code = kind === 'require-call' ? 'MODULE_NOT_FOUND' : 'ERR_MODULE_NOT_FOUND'
  return generated(
    `${specifier}.${code}`,
    `module.exports = {}; throw Object.assign(new Error(${quote(problem)}), { code: "${code}" })`,
  )
}

function resolveBuiltin(specifier: string, cell: CellKind): OnResolveResult {
  const name = pureModuleName(specifier)
  if (cell === 'isolate' && name) {
    const library = generated(`node:${name}`, `module.exports = __cordonGlobals.load("${name}").default`)
    return { ...library, sideEffects: false }
  }
  // An import that nothing uses is shaken out, so it does not count against an isolate.
  return { path: specifier, external: true, sideEffects: false }
}

/**
 * esbuild reads a CommonJS module's export at each use, and keeps the module's prototype. So a proxy in that place lets
 * a plugin import a name that is missing, and fail only if it gets as far as using it.
 */
function failingOnUse(specifier: string, exports: string): string {
  return `module.exports = Object.setPrototypeOf({ ...${exports} }, new Proxy({}, {
  get(target, name) {
    if (typeof name === "symbol" || name in target || ["then", "toJSON", "__esModule"].includes(name)) return target[name];
    throw new Error(\`Cordon does not provide \${name} from \` + ${quote(specifier)});
  }
}))`
}
