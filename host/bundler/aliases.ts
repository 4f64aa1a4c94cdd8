import { join } from 'node:path'
import { dshPackages } from '../../sdk/dsh/names.ts'
import { packageRoot } from '../paths.ts'

export const kernelEntry = join(packageRoot, 'kernel', 'index.ts')

/** The modules that Cordon supplies to plugins, and their sources. An installed Cordon has only their built form. */
export const suppliedModules: Record<string, string> = {
  kernel: kernelEntry,
  sdk: join(packageRoot, 'sdk', 'index.ts'),
  schemastery: join(packageRoot, 'sdk', 'dsh', 'schemastery.ts'),
  ...Object.fromEntries(dshPackages.map((name) => [`dsh-${name}`, join(packageRoot, 'sdk', 'dsh', `${name}.ts`)])),
}
