// A package's build and install scripts run only with consent, in a sandbox that has the package and no network.
import { existsSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { isMapping } from '../loader/rows.ts'
import { pluginSpec, type SandboxBackend } from '../sandbox/index.ts'
import { atHostPath } from '../sandbox/runtime.ts'
import type { LockedPackage } from './dependencies.ts'
import type { Manifest } from './entry.ts'
import { npmCli, type Surroundings } from './programs.ts'
import { assertSelfContained, refusal } from './tree.ts'

const deadlineMs = 600_000

export function scriptNamed(manifest: Manifest, ...names: string[]): string | undefined {
  return names.find((name) => isMapping(manifest.scripts) && typeof manifest.scripts[name] === 'string')
}

/** The packages that expect a script to run when they are installed: the plugin, and some of these. */
export function withInstallScripts(root: string, manifest: Manifest, packages: [string, LockedPackage][]): string[] {
  const hasOwn = scriptNamed(manifest, 'preinstall', 'install', 'postinstall') || existsSync(join(root, 'binding.gyp'))
  const dependencies = packages
    .filter(([path, { hasInstallScript }]) => path && hasInstallScript && existsSync(join(root, path)))
    .map(([path]) => path.split('node_modules/').at(-1)!)
  return [...(hasOwn ? [String(manifest.name)] : []), ...new Set(dependencies)]
}

export async function runNpmConfined(
  args: string[],
  root: string,
  backend: SandboxBackend,
  { home, env, signal, notify }: Surroundings,
): Promise<void> {
  const command = `npm ${args.join(' ')}`
  notify(`Running "${command}" in a sandbox`)
  const spec = pluginSpec({ label: 'install scripts', nodeArgs: [npmCli, '--offline', ...args], home })
  // Node's own headers, which node-gyp would otherwise download.
  const variables = { PATH: env.PATH ?? '', npm_config_nodedir: dirname(dirname(process.execPath)) }
  const confined = await backend.start({
    ...{ ...spec, cwd: root, toolchains: true },
    env: { ...spec.env, ...variables, npm_config_update_notifier: 'false' },
    mounts: [...spec.mounts, atHostPath(root, true)],
  })
  let output = ''
  confined.output.on('data', (chunk: Buffer) => (output = (output + chunk).slice(-2000)))
  const stop = AbortSignal.any([AbortSignal.timeout(deadlineMs), ...(signal ? [signal] : [])])
  stop.addEventListener('abort', () => void confined.kill())
  const { code, stderr } = await confined.exited
  await confined.kill()
  signal?.throwIfAborted()
  assertSelfContained(root)
  if (code === 0) return
  const why = stop.aborted ? `it took over ${deadlineMs / 1000} s` : (stderr.trim() || output).slice(-600)
  throw refusal(`"${command}" failed in its sandbox, which has no network: ${why}`)
}
