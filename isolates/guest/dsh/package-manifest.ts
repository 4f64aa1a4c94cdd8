/** The typert manifest that the plugin's package exports. No import leads to it, so only a worker can load it. */
export function packageManifest(baseUrl: string | undefined): unknown {
  const createRequire = globalThis.process?.getBuiltinModule?.('node:module').createRequire
  if (!createRequire || !baseUrl) return undefined
  const { existsSync } = process.getBuiltinModule('node:fs')
  // The base is the folder of the package's patch file, which may lie a level down.
  const file = ['package.json', '../package.json'].map((path) => new URL(path, baseUrl)).find(existsSync)
  if (!file) return undefined
  const load = createRequire(file)
  const target = load('./package.json').exports?.['./typert']
  const path = typeof target === 'string' ? target : (target?.import ?? target?.default)
  return typeof path === 'string' ? load(path).TYPERT : undefined
}
