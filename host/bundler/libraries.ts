import { rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { build } from 'esbuild'
import { libraryNames } from '../../isolates/globals/bridge.ts'
import { suppliedManifest } from '../../sdk/dsh/names.ts'
import { packageRoot } from '../paths.ts'
import { suppliedModules } from './aliases.ts'
import { kernelShim } from './kernel-shim.ts'

/**
 * Builds what an installed Cordon needs in place of its source tree: `<name>.js`, the scripts that isolates load on
 * first use, and `modules/`, which the bundler links into third-party plugins.
 */
export async function buildLibraries(outDir: string): Promise<void> {
  const common = { bundle: true, target: 'node24', absWorkingDir: packageRoot, tsconfigRaw: {} } as const
  const modules = join(outDir, 'modules')
  await rm(modules, { recursive: true, force: true })
  await Promise.all([
    build({
      ...common,
      entryPoints: libraryNames.map((name) => join(packageRoot, 'isolates', 'globals', 'libraries', `${name}.ts`)),
      outdir: outDir,
      platform: 'browser',
      format: 'iife',
      minifyWhitespace: true,
      minifySyntax: true,
      // The script's completion value is its exports, and it leaves no global behind.
      globalName: 'library',
      banner: { js: '(() => {' },
      footer: { js: 'return library })()' },
    }),
    build({
      ...common,
      entryPoints: suppliedModules,
      outdir: modules,
      platform: 'node',
      format: 'esm',
      // Shared chunks give a plugin one HarnessError, whichever of these modules it comes from.
      splitting: true,
      plugins: [kernelShim()],
    }),
  ])
  await writeFile(join(modules, 'package.json'), JSON.stringify(suppliedManifest))
}
