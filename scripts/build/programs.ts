// The supervisor, the runner and the two guests, each bundled so that it starts without walking node_modules.
import { join } from 'node:path'
import { build, type BuildOptions, type Plugin } from 'esbuild'
import { packageRoot } from '../../host/paths.ts'
import { writeGuestCache } from './guest-cache.ts'
import { precompiled } from './precompiled.ts'

/** Native, or finding files of their own beside their code. All others are bundled, and so are development dependencies. */
const external = ['isolated-vm', 'esbuild', 'piscina', 'dockerode', 'fs-native-extensions', 'node-pty']

/**
 * Importing one of Node's modules runs all its getters, which load much that is never used. In its place comes a
 * module that takes each export singly, so that those which nothing uses are shaken out.
 */
const requiredBuiltins: Plugin = {
  name: 'required-builtins',
  setup(build) {
    build.onResolve({ filter: /^node:/ }, ({ path, kind }) =>
      kind === 'import-statement' ? { path, namespace: 'builtin' } : undefined,
    )
    build.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => {
      const names = Object.keys(process.getBuiltinModule(path)!).filter((name) => /^\w+$/.test(name))
      const lines = [
        `const whole = () => process.getBuiltinModule(${JSON.stringify(path)}), part = (name) => whole()[name]`,
        'export default /* @__PURE__ */ whole()',
        ...names.map((name) => `const _${name} = /* @__PURE__ */ part('${name}'); export { _${name} as ${name} }`),
      ]
      return { contents: lines.join('\n') }
    })
  },
}

export async function buildPrograms(outDir: string): Promise<void> {
  const common: BuildOptions = {
    absWorkingDir: packageRoot,
    bundle: true,
    target: 'node24',
    tsconfigRaw: {},
    minifyWhitespace: true,
    minifySyntax: true,
    plugins: [precompiled],
    logLevel: 'warning',
  }
  const forNode: BuildOptions = {
    ...common,
    platform: 'node',
    format: 'esm',
    external,
    plugins: [precompiled, requiredBuiltins],
    // Some libraries are written as CommonJS, and expect these.
    define: { __filename: 'import.meta.filename' },
    banner: { js: `const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);` },
  }
  await Promise.all([
    build({
      ...forNode,
      entryPoints: {
        cli: 'host/cli/main.ts',
        index: 'host/index.ts',
        kernel: 'kernel/index.ts',
        sdk: 'sdk/index.ts',
        testing: 'host/testing.ts',
        'bundler-worker': 'host/bundler/worker.ts',
        'npm-guard': 'host/install/npm-guard.ts',
      },
      splitting: true,
      outdir: join(outDir, 'host'),
    }),
    build({ ...forNode, entryPoints: ['host/sandbox/warden/main.ts'], outdir: join(outDir, 'warden') }),
    build({ ...forNode, entryPoints: ['isolates/runner/main.ts'], splitting: true, outdir: join(outDir, 'runner') }),
    build({ ...forNode, entryPoints: ['isolates/guest/worker.ts'], outdir: join(outDir, 'guest') }),
    // It is sent as the argument of `node -e`.
    build({ ...common, platform: 'node', entryPoints: ['isolates/courier/main.ts'], outdir: join(outDir, 'courier') }),
    build({
      ...common,
      entryPoints: ['isolates/guest/isolate.ts', 'isolates/guest/program.ts'],
      outdir: join(outDir, 'guest'),
      format: 'iife',
      // The script's completion value is the one function that the runner calls.
      globalName: 'guest',
      banner: { js: `(() => { 'use strict';` },
      footer: { js: 'return guest.receive })()' },
    }),
  ])
  await writeGuestCache(join(outDir, 'guest'))
}
