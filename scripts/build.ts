// Builds dist/. `--if-stale` does nothing when no source has changed; `--types` also writes the declarations.
import { execFileSync } from 'node:child_process'
import { hash } from 'node:crypto'
import {
  cpSync,
  existsSync,
  globSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs'
import { dirname, join } from 'node:path'
import { withFileLock } from '../host/files/lock.ts'
import { distPath, packageRoot } from '../host/paths.ts'
import { buildClient, clientSources } from './build/client.ts'

const sources = ['{kernel,sdk,policies,isolates,host,plugins,scripts}/**/*.{ts,yml,json}', 'package-lock.json']
const stampFile = distPath('stamp')
const staging = join(packageRoot, '.build', 'staging')

function fingerprint(patterns: string[]): string {
  const exclude = ['**/*.test.ts', '**/fixtures']
  const files = globSync(patterns, { cwd: packageRoot, exclude }).sort()
  const stamps = files.map((file) => `${file} ${statSync(join(packageRoot, file)).mtimeMs}`)
  return hash('sha256', [process.version, ...stamps].join('\n'))
}

/** Each file is swapped in whole, so a Cordon that is running from dist/ never reads half of one. */
function publish(): void {
  const filesIn = (cwd: string): string[] =>
    globSync('**/*', { cwd }).filter((file) => statSync(join(cwd, file)).isFile())
  const built = filesIn(staging)
  // Its chunks are named by their content, and a running Cordon may still import old ones, so only a full build prunes.
  if (!process.argv.includes('--if-stale')) rmSync(distPath(), { recursive: true, force: true })
  for (const file of built) {
    const target = distPath(file)
    mkdirSync(dirname(target), { recursive: true })
    cpSync(join(staging, file), `${target}.new`)
    renameSync(`${target}.new`, target)
  }
}

mkdirSync(dirname(staging), { recursive: true })
await withFileLock(`${staging}.lock`, async () => {
  const stamp = fingerprint([...sources, ...clientSources])
  if (process.argv.includes('--if-stale') && existsSync(stampFile) && readFileSync(stampFile, 'utf8') === stamp) return
  console.error('Building Cordon')
  rmSync(staging, { recursive: true, force: true })
  const [{ buildPrograms }, { buildBuiltins }, { buildLibraries }, { buildApi }] = await Promise.all([
    import('./build/programs.ts'),
    import('./build/builtins.ts'),
    import('../host/bundler/index.ts'),
    import('./build/api.ts'),
  ])
  await Promise.all([
    buildPrograms(staging),
    buildClient(join(staging, 'web'), fingerprint(clientSources)),
    buildApi(staging),
    buildBuiltins(join(staging, 'plugins')),
    buildLibraries(join(staging, 'libraries')),
  ])
  if (process.argv.includes('--types')) {
    const tsc = join(packageRoot, 'node_modules', 'typescript', 'bin', 'tsc')
    const flags = [
      '--noEmit',
      'false',
      '--declaration',
      '--emitDeclarationOnly',
      '--rootDir',
      '.',
      '--outDir',
      join(staging, 'types'),
    ]
    execFileSync(process.execPath, [tsc, ...flags], { cwd: packageRoot, stdio: 'inherit' })
  }
  publish()
  writeFileSync(stampFile, stamp)
})
