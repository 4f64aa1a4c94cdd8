// The imports that Cordon answers itself.

/** The `@deepseek-ai/dsh-*` packages that this folder stands in for, one file each. */
export const dshPackages: readonly string[] = [
  'attachment',
  'credentials',
  'home-paths',
  'launch-environment',
  'llm',
  'session',
  'settings',
  'storage-domain',
  'timeout',
  'tools',
  'typert-protocol',
  'web',
]

/** Plugins read a helper's package.json to check that DSH is new enough. This is the release whose interface we have. */
export const suppliedManifest = { type: 'module', version: '0.1.1-rc.2' }

/** The name of the built module that an import asks for. */
export function suppliedName(specifier: string): string | undefined {
  if (/^(cordon-harness\/kernel|(@deepseek-ai\/)?cordis)$/.test(specifier)) return 'kernel'
  if (/^(@deepseek-ai\/)?schemastery$/.test(specifier)) return 'schemastery'
  if (specifier === 'cordon-harness/sdk') return 'sdk'
  const name = /^@deepseek-ai\/dsh-([^/]+)/.exec(specifier)?.[1]
  return name && dshPackages.includes(name) ? `dsh-${name}` : undefined
}
