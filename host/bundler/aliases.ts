import { join } from 'node:path'
import { packageRoot } from '../paths.ts'

/** The `@deepseek-ai/dsh-*` packages that sdk/dsh/ stands in for, one file each. */
const dshPackages = [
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
  'web',
]

export const kernelEntry = join(packageRoot, 'kernel', 'index.ts')

/** The modules that Cordon supplies to plugins, and their sources. An installed Cordon has only their built form. */
export const suppliedModules: Record<string, string> = {
  kernel: kernelEntry,
  sdk: join(packageRoot, 'sdk', 'index.ts'),
  schemastery: join(packageRoot, 'sdk', 'dsh', 'schemastery.ts'),
  ...Object.fromEntries(dshPackages.map((name) => [`dsh-${name}`, join(packageRoot, 'sdk', 'dsh', `${name}.ts`)])),
}

/** Which of `suppliedModules` an import asks for. */
export function suppliedName(specifier: string): string | undefined {
  if (/^(cordon-harness\/kernel|(@deepseek-ai\/)?cordis)$/.test(specifier)) return 'kernel'
  if (/^(@deepseek-ai\/)?schemastery$/.test(specifier)) return 'schemastery'
  if (specifier === 'cordon-harness/sdk') return 'sdk'
  const name = /^@deepseek-ai\/(dsh-[^/]+)/.exec(specifier)?.[1]
  return name && name in suppliedModules ? name : undefined
}
