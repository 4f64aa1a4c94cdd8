import { readFileSync } from 'node:fs'
import { findPackageJSON } from 'node:module'
import { homedir } from 'node:os'
import { dirname, join, resolve } from 'node:path'

/** The installed package, found the same way from the source tree and from the build. */
export const packageRoot: string = dirname(findPackageJSON(import.meta.url)!)

export function packageVersion(): string {
  return JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8')).version
}

export function distPath(...segments: string[]): string {
  return join(packageRoot, 'dist', ...segments)
}

export function cordonHome(env: NodeJS.ProcessEnv): string {
  return resolve(env.CORDON_HOME || join(homedir(), '.cordon'))
}

/** Not the shared /tmp, Node's default, where another user could leave code for this one to run. */
export function compileCache(env: NodeJS.ProcessEnv): string {
  return join(cordonHome(env), 'cache', 'compiled')
}
