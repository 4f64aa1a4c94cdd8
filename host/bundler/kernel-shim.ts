import { dirname, resolve, sep } from 'node:path'
import { build } from 'esbuild'
import type { Plugin } from 'esbuild'
import { kernelEntry } from './aliases.ts'

/** A cell has one kernel, its guest runtime's. In code bundled from the source tree, this stands in for kernel/. */
export function kernelShim(): Plugin {
  return {
    name: 'kernel',
    setup(build) {
      build.onResolve({ filter: /kernel\// }, ({ path, resolveDir }) =>
        resolve(resolveDir, path).startsWith(dirname(kernelEntry) + sep)
          ? { path: 'kernel', namespace: 'cell', sideEffects: false }
          : undefined,
      )
      build.onLoad({ filter: /^kernel$/, namespace: 'cell' }, async () => ({
        contents: (await kernelExports())
          .map((name) => `export const ${name} = /* @__PURE__ */ (() => globalThis.__cordon.kernel.${name})()`)
          .join('\n'),
      }))
    },
  }
}

async function kernelExports(): Promise<string[]> {
  const options = { bundle: true, format: 'esm', write: false, metafile: true, logLevel: 'silent' } as const
  const { metafile } = await build({ ...options, entryPoints: [kernelEntry] })
  return Object.values(metafile.outputs)[0]!.exports
}
