// The web app's client. Vite runs only when the client's own sources have changed.
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { packageRoot } from '../../host/paths.ts'

export const clientSources = [
  'plugins/web/client/**/*.*',
  'plugins/web/protocol.ts',
  'scripts/build/client.ts',
  'package-lock.json',
]

const built = join(packageRoot, '.build', 'client')
const stampFile = `${built}.stamp`

/** `stamp` is the fingerprint of `clientSources`. */
export async function buildClient(outDir: string, stamp: string): Promise<void> {
  if (!existsSync(built) || !existsSync(stampFile) || readFileSync(stampFile, 'utf8') !== stamp) {
    rmSync(stampFile, { force: true })
    const { build } = await import('vite')
    await build({
      root: join(packageRoot, 'plugins', 'web', 'client'),
      configFile: false,
      logLevel: 'warn',
      build: { outDir: built, emptyOutDir: true, modulePreload: { polyfill: false }, reportCompressedSize: false },
    })
    writeFileSync(stampFile, stamp)
  }
  cpSync(built, outDir, { recursive: true })
}
