// Bundles each built-in, and lists what the supervisor must know of it without running it.
import { globSync, mkdirSync, writeFileSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { bundlePlugin } from '../../host/bundler/index.ts'
import { packageRoot } from '../../host/paths.ts'
import type { Builtin, Manifest } from '../../host/plugins/builtins.ts'
import { readYaml } from '../../host/text/yaml.ts'
import { describe, pluginOf, type ObjectSchema } from '../../isolates/guest/describe.ts'
import type { Plugin } from '../../kernel/index.ts'

function keysOf({ type, dict }: ObjectSchema): ObjectSchema {
  if (type !== 'object' || !dict) return { type }
  return { type, dict: Object.fromEntries(Object.entries(dict).map(([key, schema]) => [key, keysOf(schema)])) }
}

function schemaOf(plugin: Plugin, { configKeys }: Manifest): ObjectSchema {
  if (plugin.Config) return plugin.Config as ObjectSchema
  const takesConfig = (typeof plugin === 'function' ? plugin : plugin.apply).length > 1
  if (takesConfig && !configKeys) return {}
  return { type: 'object', dict: Object.fromEntries((configKeys ?? []).map((key) => [key, {}])) }
}

export async function buildBuiltins(outDir: string): Promise<void> {
  mkdirSync(outDir, { recursive: true })
  const built = globSync(join(packageRoot, 'plugins', '*', 'plugin.yml'))
    .sort()
    .map(async (manifestFile): Promise<Builtin> => {
      const root = dirname(manifestFile)
      const name = basename(root)
      const entry = join(root, 'index.ts')
      const manifest = readYaml(manifestFile).value as Manifest
      const { code, digest } = await bundlePlugin({ entry, root, cell: manifest.cell, shipped: true })
      writeFileSync(join(outDir, `${name}.js`), code)
      const plugin = pluginOf(await import(entry))
      return { ...manifest, name, digest, description: describe(plugin), Config: keysOf(schemaOf(plugin, manifest)) }
    })
  writeFileSync(join(outDir, 'index.json'), JSON.stringify(await Promise.all(built)))
}
